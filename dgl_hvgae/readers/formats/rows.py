"""The rows of delimited text as a table. Arrow parses a regular file, and Python's `csv` module any other."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.formats.records import COMMENT, Layout, QuoteError, Record
from dgl_hvgae.readers.formats.text import BLOCK_BYTES, matches, read_text
from dgl_hvgae.readers.table import TEXT, Table, as_mask, counted, shown

BATCH_CELLS = 250_000
LINES_BY_CHANCE = 5
# Files with these separators are mostly written without quoting, so that a quote may be a character like any other.
UNQUOTED_SEPARATORS = ("\t", "::")


def read_rows(layout: Layout, data: bytes | None = None) -> Table:
    """Every row of the file, as text. `data` is its content, where that has been read already."""
    limits.check_limit(str(layout.path), len(layout.names), limits.COLUMNS, "columns", "Export fewer.")
    if data is None:
        data = read_text(layout.path, layout.encoding).data
    try:
        return _parsed(layout, data)
    except QuoteError:
        if layout.separator not in UNQUOTED_SEPARATORS or not layout.quoted:
            raise
        return _parsed(replace(layout, quoted=False), data).noting("read its quotes as part of the text.")


def _parsed(layout: Layout, data: bytes) -> Table:
    def line_of(row: int) -> int:
        # The file is read again, so that a table need not hold it in memory for the sake of a message.
        rows = layout.rows(read_text(layout.path, layout.encoding).data)
        return next((record.line for record in islice(rows, row, None)), 0)

    body = layout.body(data)
    has_quotes = layout.quoted and b'"' in data
    on_one_line = not has_quotes or _is_well_quoted(layout, body, r'[^"\r\n]')
    is_regular = (on_one_line or _is_well_quoted(layout, body, '[^"]')) and not _needs_python(layout, data, body)
    cells = _arrow_cells(layout, body, on_one_line) if is_regular else None
    notes: list[str] = []
    if cells is None:
        cells = pa.concat_tables(_python_batches(layout, data, notes))
    if not on_one_line and (row := _swallowing_row(layout, cells)) is not None:
        # Without its quotes, the file must consist of whole rows. Anything else could be read in two ways.
        kind = QuoteError if _arrow_cells(replace(layout, quoted=False), body, True) else InputError
        raise kind(
            f"{layout.path}, line {line_of(row)}: a quote is not closed until a later line, and the lines between look "
            'like rows. Write a quote within a cell as "". If those lines are one cell, save the table as xlsx.'
        )
    table = Table(
        cells.rename_columns(list(layout.names)),
        str(layout.path),
        lambda row: f"line {line_of(row)}",
        tuple(f"{layout.path}: {note}" for note in notes),
    )
    if b"#" in data:
        _refuse_commented_rows(table, body)
    return table


def _is_well_quoted(layout: Layout, body: bytes | memoryview, inside: str) -> bool:
    """Whether each quote that opens a cell also closes it. On such text, both parsers agree."""
    end = rf"\x{ord(layout.delimiter):02x}\r\n"
    cell = rf'(?:"(?:{inside}|"")*"|[^"{end}][^{end}]*|)'
    return matches(body, rf"\A(?:{cell}[{end}])*{cell}\z")


def _needs_python(layout: Layout, data: bytes, body: bytes | memoryview) -> bool:
    """Whether the text has comments, spaces to skip or very long lines, which Arrow would take for cells."""
    step = max(limits.LINE_BYTES // 2, 1)
    return (
        any(data.find(b"\n", at, at + step) < 0 for at in range(0, len(data) - step, step))
        or (b"#" in data and matches(body, rf"(?:\A|[\r\n])#+(?:[\s\x{ord(layout.delimiter):02x}]|\z)"))
        or (layout.separator == " " and matches(body, r"(?:\A|[\r\n ]) | (?:[\r\n]|\z)"))
        or layout.is_padded
        or body[:3] == "\ufeff".encode()
    )


def _arrow_cells(layout: Layout, body: bytes | memoryview, on_one_line: bool) -> pa.Table | None:
    """The cells, or None if a row has another width."""
    names = [str(at) for at in range(len(layout.names))]
    # Arrow's threads may let go of their input after the call has returned. Memory that Python owns would then need
    # the GIL, and asking for that while the interpreter exits aborts the process. So they get a copy.
    copy = pa.allocate_buffer(len(body))
    pa.FixedSizeBufferWriter(copy).write(body)
    try:
        return csv.read_csv(
            pa.BufferReader(copy),
            csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES),
            csv.ParseOptions(
                delimiter=layout.delimiter, quote_char=layout.quoted and '"', newlines_in_values=not on_one_line
            ),
            csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, TEXT), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None


@dataclass
class _ShortRows:
    """Tells rows that leave off their trailing empty cells from rows that have lost cells."""

    layout: Layout
    count: int = 0
    first: Record | None = None
    previous: Record | None = None
    halves: int = 0  # short rows that add up to one row with their neighbour, as around an unquoted line break

    def add(self, record: Record) -> None:
        if len(record.cells) == 1 and not re.fullmatch(r"\S*\w\S*", record.cells[0].strip()[:200]):  # such as a footer
            raise _width_error(self.layout, record)
        self.count += 1
        self.first = self.first or record
        previous, self.previous = self.previous, record
        is_next = previous is not None and previous.line + 1 == record.line
        if previous and is_next and len(previous.cells) + len(record.cells) == self.layout.width + 1:
            self.halves, self.previous = self.halves + 2, None

    def notes(self, full: int, written_out: int, last: Record | None, is_cut: bool) -> Iterator[str]:
        """`full` counts the other rows, and `written_out` those among them that do write an empty last cell."""
        if self.first is None:
            return
        if written_out > self.count or self.halves == self.count < full or (is_cut and self.first is last):
            raise _width_error(self.layout, self.first)
        yield f"took the missing last cells of {counted(self.count, 'row')} as empty, from line {self.first.line} on."


def _width_error(layout: Layout, record: Record) -> InputError:
    remedy = (
        f"Put quotes around a cell that holds {layout.separator!r}."
        if len(record.cells) > layout.width
        else "Add the missing cells or remove the line."
    )
    cells = counted(len(record.cells), "cell")
    return InputError(f"{layout.path}, line {record.line}: {cells}, not {layout.width}. {remedy}")


def _python_batches(layout: Layout, data: bytes, notes: list[str]) -> Iterator[pa.Table]:
    """The rows, checked one by one so that a fault is named by its line."""
    width, named = len(layout.names), layout.width
    short = _ShortRows(layout)
    full = written_out = comments = size = 0
    last, batch = None, []
    for record in layout.records(data, strict=True):
        cells = record.cells
        if not cells:
            continue
        if record.is_marked and layout.is_comment(record):
            comments += 1
            continue
        if record.is_marked and COMMENT.match(cells[0]) and cells[0].strip("#"):
            raise _comment_error(f"{layout.path}, line {record.line}", cells[0])
        if len(cells) < named:
            if "".join(cells).strip():
                short.add(record)
        elif len(cells) > width and "".join(cells[width:]).strip():
            raise _width_error(layout, record)
        elif any(cells):
            full += 1
            written_out += not cells[named - 1]
        last = record
        batch.append(cells)
        if len(batch) * width >= BATCH_CELLS:
            size += len(batch) * width
            limits.check_limit(str(layout.path), size, limits.CELLS, "cells or more", "Export a part.")
            yield _as_columns(batch, width)
            batch = []
    yield _as_columns(batch, width)
    notes += short.notes(full, written_out, last, is_cut=not data.endswith((b"\n", b"\r")))
    if comments:
        notes.append(f"skipped {counted(comments, 'comment line')}.")


def _as_columns(rows: list[list[str]], width: int) -> pa.Table:
    padded = pc.list_slice(pa.array(rows, pa.list_(TEXT)), 0, width, return_fixed_size_list=True).flatten()
    padded = pc.if_else(pc.equal(padded, ""), pa.scalar(None, TEXT), padded)
    return pa.table({str(at): padded.take(np.arange(at, len(padded), width)) for at in range(width)})


def _swallowing_row(layout: Layout, cells: pa.Table) -> int | None:
    """The first row whose quoted cell spans lines that are whole rows themselves, as two stray quotes make it."""
    separator, width = layout.delimiter, layout.width
    suspects, spanning = np.zeros((2, cells.num_rows), bool)
    for column in cells.columns:
        spans = as_mask(pc.match_substring_regex(column, r"[\r\n]"))
        spanning |= spans
        suspects |= spans & (as_mask(pc.match_substring(column, separator)) | (width == 1))
    # Prose has a space after its commas and semicolons, and a row has not.
    boundary = re.compile(re.escape(separator) + ("" if layout.is_padded or separator not in ",;" else "(?! )"))
    rows = np.flatnonzero(suspects)
    swallowed = {}
    for row, record in zip(rows, cells.take(rows).to_pylist(), strict=True):
        lines = [*filter(None, re.split(r"[\r\n]", separator.join(cell or "" for cell in record.values())))]
        counts = [len(boundary.findall(line)) for line in lines]
        whole = sum(width - 1 <= count < len(layout.names) for count in counts)
        is_ragged = layout.separator in UNQUOTED_SEPARATORS and len(lines) > 2 and all(counts)
        if len(lines) > 1 and (whole > len(lines) / 2 or is_ragged):
            swallowed[int(row)] = len(lines)
    # Among many cells of several lines, such as reviews or addresses, a few short ones look like rows by chance.
    is_chance = 2 * len(swallowed) <= spanning.sum()
    return next((row for row, lines in swallowed.items() if lines > LINES_BY_CHANCE or not is_chance), None)


def _refuse_commented_rows(table: Table, body: bytes | memoryview) -> None:
    """`#ann` may be a hashtag. Where every such id also stands without its `#`, the rows look commented out."""
    if not matches(body, r"(?:\A|[\r\n])#"):
        return
    first = table.cells.column(0)
    marked = as_mask(pc.starts_with(first, "#"))
    bare = pc.utf8_slice_codeunits(first.filter(marked), 1)
    if marked.any() and pc.all(pc.is_in(bare, first.filter(~marked).unique())).as_py():
        row = int(marked.argmax())
        raise _comment_error(table.where(row), first[row].as_py())


def _comment_error(where: str, cell: str) -> InputError:
    return InputError(
        f"{where}: {shown(cell)} could start a comment or a row. Remove the line, or put quotes around the cell."
    )
