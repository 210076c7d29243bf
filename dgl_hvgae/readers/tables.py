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
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.table import TEXT, Table, counted, is_blank

# The module in readers.formats for each suffix. Any other file is read as delimited text.
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".gz"), "delimited"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
}
TOTALS = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)


def read_table(
    path: str | os.PathLike[str],
    required_columns: Sequence[str] = (),
    *,
    likely_columns: Sequence[str] = (),
    sheet: str | None = None,
    has_header: bool = True,
) -> Table:
    """A file's rows, without the empty ones. Raises InputError if it has none, or lacks a required column.

    Required and likely names tell the header from a title above it. A file with no header takes the required names.
    """
    path = Path(path)
    check_file(path, limits.TABLE_BYTES)
    reader = import_module(f"dgl_hvgae.readers.formats.{format_of(path)}")
    table = checked(reader.read(path, [*required_columns, *likely_columns], sheet, has_header), required_columns)
    last = [column[-1].as_py() for column in table.cells.columns if column.type == TEXT]
    if None in last and TOTALS.fullmatch(next(filter(None, last), "")):
        raise InputError(
            f"{table.where(len(table) - 1)}: this looks like a row of totals. Remove it, or if it is data, move it up."
        )
    return table


def format_of(path: Path) -> str:
    return FORMATS.get(path.suffix.lower(), "delimited")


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

        return pa.array([None if pd.isna(value) is True else str(value) for value in values], TEXT)


def check_file(path: Path, most_bytes: int) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}. Check the path.")
    limits.check_limit(str(path), path.stat().st_size, most_bytes, "bytes", "Export a part.")


def checked(table: Table, required_columns: Sequence[str] = ()) -> Table:
    limits.check_limit(table.label, len(table), limits.ROWS, "rows or more", "Export a part.")
    for name in required_columns:
        table.column(name)
    table = replace(table, cells=pa.table([_plain(column) for column in table.cells.columns], names=table.names))
    table = _without_empty_rows(table)
    if not len(table):
        raise InputError(f"{table.label}: there are no rows of data. Add at least one.")
    return table


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(TEXT) if column.type in (pa.string(), pa.string_view(), pa.null()) else column


def _without_empty_rows(table: Table) -> Table:
    empty = np.ones(len(table), bool)
    for column in table.cells.columns:
        empty &= is_blank(column) if column.type == TEXT else column.is_null().to_numpy()
        if not empty.any():
            return table
    return table.taking(np.flatnonzero(~empty)).noting(f"skipped {counted(int(empty.sum()), 'empty row')}.")
