"""Results as a file in the format of its suffix, written a block at a time."""

import codecs
import gzip
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.storage.atomic import PathLike, replacing
from dgl_hvgae.storage.folder import check_output_file
from dgl_hvgae.storage.formulas import escape_formulas

SHEET_ROWS = 1_048_575  # below the header
SHEET_CELL_CHARACTERS = 32_767
CHUNK_BYTES = 1 << 20

Blocks = Iterable[pa.Table]


def write_table(blocks: Blocks, path: PathLike) -> None:
    """Write blocks with the same columns, whole or not at all. There must be at least one, which may be empty."""
    writer = table_writer(path)
    check_output_file(path)
    with replacing(path) as temporary:
        writer(blocks, temporary)


def table_writer(path: PathLike) -> Callable[[Blocks, Path], None]:
    name = Path(path).name.lower()
    suffix = next((suffix for suffix in WRITERS if name.endswith(suffix)), None) if "." in name else ".csv"
    if suffix is None:
        raise InputError(f"Cannot tell the format of {path}. End its name with one of: {', '.join(WRITERS)}.")
    return WRITERS[suffix]


def write_delimited(blocks: Blocks, file: BinaryIO | BufferedIOBase, delimiter: str = ",") -> None:
    from pyarrow import csv

    changed = []
    for at, block in enumerate(blocks):
        if at == 0:
            file.write(delimiter.join(block.column_names).encode() + b"\n")
        needs_quotes = False
        for position, name in enumerate(block.column_names):
            if _is_text(block[name]):
                text = block[name].combine_chunks()
                escaped = escape_formulas(text)
                if escaped is not text:
                    changed.append(text.filter(pc.not_equal(text, escaped))[0].as_py())
                    block = block.set_column(position, name, escaped)
                # Also ; and tab, at which a spreadsheet in another locale would split a cell.
                needs_quotes |= bool(pc.any(pc.match_substring_regex(text, '[,;\t"\r\n]')).as_py())
        quoting = "needed" if needs_quotes else "none"
        csv.write_csv(block, file, csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting))
    if changed:
        warnings.warn(
            f"A spreadsheet would run cells such as {changed[0]!r}, so they have an apostrophe in front. "
            "--pairs reads them back, and Parquet and xlsx need none.",
            HvgaeWarning,
            stacklevel=2,
        )


def _is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def _first_and_all(blocks: Blocks) -> tuple[pa.Table, Iterator[pa.Table]]:
    rest = iter(blocks)
    first = next(rest)
    return first, chain([first], rest)


def _write_text(blocks: Blocks, path: Path, delimiter: str) -> None:
    """Write UTF-8, which Excel recognises only by a byte order mark. Plain ASCII needs none, and gets none."""
    with path.open("wb") as file:
        write_delimited(blocks, file, delimiter)
    if path.is_file() and not _is_ascii(path):
        with replacing(path) as marked, marked.open("wb") as file, path.open("rb") as text:
            file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(text, file, CHUNK_BYTES)


def _is_ascii(path: Path) -> bool:
    with path.open("rb") as file:
        return all(chunk.isascii() for chunk in iter(partial(file.read, CHUNK_BYTES), b""))


def _write_gzip(blocks: Blocks, path: Path, delimiter: str) -> None:
    with path.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        write_delimited(blocks, packed, delimiter)


def _write_parquet(blocks: Blocks, path: Path) -> None:
    import pyarrow.parquet as pq

    first, blocks = _first_and_all(blocks)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        for block in blocks:
            writer.write_table(block)


def _write_sheet(blocks: Blocks, path: Path) -> None:
    import xlsxwriter

    table = _within_sheet_limits(blocks)
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "use_zip64": True}
    try:
        with xlsxwriter.Workbook(path, options) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.write_row(0, 0, table.column_names)
            # write() would take "{=A1}" for a formula whatever the options say.
            writers = [sheet.write_string if _is_text(column) else sheet.write_number for column in table.columns]
            rows = chain.from_iterable(
                zip(*(_sheet_values(column) for column in batch.columns), strict=True)
                for batch in table.to_batches(4096)
            )
            for row, values in enumerate(rows, 1):
                for column, (write, value) in enumerate(zip(writers, values, strict=True)):
                    if value is not None:
                        write(row, column, value)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _sheet_values(column: pa.Array) -> list[object]:
    # By way of text, so that the float32 0.1 does not show as 0.10000000149.
    return (column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column).to_pylist()


def _within_sheet_limits(blocks: Blocks) -> pa.Table:
    """Gathered before the slow writing starts, so that a result that cannot fit is refused early."""
    kept, rows = [], 0
    for block in blocks:
        rows += len(block)
        if rows > SHEET_ROWS:
            raise InputError(f"An xlsx sheet holds {SHEET_ROWS:,} rows, and there are more. Write .csv or .parquet.")
        lengths = (pc.max(pc.utf8_length(column)).as_py() or 0 for column in block.columns if _is_text(column))
        if max(lengths, default=0) > SHEET_CELL_CHARACTERS:
            raise InputError(f"An xlsx cell holds {SHEET_CELL_CHARACTERS:,} characters. Write .csv or .parquet.")
        kept.append(block)
    return pa.concat_tables(kept)


WRITERS: dict[str, Callable[[Blocks, Path], None]] = {
    ".csv": partial(_write_text, delimiter=","),
    ".tsv": partial(_write_text, delimiter="\t"),
    ".csv.gz": partial(_write_gzip, delimiter=","),
    ".tsv.gz": partial(_write_gzip, delimiter="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_sheet,
}
