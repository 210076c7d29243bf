"""One call that reads a table, whatever its format."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.table import Table, counted, is_blank

# The module in readers.formats for each suffix. Any other file is read as delimited text.
FORMATS = {".parquet": "parquet", ".pq": "parquet"}


def read_table(path: str | os.PathLike[str], required_columns: Sequence[str] = (), sheet: str | None = None) -> Table:
    """A file's rows, without the empty ones. Raises InputError if it has none, or lacks a required column."""
    path = Path(path)
    check_file(path, limits.TABLE_BYTES)
    reader = import_module(f"dgl_hvgae.readers.formats.{FORMATS.get(path.suffix.lower(), 'delimited')}")
    return checked(reader.read(path, required_columns, sheet), required_columns)


def check_file(path: Path, most_bytes: int) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}. Check the path.")
    limits.check_limit(str(path), path.stat().st_size, most_bytes, "bytes", "Export a part.")


def checked(table: Table, required_columns: Sequence[str]) -> Table:
    limits.check_limit(table.label, len(table), limits.ROWS, "rows or more", "Export a part.")
    for name in required_columns:
        table.column(name)
    table = _without_empty_rows(table)
    if not len(table):
        raise InputError(f"{table.label}: there is a header but no rows. Add at least one.")
    return table


def _without_empty_rows(table: Table) -> Table:
    empty = np.ones(len(table), bool)
    for column in table.cells.columns:
        empty &= is_blank(column) if column.type == "string" else column.is_null().to_numpy()
        if not empty.any():
            return table
    return table.taking(np.flatnonzero(~empty)).noting(f"skipped {counted(int(empty.sum()), 'empty row')}.")
