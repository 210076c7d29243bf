"""One call that reads a table, whatever its format."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.ids import as_text
from dgl_hvgae.inputs import record_input
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.formats import Request, header, parts
from dgl_hvgae.readers.formats.cells import cell_texts
from dgl_hvgae.readers.formats.text import COMPRESSION_SUFFIXES, read_head
from dgl_hvgae.readers.table import TEXT, Table, counted, is_blank

# The module in readers.formats for each suffix. It decides only where a file's first bytes do not.
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", *COMPRESSION_SUFFIXES), "delimited"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json_records"),
    ".nt": "ntriples",
}
SIGNATURES = {
    "parquet": re.compile(rb"PAR1[\x00-\x08\x0e-\x1f]"),
    "workbook": re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
    "json_records": re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]*"\s*:'),
    "ntriples": re.compile(rb"(\xef\xbb\xbf)?(#[^\n]*\n|\s)*(<\S+>|_:\S+)[ \t]+<\S+>[ \t][^\n]*\.[ \t\r]*\n"),
}
# Files that lie beside tables, and that `table_paths` does not open.
NO_TABLE = re.compile(
    r"(?i)^(\.|~\$|_SUCCESS|(read_?me|licen[cs]e|copying|notice|changelog|citation|makefile|requirements)\b)"
    r"|\.(md|rst|ya?ml|toml|ini|cfg|log|py|r|sh|sql|cypher|ipynb|html?|xml|graphml|pdf|zip|docx|pptx|np[yz]|pt|bak)$"
)
TOTALS = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)


class NoRowsError(InputError):
    """A table that has a header and nothing else."""


def read_table(
    path: str | os.PathLike[str],
    required_columns: Sequence[str] = (),
    *,
    likely_columns: Sequence[str] = (),
    sheet: str | None = None,
    has_header: bool = True,
    encoding: str | None = None,
    separator: str | None = None,
) -> Table:
    """The rows of a file, a folder of parts or a glob, without the empty ones.

    Required and likely names tell the header from a title above it. A file with no header takes the required names.
    Raises InputError if there are no rows or a required column is missing, and its subclass
    `formats.header.MissingHeaderError` if the first row is data.
    """
    path = Path(path)
    request = Request([*required_columns, *likely_columns], has_header, sheet, encoding, separator)
    files = parts.part_files(path)
    return checked(
        _read_file(path, request) if files == [path] else _read_parts(path, files, request), required_columns
    )


def table_exists(path: Path) -> bool:
    """Whether a path is a file, a folder with files, or a glob that matches some."""
    return any(file.is_file() for file in parts.part_files(path))


def table_paths(folder: Path) -> list[Path]:
    """The tables in a folder, sorted: files that are tables by their suffix or their content, and folders of parts."""
    return [path for path in sorted(folder.iterdir()) if not NO_TABLE.search(path.name) and _is_table(path)]


def is_table_folder(path: Path) -> bool:
    """Whether a path is a folder that holds the parts of one table."""
    return path.is_dir() and (parts.is_folder_of_parts(path) or (_suffix(path) in FORMATS and table_exists(path)))


def format_of(path: Path) -> str:
    """The name of the module in readers.formats that reads a file."""
    by_suffix = FORMATS.get(_suffix(path), "delimited")
    if not path.is_file():
        return by_suffix if by_suffix != "workbook" else "delimited"
    head = read_head(path)
    found = next((name for name, signature in SIGNATURES.items() if signature.match(head)), None)
    # Many programs export text with tabs and call it .xls.
    return found or ("delimited" if _suffix(path) == ".xls" else by_suffix)


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSION_SUFFIXES else path).suffix.lower()


def _is_table(path: Path) -> bool:
    from dgl_hvgae.readers.formats.delimited import looks_delimited

    if not path.is_file():
        return is_table_folder(path)
    if _suffix(path) in FORMATS.keys() - {".txt", ".json"}:
        return True
    record_input(path)
    head, name = read_head(path), format_of(path)
    if name == "json_records":  # and not one object of settings
        return re.search(rb"\A\W*\[\s*\{|\}\s*\n\{", head) is not None
    return name != "delimited" or looks_delimited(path, head)


def _read_file(path: Path, request: Request) -> Table:
    check_file(path, limits.TABLE_BYTES)
    name = format_of(path)
    table = import_module(f"dgl_hvgae.readers.formats.{name}").read(path, request)
    if name not in ("delimited", "workbook"):
        return table
    table = header.data_rows(_without_empty_rows(table), request)
    if not len(table):
        return table
    last = [column[-1].as_py() for column in table.cells.columns]
    if None in last and TOTALS.fullmatch(str(next(filter(None, last), ""))):
        raise InputError(
            f"{table.where(len(table) - 1)}: this looks like a row of totals. Remove it, or if it is data, move it up."
        )
    return table


def _read_parts(path: Path, files: Sequence[Path], request: Request) -> Table:
    size = sum(file.stat().st_size for file in files if file.is_file())
    limits.check_limit(str(path), size, limits.TABLE_BYTES, "bytes", "Export a part.")
    tables, rows = [], 0
    for file in files:
        check_file(file, limits.TABLE_BYTES)
        if not read_head(file):  # Spark writes an empty file for a partition without rows
            continue
        keys = parts.partition_values(file, path)
        table = _read_file(file, replace(request, columns=[name for name in request.columns if name not in keys]))
        cells = _with_plain_types(table.cells)
        for key, value in keys.items():
            if table.find(key) is None:
                cells = cells.append_column(key, pa.repeat(pa.scalar(value, TEXT), len(table)))
        tables.append(replace(table, cells=cells))
        rows += len(table)
        limits.check_limit(str(path), rows, limits.ROWS, "rows or more", "Export a part.")
    if not tables:
        raise InputError(f"{path}: no file with rows is there. Check the path.")
    return parts.joined_parts(str(path), tables, may_lack_columns=format_of(files[0]) == "json_records")


def is_frame(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") and (hasattr(source, "columns") or hasattr(source, "schema"))


def frame_table(frame: Any, label: str, required_columns: Sequence[str] = ()) -> Table:
    """A pandas DataFrame, or any table that Arrow takes. A named index counts as a column."""
    if hasattr(frame, "iloc"):
        indexes = [name for name in frame.index.names if name is not None and name not in frame.columns]
        columns = [(name, frame.index.get_level_values(name)) for name in indexes] + list(frame.items())
        frame = pa.table([arrow_column(values) for _, values in columns], names=[str(name) for name, _ in columns])
    return checked(Table(pa.table(frame), label, lambda row: f"position {row}"), required_columns)


def arrow_column(values: Any) -> pa.Array:
    """Python values as a column; as text if they are of several types."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        import pandas as pd

        return cell_texts(None if pd.isna(value) is True else value for value in values)


def check_file(path: Path, most_bytes: int) -> None:
    """Check that a file can be read, and record it as an input of the current command."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}. Check the path.")
    record_input(path)
    limits.check_limit(str(path), path.stat().st_size, most_bytes, "bytes", "Export a part.")


def checked(table: Table, required_columns: Sequence[str] = ()) -> Table:
    """The table without its empty rows. Raises InputError if none is left or a required column is missing."""
    limits.check_limit(table.label, len(table), limits.ROWS, "rows or more", "Export a part.")
    for name in required_columns:
        table.column(name)
    table = _without_empty_rows(replace(table, cells=_with_plain_types(table.cells)))
    if not len(table):
        raise NoRowsError(f"{table.label}: there are no rows of data. Add at least one.")
    return table


def _with_plain_types(cells: pa.Table) -> pa.Table:
    """One type for all text, no dictionaries, and a column `a.b` for each field of a struct."""
    while any(map(pa.types.is_struct, cells.schema.types)):
        cells = cells.flatten()
    return pa.table([_plain(column) for column in cells.columns], names=cells.column_names)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    is_uuid = isinstance(kind, pa.BaseExtensionType) and kind.extension_name == "arrow.uuid"
    if is_uuid or kind in (TEXT, pa.string(), pa.string_view(), pa.null()):
        return as_text(column)
    return column if kind == column.type else column.cast(kind)


def _without_empty_rows(table: Table) -> Table:
    empty = np.ones(len(table), bool)
    for column in table.cells.columns:
        empty &= is_blank(column) if column.type == TEXT else column.is_null().to_numpy()
        if not empty.any():
            return table
    return table.taking(np.flatnonzero(~empty)).noting(f"skipped {counted(int(empty.sum()), 'empty row')}.")
