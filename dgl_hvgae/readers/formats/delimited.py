"""Text with a separator between its cells, such as CSV and TSV: which separator, and where the header is."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers.formats import Request
from dgl_hvgae.readers.formats.header import ROWS_SEARCHED, Header, column_name, find_header
from dgl_hvgae.readers.formats.records import COMMENT, Layout, QuoteError, Record
from dgl_hvgae.readers.formats.rows import read_rows
from dgl_hvgae.readers.formats.text import read_text
from dgl_hvgae.readers.table import Table, column_key, counted

SEPARATORS = ("\t", ",", ";", "|")
# These also occur within ids and names, so they count only where none of the others divides the lines.
WEAK_SEPARATORS = ("::", " ")
# `%` starts the comments of Matrix Market and KONECT files.
LEADING_COMMENT = re.compile(r"#+(\s|$)|%+(\s|$|MatrixMarket)|//\s")
DECIMAL_COMMA = re.compile(r"-?\d[\d.]*,\d\d?")
UNDERLINE = re.compile(r"[-=+: ]*[-=]{3}[-=+: ]*")  # as database shells and Markdown put below the header
COMMENTS_SEARCHED = 10_000


class _Candidate(NamedTuple):
    layout: Layout
    head: list[Record]
    header: Header


def read(path: Path, request: Request) -> Table:
    text = read_text(path, request.encoding)
    candidates = [
        candidate
        for separator in filter(None, (request.separator, *SEPARATORS, *WEAK_SEPARATORS))
        if (candidate := _candidate(Layout(path, separator, encoding=request.encoding), text.data, request))
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty. It needs a header and at least one row.")
    layout, head, header = max(candidates, key=lambda candidate: _likelihood(candidate, request))
    position = header.position
    first = head[position].cells
    is_padded = any(first[1:]) and all(cell.startswith(" ") for cell in first[1:] if cell)
    names, first_line, is_underlined = list(request.columns), head[position].line, False
    if request.has_header:
        names = [column_name(cell) for cell in first]
        first_line += 1 + sum(len(re.findall(r"\r\n?|\n", cell)) for cell in first)
        if is_underlined := any(UNDERLINE.fullmatch("".join(below.cells)) for below in head[position + 1 :][:1]):
            first_line = head[position + 1].line + 1
    table = read_rows(replace(layout, names=names, first_line=first_line, is_padded=is_padded), text.data)
    if is_underlined:
        table = table.noting("skipped the row of dashes below the header.")
    if layout.separator == ";" or any(DECIMAL_COMMA.fullmatch(cell) for record in head for cell in record.cells):
        table = replace(table, has_decimal_commas=True)
    if is_padded:  # aligned columns have spaces before their separators too
        trimmed = [pc.utf8_rtrim(column, " ") for column in table.cells.columns]
        table = replace(table, cells=pa.table(trimmed, names=table.names))
    top = islice(layout.records(text.data), head[position].line - 1)
    if above := sum(any(record.cells) for record in top if record.line < head[position].line):
        table = table.noting(
            f"skipped {counted(above, 'line')} above the {'header' if request.has_header else 'rows'}."
        )
    return table.noting(text.note) if text.note else table


def looks_delimited(path: Path, head: bytes) -> bool:
    """Whether nearly all of a file's first lines have the same number of cells, and more than one."""
    data = head.replace(b"\0", b"") if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else head
    if b"\0" in data:
        return False
    for separator in (*SEPARATORS, *WEAK_SEPARATORS):
        candidate = _candidate(Layout(path, separator), data, Request())
        if candidate and candidate.header.has_columns and len(candidate.head) > candidate.header.position + 1:
            fitting = candidate.header.rows_that_fit
            may_be_prose = separator == " " or any(cell.startswith(" ") for cell in candidate.head[0].cells)
            if fitting >= (0.5 if separator == "\t" else 0.9) and (len(candidate.head) > 3 or not may_be_prose):
                return True
    return False


def _candidate(layout: Layout, data: bytes, request: Request) -> _Candidate | None:
    """The first rows under one separator, and the one among them where the table starts."""
    try:
        comment, head = _head(layout, data)
    except QuoteError:
        comment, head = _head(replace(layout, quoted=False), data)
    if not head:
        return None
    rows = [record.cells for record in head]
    if not request.has_header:
        return _Candidate(layout, head, _first_row(rows, len(request.columns)))
    header = find_header(rows, request.columns)
    assert header is not None
    if comment is not None and (commented := _commented_header(comment, rows, header, request.columns)):
        return _Candidate(layout, [commented[0], *head], commented[1])
    return _Candidate(layout, head, header)


def _commented_header(
    comment: Record, rows: list[list[str]], rival: Header, wanted: Sequence[str]
) -> tuple[Record, Header] | None:
    """The last comment as the header, which is how SNAP and NumPy write it, if that fits better than the `rival`."""
    first, *others = comment.cells
    if column_key(first) not in map(column_key, wanted):  # a column may be called "% done"
        first = first.lstrip("#%/ ")
    names = [first, *others] if first else others
    header = find_header([names, *rows], wanted)
    if header is None or header.position or len(names) != rival.width:
        return None
    # Without any wanted name, it must be bare words between real separators, above a row with a number.
    is_list_of_words = bool(first and others) and not any(re.match(r"[\s\d]", name) for name in names)
    is_above_data = not rival.wanted_found and any(re.fullmatch(r"-?[\d.]+", cell) for cell in rows[0])
    if header.wanted_found > rival.wanted_found or (is_list_of_words and is_above_data):
        return comment._replace(cells=names), header
    return None


def _head(layout: Layout, data: bytes) -> tuple[Record | None, list[Record]]:
    """The last of the comments that the file starts with, and the first rows that are neither empty nor comments."""
    comment = None
    expects_sizes = data.startswith(b"%%MatrixMarket")  # whose first line of numbers gives the sizes, and is no link
    head: list[Record] = []
    for record in islice(layout.records(data), COMMENTS_SEARCHED):
        if not "".join(record.cells).strip():
            continue
        start = record.cells[0]
        if expects_sizes and not start.startswith("%"):
            expects_sizes = False
            continue
        is_column_name = start == "#" and layout.separator != " " and len(record.cells) > 1
        if not head and LEADING_COMMENT.match(start) and not is_column_name and (record.is_marked or start[0] != "#"):
            comment = record
        elif not (head and record.is_marked and COMMENT.match(start)):
            head.append(record)
        if len(head) == ROWS_SEARCHED:
            break
    return comment, head


def _first_row(rows: list[list[str]], width: int) -> Header:
    """Where the rows of a file with no header start: below any titles, which fill one cell."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    position = next((at for at, count in enumerate(filled) if count >= min(width, 2)), 0)
    if any(count == 1 for count in filled[position:]):  # then a lone cell may be a row
        position = 0
    fitting = sum(len(row) == width or count == width for row, count in zip(rows, filled, strict=True))
    return Header(fitting, len(rows[position]) > 1, 1, len(rows[position]), position)


def _likelihood(candidate: _Candidate, request: Request) -> tuple[float, ...]:
    """A key by which the likeliest separator is the greatest."""
    header, separator = candidate.header, candidate.layout.separator
    has_other_suffix = candidate.layout.path.suffix.lower() not in (".csv", ".tsv")
    # `Gene::7|BRCA` has an id with a prefix, but `7::Heat::Action|Crime` has a list as its third cell.
    follows_numbers = (
        separator == "::"
        and has_other_suffix
        and all(len(record.cells) > 1 and record.cells[0].isdigit() for record in candidate.head)
    )
    is_strong = separator in (request.separator, *SEPARATORS) or follows_numbers
    if not request.has_header:
        return header.wanted_found, is_strong and header.has_columns, is_strong, follows_numbers
    is_even = header.has_columns and header.rows_that_fit >= 0.9
    if is_strong:
        rank = 4 if is_even else 2 if header.has_columns else 0
    else:
        # It must show the wanted names, or divide every line alike: "Film title" above "Die Hard" is one column.
        # So is "User Id" where `user_id` is wanted, even if `user` and `id` are wanted too.
        is_plausible = separator != " " or has_other_suffix
        is_one_name = column_key("".join(candidate.head[header.position].cells)) in map(column_key, request.columns)
        if is_one_name or not (header.wanted_found > 1 or (is_even and is_plausible and header.position == 0)):
            return (-1,)
        rank = 1 if separator == " " else 3
    return header.wanted_found, rank, follows_numbers, header.rows_that_fit, header.width
