"""Spreadsheets: xlsx, xls and ods."""

import warnings
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.formats.header import ROWS_SEARCHED, Header, find_header
from dgl_hvgae.readers.table import TEXT, Table, column_key, counted, listed


def read(path: Path, wanted: Sequence[str], sheet: str | None = None, has_header: bool = True) -> Table:
    """The named sheet, or else the only one that has the `wanted` columns."""
    sheets = read_sheets(path, sheet)
    headers = {name: header for name, rows in sheets.items() if (header := find_header(rows[:ROWS_SEARCHED], wanted))}
    if not headers:
        raise InputError(f"{path}: the workbook is empty. It needs a header and at least one row.")
    most = max(header.wanted_found for header in headers.values())
    best = [name for name, header in headers.items() if header.wanted_found == most]
    if len(best) > 1 and most == len(set(map(column_key, wanted))):
        raise InputError(f"{path}: the sheets {listed(best)} all fit. Keep one, or name it as `sheet` in graph.yaml.")
    table = _as_table(f"{path}, sheet {best[0]!r}", sheets[best[0]], headers[best[0]], () if has_header else wanted)
    others = [name for name in headers if name != best[0]]
    return table.noting(f"did not use {counted(len(others), 'other sheet')}: {listed(others)}.") if others else table


def read_sheets(path: Path, only: str | None = None) -> dict[str, list[list[str]]]:
    """The rows of each sheet that has any."""
    limits.check_limit(str(path), path.stat().st_size, limits.DOCUMENT_BYTES, "bytes", "Save it as CSV or Parquet.")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if only is not None and only not in book.sheet_names:
            raise InputError(f"{path}: {unknown('sheet', only, book.sheet_names)}")
        with warnings.catch_warnings():
            # It asks for an argument on merged cells, which its releases for Python 3.10 do not take.
            warnings.simplefilter("ignore", DeprecationWarning)
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names if only in (None, name)}
        return {
            name: [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
            for name, sheet in sheets.items()
            if sheet.height
        }
    except CalamineError as error:
        raise InputError(f"{path}: not a whole workbook, or one with a password ({error}). Save it again.") from error


def _text(cell: object) -> str:
    # A spreadsheet stores the id 7 as 7.0.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _as_table(label: str, rows: list[list[str]], header: Header, given_names: Sequence[str]) -> Table:
    first = 0 if given_names else header.position + 1
    names = list(given_names) or [name.strip() for name in rows[header.position]]
    if len(names) != header.width:
        raise InputError(f"{label}: {counted(header.width, 'column')}, not {len(names)}. Give each a name.")
    columns = [pa.array([row[at] or None for row in rows[first:]], TEXT) for at in range(len(names))]
    table = Table(pa.table(columns, names=names), label, lambda row: f"row {first + row + 1}")
    above = sum(any(row) for row in rows[: max(first - 1, 0)])
    return table.noting(f"skipped {counted(above, 'row')} above the header.") if above else table
