"""CSV and TSV, plain or gzipped. DuckDB parses the rows; Python's reader finds the header and numbers lines."""

import csv
import glob
import gzip
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.formats.header import ROWS_SEARCHED, find_header
from dgl_hvgae.readers.table import TEXT, Table, counted

SEPARATORS = ",\t;|"
BATCH_ROWS = 50_000


class QuoteError(InputError):
    pass


@dataclass(frozen=True)
class Layout:
    path: Path
    separator: str
    names: Sequence[str] = ()
    skipped: int = 0  # records before the first row of data
    quoted: bool = True

    @property
    def is_gzip(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each record after the skipped ones, with the line that it starts on."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        reader = csv.reader(self._lines(), delimiter=self.separator, quoting=quoting, strict=strict)
        line = 1
        try:
            for position, record in enumerate(reader):
                if position >= self.skipped:
                    yield line, record
                line = reader.line_num + 1
        except csv.Error as error:
            raise QuoteError(
                f"{self.path}, line {line}: a quote is not closed where its cell ends. "
                f'Put the whole cell inside quotes, and write its own quotes as "".'
            ) from error

    def _lines(self) -> Iterator[str]:
        opener = gzip.open if self.is_gzip else open
        try:
            with opener(self.path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
                for number, line in enumerate(iter(lambda: file.readline(limits.LINE_BYTES + 1), ""), 1):
                    size = len(line.encode())
                    if size > limits.LINE_BYTES:
                        where = f"{self.path}, line {number}"
                        limits.check_limit(where, size, limits.LINE_BYTES, "bytes or more", "Shorten the line.")
                    yield line
        except UnicodeEncodeError as error:
            raise InputError(f"{self.path}, line {number}: not UTF-8 text. Save the file as CSV UTF-8.") from error
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.path}: cannot be read ({error}). Copy or export it again.") from error

    def head(self) -> list[list[str]]:
        return [record for _, record in islice(self.records(), ROWS_SEARCHED)]

    def rows(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        # As in DuckDB, an empty line is a row only in a table of one column.
        return (entry for entry in self.records(strict) if entry[1] or len(self.names) == 1)

    def locate(self, row: int) -> str:
        return f"line {next(islice(self.rows(), row, None), '?')[0]}"


def read(path: Path, wanted: Sequence[str], sheet: str | None = None, has_header: bool = True) -> Table:
    heads = {separator: Layout(path, separator).head() for separator in SEPARATORS}
    headers = {separator: header for separator, head in heads.items() if (header := find_header(head, wanted))}
    if not headers:
        raise InputError(f"{path}: the file is empty. It needs a header and at least one row.")
    if not has_header:
        separator = max(heads, key=lambda separator: sum(len(row) == len(wanted) for row in heads[separator]))
        return read_rows(Layout(path, separator, wanted))
    separator = max(headers, key=lambda separator: headers[separator][:-1])
    position = headers[separator].position
    names = heads[separator][position]
    table = read_rows(Layout(path, separator, [name.strip().strip('"') for name in names], position + 1))
    if len(names) > 1 and all(name.startswith(" ") for name in names[1:]):
        # The header shows that this file pads its separators, so the spaces are not part of the ids.
        trimmed = [pc.utf8_trim(column, " ") for column in table.cells.columns]
        table = replace(table, cells=pa.table(trimmed, names=table.names))
    above = sum(any(record) for record in heads[separator][:position])
    return table.noting(f"skipped {counted(above, 'line')} above the header.") if above else table


def read_rows(layout: Layout) -> Table:
    """Every row, as text. A row of another width is an error."""
    import duckdb

    limits.check_limit(str(layout.path), len(layout.names), limits.COLUMNS, "columns", "Export fewer.")
    quote = '"' if layout.quoted else ""
    settings = {"autoinstall_known_extensions": False, "temp_directory": "", "arrow_large_buffer_size": True}
    try:
        with duckdb.connect(config=dict(settings)) as connection:  # type: ignore[arg-type]
            connection.execute("SET enable_progress_bar = false")
            rows = connection.read_csv(
                glob.escape(str(layout.path.resolve())),
                auto_detect=False,
                header=False,
                skiprows=layout.skipped,
                sep=layout.separator,
                quotechar=quote,
                escapechar=quote,
                columns={f"c{at}": "VARCHAR" for at in range(len(layout.names))},
                compression="gzip" if layout.is_gzip else "none",
                max_line_size=limits.LINE_BYTES,
                hive_partitioning=False,
            )
            # A limit keeps DuckDB to one thread, so it is set only for a file that could have too many rows.
            if layout.is_gzip or layout.path.stat().st_size > limits.ROWS * len(layout.names):
                rows = rows.limit(limits.ROWS + 1)
            cells = rows.to_arrow_table()
    except (duckdb.Error, OSError, pa.ArrowException):
        try:
            cells = pa.concat_tables(_checked_batches(layout))
        except QuoteError:
            if layout.separator != "\t" or not layout.quoted:
                raise
            # In TSV proper, a quote is a character like any other.
            return read_rows(replace(layout, quoted=False)).noting("read its quotes as part of the text.")
    return Table(
        cells.rename_columns(list(layout.names)),
        str(layout.path),
        layout.locate,
        has_semicolons=layout.separator == ";",
    )


def _checked_batches(layout: Layout) -> Iterator[pa.Table]:
    """The rows of a file that DuckDB refused, one by one, to name the faulty line. Mixed line ends are no fault."""
    width, rows = len(layout.names), layout.rows(strict=True)
    schema = pa.schema([(str(at), TEXT) for at in range(width)])
    yield schema.empty_table()
    while batch := list(islice(rows, BATCH_ROWS)):
        for line, record in batch:
            if len(record) != width and "".join(record[width if len(record) > width else 0 :]).strip():
                remedy = (
                    f"Put quotes around a cell that holds {layout.separator!r}."
                    if len(record) > width
                    else "Add the missing cells or remove the line."
                )
                raise InputError(f"{layout.path}, line {line}: {counted(len(record), 'cell')}, not {width}. {remedy}")
        columns = zip(*((record + [""] * width)[:width] for _, record in batch), strict=True)
        yield pa.table([pa.array([cell or None for cell in column], TEXT) for column in columns], schema=schema)
