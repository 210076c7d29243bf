"""CSV and TSV, plain or gzipped. DuckDB parses the rows; Python's reader finds the header and numbers lines."""

import csv
import glob
import gzip
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.formats.header import ROWS_SEARCHED, find_header
from dgl_hvgae.readers.table import Table, counted

SEPARATORS = ",\t;|"


@dataclass(frozen=True)
class Layout:
    path: Path
    separator: str
    quoted: bool = True
    skipped: int = 0  # records before the first row of data

    def records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line that it starts on."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        opener = gzip.open if self.is_gzip else open
        with opener(self.path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            quoting = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
            lines = iter(lambda: file.readline(limits.LINE_BYTES + 1), "")
            reader = csv.reader(lines, delimiter=self.separator, quoting=quoting, strict=strict)
            line = 1
            try:
                for record in reader:
                    yield line, record
                    line = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"{self.path}, line {line}: a quote is not closed, or the line is over {limits.LINE_BYTES:,} "
                    f'bytes. Put a cell that holds a quote inside quotes, and write its own quotes as "".'
                ) from error
            except (OSError, EOFError, zlib.error) as error:
                raise InputError(f"{self.path}: cannot be read ({error}). Copy or export it again.") from error

    @property
    def is_gzip(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def locate(self, row: int) -> str:
        lines = (line for line, record in islice(self.records(), self.skipped, None) if record)
        return f"line {next(islice(lines, row, None), '?')}"


def read(path: Path, wanted: Sequence[str], sheet: str | None = None) -> Table:
    layouts = [Layout(path, separator) for separator in SEPARATORS]
    heads = [[record for _, record in islice(layout.records(), ROWS_SEARCHED)] for layout in layouts]
    found = [(header, at) for at, head in enumerate(heads) if (header := find_header(head, wanted))]
    if not found:
        raise InputError(f"{path}: the file is empty. It needs a header and at least one row.")
    header, at = max(found, key=lambda candidate: candidate[0][:-1])
    names = heads[at][header.position]
    _check_text(path, header.position + 1, names)
    table = read_rows(replace(layouts[at], skipped=header.position + 1), [name.strip() for name in names])
    if len(names) > 1 and all(
        name.startswith(" ") or before.endswith(" ") for before, name in zip(names, names[1:], strict=False)
    ):
        # The header shows that this file pads its separators, so the spaces are not part of the ids.
        trimmed = [pc.utf8_trim(column, " ") for column in table.cells.columns]
        table = replace(table, cells=pa.table(trimmed, names=table.names))
    above = sum(any(record) for record in heads[at][: header.position])
    return table.noting(f"skipped {counted(above, 'line')} above the header.") if above else table


def read_rows(layout: Layout, names: Sequence[str]) -> Table:
    """Every row after `layout.skipped`, as text. A row of another width is an error."""
    import duckdb

    limits.check_limit(str(layout.path), len(names), limits.COLUMNS, "columns", "Export fewer.")
    quote = '"' if layout.quoted else ""
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as connection:
            connection.execute("SET enable_progress_bar = false")
            rows = connection.read_csv(
                glob.escape(str(layout.path.resolve())),
                auto_detect=False,
                header=False,
                skiprows=layout.skipped,
                sep=layout.separator,
                quotechar=quote,
                escapechar=quote,
                columns={f"c{at}": "VARCHAR" for at in range(len(names))},
                compression="gzip" if layout.is_gzip else "none",
                max_line_size=limits.LINE_BYTES,
                hive_partitioning=False,
            )
            cells = pa.table(rows.limit(limits.ROWS + 1))
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        _name_the_fault(layout, len(names))
        raise InputError(f"{layout.path}: {str(error).splitlines()[0]} Save it again as CSV.") from error
    return Table(cells.rename_columns(names), str(layout.path), layout.locate)


def _name_the_fault(layout: Layout, width: int) -> None:
    for line, record in islice(layout.records(strict=True), layout.skipped, None):
        _check_text(layout.path, line, record)
        if record and len(record) != width:
            remedy = (
                f"Put quotes around a cell that holds {layout.separator!r}."
                if len(record) > width
                else "Add the missing cells or remove the line."
            )
            raise InputError(f"{layout.path}, line {line}: {counted(len(record), 'cell')}, not {width}. {remedy}")


def _check_text(path: Path, line: int, record: list[str]) -> None:
    try:
        "".join(record).encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as CSV UTF-8.") from error
