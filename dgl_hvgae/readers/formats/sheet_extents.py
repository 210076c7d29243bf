"""How far the cells of a zipped workbook's sheets reach, read as a stream before any sheet is laid out in memory."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.formats.text import matches

BLOCK_BYTES = 1 << 20
# A cell of an xlsx sheet that holds a value. One that only has a format closes its tag at once.
FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>]*(?<!/)><(?!/)""")
# A few lone cells beyond so many empty rows or columns are no part of the table.
GAP_ROWS, GAP_COLUMNS, MOST_STRAYS = 1000, 100, 10
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Range = tuple[tuple[int, int], tuple[int, int]]  # first and last (row, column), from 0


@dataclass
class Extent:
    rows: int = 0
    columns: int = 0
    filled: int = 0
    merged: list[Range] | None = None  # for ods only, whose merged cells the parser does not report
    entry: str = ""  # for xlsx only, the sheet's name in the archive
    strays: tuple[str, ...] = ()  # cells such as "XFD900", which the rows and columns above leave out


def checked_extents(path: Path, only: str | None) -> dict[str, Extent]:
    """The extents that had to be measured. Raises InputError if far cells would make a sheet fill the memory."""
    if not zipfile.is_zipfile(path):
        return {}  # a sheet of the old xls format has 256 columns and 65,536 rows at most
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        most = limits.most_unpacked(path.stat().st_size, limits.TABLE_BYTES)
        limits.check_limit(str(path), size, most, "bytes when unpacked", "Save it as CSV or Parquet.")
        is_ods = "content.xml" in archive.namelist()
        extents = dict(_ods_extents(archive) if is_ods else _xlsx_extents(archive, only))
    for name, extent in extents.items():
        where, area = f"{path}, sheet {name!r}", extent.rows * extent.columns
        if area > max(limits.SPARSE_SHEET_CELLS, limits.SHEET_SPARSITY * extent.filled):
            raise InputError(
                f"{where}: a stray cell lies far from the table, as far as row {extent.rows:,} or column "
                f"{extent.columns:,}. Press Ctrl+End to find it and delete it, or save the table as CSV."
            )
        limits.check_limit(where, area, limits.SHEET_CELLS, "cells", "Save it as CSV or Parquet.")
    return extents


def without_strays(path: Path, extents: Mapping[str, Extent]) -> BinaryIO:
    """The workbook as an open file. Stray cells are cut out, since the parser lays out every cell up to the last."""
    strays = {extent.entry: "|".join(extent.strays) for extent in extents.values() if extent.strays}
    if not strays:
        return path.open("rb")
    file = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(file, "w") as copy:
        for entry in archive.namelist():
            content = archive.read(entry)
            if entry in strays:
                cell = rf"""(?s)<((?:\w+:)?c)\s[^>]*?\br=["'](?:{strays[entry]})["'].*?</\1>"""
                content = re.sub(cell.encode(), b"", content)
            copy.writestr(entry, content)
    file.seek(0)
    return file


def _xlsx_extents(archive: zipfile.ZipFile, only: str | None) -> Iterator[tuple[str, Extent]]:
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        if only not in (None, sheet.get("name")):
            continue
        target = next((targets[value] for key, value in sheet.attrib.items() if key.endswith("}id")), "")
        entry = "xl/" + target.lstrip("/").removeprefix("xl/")
        if not _is_surely_compact(_blocks(archive, entry)):
            yield sheet.get("name", ""), _xlsx_extent(archive, entry)


def _blocks(archive: zipfile.ZipFile, entry: str) -> Iterator[bytes]:
    """An entry's bytes, in blocks that overlap so that each tag lies whole in one."""
    overlap = b""
    with archive.open(entry) as file:
        while block := file.read(BLOCK_BYTES):
            yield overlap + block
            overlap = block[-200:]


def _is_surely_compact(blocks: Iterator[bytes]) -> bool:
    """The fast path: a sheet within column Z that is either short or has enough values for any length."""
    is_long, values = False, 0
    for block in blocks:
        if matches(block, r"""\sr=["']([A-Z]{2}|[A-Z](\d{8}|[2-9]\d{6}))"""):
            return False
        is_long = is_long or matches(block, r"""\sr=["'][A-Z]\d{6}""")
        values += block.count(b"</v>")
    return not is_long or values * limits.SHEET_SPARSITY > 26 * 2**20


def _xlsx_extent(archive: zipfile.ZipFile, entry: str) -> Extent:
    rows, columns, filled = {1}, {1}, 0
    for block in _blocks(archive, entry):
        cells = FILLED_CELL.findall(block)
        rows.update(map(int, {row for _, row in cells}))
        columns.update(map(_column_number, {letters for letters, _ in cells}))
        filled += len(cells)
    whole = Extent(max(rows), max(columns), filled)
    table = Extent(_last_before_gap(rows, GAP_ROWS), _last_before_gap(columns, GAP_COLUMNS), filled, entry=entry)
    if (table.rows, table.columns) == (whole.rows, whole.columns):
        return whole
    strays: set[tuple[bytes, bytes]] = set()
    for block in _blocks(archive, entry):
        cells = FILLED_CELL.findall(block)
        strays.update(cell for cell in cells if int(cell[1]) > table.rows or _column_number(cell[0]) > table.columns)
        if len(strays) > MOST_STRAYS or len({row for _, row in strays}) < len(strays):  # two in a row may be a link
            return whole
    return replace(table, strays=tuple(sorted(b"".join(cell).decode() for cell in strays)))


def _last_before_gap(numbers: Iterable[int], gap: int) -> int:
    ordered = sorted(numbers)
    return next((number for number, following in pairwise(ordered) if following - number > gap), ordered[-1])


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _ods_extents(archive: zipfile.ZipFile) -> Iterator[tuple[str, Extent]]:
    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{ODS_TABLE}number-{what}", 1))

    extent, row = Extent(), 0
    merged: list[Range] = []
    with archive.open("content.xml") as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag == f"{ODS_TABLE}table":
                yield element.get(f"{ODS_TABLE}name", ""), replace(extent, merged=merged)
                extent, row, merged = Extent(), 0, []
            elif element.tag == f"{ODS_TABLE}table-row":
                height, column = count(element, "rows-repeated"), 0
                for cell in element:
                    width = count(cell, "columns-repeated")
                    if any(key.endswith("}value-type") for key in cell.attrib):
                        extent.rows, extent.columns = row + height, max(extent.columns, column + width)
                        extent.filled += height * width
                        last = row + count(cell, "rows-spanned") - 1, column + count(cell, "columns-spanned") - 1
                        if last != (row, column):
                            merged.append(((row, column), last))
                    column += width
                row += height
                element.clear()
