"""Spreadsheets: xlsx, xls and ods."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineWorkbook

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.inputs import record_input
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.formats import Request
from dgl_hvgae.readers.formats.cells import cell_texts, typed_table
from dgl_hvgae.readers.formats.header import ROWS_SEARCHED, Header, column_name, find_header
from dgl_hvgae.readers.formats.sheet_extents import Extent, Range, checked_extents, without_strays
from dgl_hvgae.readers.table import Table, column_key, counted, listed


@dataclass(frozen=True)
class Sheet:
    rows: dict[int, list[Any]]  # those that are not empty, by their position from 0
    merged: Sequence[Range]
    margin: int = 0  # the empty columns to the left of the rows
    strays: Sequence[str] = ()  # cells far from the table, which are not among the rows

    def head(self) -> list[list[str]]:
        first = (row for _, row in zip(range(ROWS_SEARCHED), self.rows.values(), strict=False))
        return [cell_texts(row).fill_null("").to_pylist() for row in first]


def read(path: Path, request: Request) -> Table:
    """The sheet that the request names, or else the only one that has its columns."""
    sheets = read_sheets(path, request.sheet)
    headers = {name: header for name, sheet in sheets.items() if (header := find_header(sheet.head(), request.columns))}
    if not headers:
        raise InputError(f"{path}: the workbook is empty. It needs a header and at least one row.")
    most = max(header.wanted_found for header in headers.values())
    best = [name for name, header in headers.items() if header.wanted_found == most]
    if not request.has_header:
        best = [name for name in best if headers[name].width == len(request.columns)] or best[:1]
    if len(best) > 1 and (not request.has_header or most >= min(len(set(map(column_key, request.columns))), 2)):
        raise InputError(f"{path}: the sheets {listed(best)} all fit. Keep one, or name it as `sheet` in graph.yaml.")
    table = _as_table(f"{path}, sheet {best[0]!r}", sheets[best[0]], headers[best[0]], request)
    others = [name for name in headers if name != best[0]]
    return table.noting(f"did not use {counted(len(others), 'other sheet')}: {listed(others)}.") if others else table


def read_sheets(path: Path, only: str | None = None) -> dict[str, Sheet]:
    """Each sheet that has any rows."""
    record_input(path)
    limits.check_limit(str(path), path.stat().st_size, limits.DOCUMENT_BYTES, "bytes", "Save it as CSV or Parquet.")
    try:
        extents = checked_extents(path, only)
        with without_strays(path, extents) as file:
            book = CalamineWorkbook.from_filelike(file)
        if only is not None and only not in book.sheet_names:
            raise InputError(f"{path}: {unknown('sheet', only, book.sheet_names)}")
        names = [name for name in book.sheet_names if only in (None, name)]
        sheets = {name: _sheet(book, name, extents.get(name, Extent())) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, KeyError, OSError, RuntimeError) as error:
        raise InputError(
            f"{path}: not a whole workbook, or one with a password ({error}). Save it again, or unzip it."
        ) from error
    return {name: sheet for name, sheet in sheets.items() if sheet.rows}


def _sheet(book: CalamineWorkbook, name: str, extent: Extent) -> Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=extent.merged is None)
    if not sheet.height:
        return Sheet({}, ())
    left = sheet.start[1] if sheet.start else 0
    rows = {at: row for at, row in enumerate(sheet.iter_rows()) if row.count("") < len(row)}
    ranges = (sheet.merged_cell_ranges or ()) if extent.merged is None else extent.merged
    merged = [((top, first - left), (bottom, last - left)) for (top, first), (bottom, last) in ranges]
    return Sheet(rows, merged, left, extent.strays)


def _as_table(label: str, sheet: Sheet, header: Header, request: Request) -> Table:
    positions = list(sheet.rows)[header.position + request.has_header :]
    _fill_merged(sheet, positions[0] if positions else None)
    rows = [sheet.rows[at] for at in positions]
    titles = sheet.head()[header.position] if request.has_header else [""] * header.width
    columns = [[None if row[at] == "" else row[at] for row in rows] for at in range(header.width)]
    used = [at for at, title in enumerate(titles) if title.strip() or any(cell is not None for cell in columns[at])]
    names = [column_name(titles[at]) for at in used]
    if not request.has_header:
        used, names = [*range(max(used, default=-1) + 1)], list(request.columns)
        if len(names) == sheet.margin + len(used):  # the names start at column A
            columns, used = [[None] * len(rows)] * sheet.margin + columns, [*range(len(names))]
        if len(names) < len(used):
            raise InputError(f"{label}: {counted(len(used), 'column')}, not {len(names)}. Give each a name.")
    cells = [columns[at] for at in used] + [[None] * len(rows)] * (len(names) - len(used))
    table = typed_table(names, cells, label, lambda row: f"row {positions[row] + 1}")
    if sheet.strays:
        table = table.noting(
            f"skipped {counted(len(sheet.strays), 'cell')} far from the table: {listed(sheet.strays, 10)}."
        )
    return table.noting(f"skipped {counted(header.position, 'row')} above the table.") if header.position else table


def _fill_merged(sheet: Sheet, first_row: int | None) -> None:
    """Copy the value of each merged range below the header to the cells that it covers."""
    last_row = max(sheet.rows)
    for (top, left), (bottom, right) in sheet.merged:
        if first_row is None or top < first_row or top not in sheet.rows or not 0 <= left < len(sheet.rows[top]):
            continue
        # One that runs across from the first column is a caption or "Total", and must not turn into a row of ids.
        end = min(right + 1, len(sheet.rows[top])) if left else 1
        for at in range(top, min(bottom, last_row) + 1):
            if at in sheet.rows:
                sheet.rows[at][left:end] = [sheet.rows[top][left]] * (end - left)
