"""Which of a table's first rows is its header, and the checks that keep headers and data apart."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints, Mask
from dgl_hvgae.readers.formats import Request
from dgl_hvgae.readers.table import TEXT, Table, as_mask, column_key, counted, distinct, listed
from dgl_hvgae.readers.values import MISSING

ROWS_SEARCHED = 50
ROWS_COMPARED = 2000
FEW_ROWS = 20
MOST_TITLE_LINES = 5
# Words that name columns far more often than they fill them.
COLUMN_WORDS = re.compile(
    r"(?i)^(.*[\s_.:]id|id|name|title|label|type|key|source|target|from|to|src|dst|user|item|node|date|time|weight)$"
)


class MissingHeaderError(InputError):
    """A file whose first row is data. `width` is its number of columns."""

    def __init__(self, message: str, width: int = 0) -> None:
        super().__init__(message)
        self.width = width


class Header(NamedTuple):
    """One row's claim to be the header."""

    wanted_found: int
    has_columns: bool
    rows_that_fit: float
    width: int
    position: int


def column_name(cell: str) -> str:
    """A header cell without quotes and outer spaces, and with a space for each line break."""
    return re.sub(r"\s*[\r\n]\s*", " ", cell.strip().strip('"'))


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header | None:
    """The first row with the most `wanted` names, or else the first that is as full as the rows below it."""
    filled = {position: count for position, row in enumerate(rows) if (count := sum(bool(c.strip()) for c in row))}
    if not filled:
        return None
    keys = {column_key(name) for name in wanted}
    found = {position: len(keys.intersection(map(column_key, rows[position]))) for position in filled}
    usual = Counter(reversed(filled.values())).most_common(1)[0][0]
    first_full = next(at for at, count in filled.items() if count >= min(usual, max(2, 0.6 * usual)))
    if len(rows[first_full]) < usual:  # a title with a comma in it, if a full row of words follows
        full = next(at for at, count in filled.items() if count >= usual)
        first_full = first_full if re.search(r"\d", "".join(rows[full])) else full
    position = max(found, key=found.__getitem__)
    # One name out of several is too little: a row of data may hold a word such as "head" or "user".
    if found[position] < max(min(len(keys), 2), 1):
        position = first_full
    width = len(rows[position])
    below = [len(rows[at]) == width for at in filled if at >= position]
    return Header(found[position], width > 1, round(sum(below) / len(filled), 1), width, position)


def below_title(table: Table, is_header: Callable[[str], bool]) -> Table:
    """A table of one column from its header on. A title is as wide as its rows, so only the caller can tell."""
    named = [name for name in table.names if name]
    if len(named) != 1 or is_header(named[0]):
        return table
    for at, cell in enumerate(table.text(named[0])[:MOST_TITLE_LINES].to_pylist()):
        if cell and is_header(cell):
            rest = table.taking(np.arange(at + 1, len(table)))
            return replace(rest, cells=pa.table({column_name(cell): rest.cells[named[0]]}))
    return table


def data_rows(table: Table, request: Request) -> Table:
    """The table without repeats of its header, which joining files or printing pages leaves among the rows.

    Raises InputError if what was taken for the header is data, or the other way round.
    """
    repeats, is_reordered = _header_rows(table)
    rest = table.taking(np.delete(np.arange(len(table)), repeats)) if len(repeats) else table
    if len(rest) and request.has_header:
        _refuse_missing_header(rest, request.columns)
    elif len(rest):
        _refuse_unexpected_header(rest)
    if len(repeats) and _are_values(rest):
        return table
    if is_reordered.any():
        where = table.where(repeats[is_reordered.argmax()])
        raise InputError(f"{where}: a second header, with the columns in another order. Split the file.")
    return rest.noting(f"skipped {counted(len(repeats), 'repeated header')}.") if len(repeats) else rest


def _refuse_missing_header(table: Table, wanted: Sequence[str]) -> None:
    """Raises MissingHeaderError if the column names look like the cells below them."""
    keys = set(map(column_key, table.names))
    if len(keys.intersection(map(column_key, wanted))) >= max(min(len(wanted), 2), 1):
        return
    if _has_numbered_names(table.names):
        return
    votes = [_vote(name, column) for name, column in zip(table.names, table.cells.columns, strict=True) if name]
    if min(votes, default=0) < 0 and max(votes) <= 0:
        raise MissingHeaderError(
            f"{table.label}: there seems to be no header, as the first row ({listed(table.names, 4)}) looks like data. "
            "Add a line of column names, or list them as `columns` in graph.yaml.",
            max(at + 1 for at, name in enumerate(table.names) if name),
        )


def _refuse_unexpected_header(table: Table) -> None:
    """Raises InputError if a file that is said to have no header starts with words above columns of numbers."""
    firsts = [(column[0].as_py() or "", column[1:]) for column in table.cells.columns if column.type == TEXT]
    votes = [_vote(name, below) for name, below in firsts if name.strip().lower() not in MISSING]
    if len(table) > 2 and min(votes, default=0) >= 0 and any(votes):
        raise InputError(
            f"{table.where(0)}: {listed([name for name, _ in firsts], 4)} looks like a header. "
            "Remove the line, or leave out `columns` in graph.yaml and use these names."
        )


def _has_numbered_names(names: Sequence[str]) -> bool:
    """Whether the names count up, as in `gene1,gene2`, `country,2020,2021` or `node,0,1,2`."""
    numbered = [found for name in names if (found := re.fullmatch(r"(\D*)([0-9]{1,5})", name))]
    numbers = [int(found[2]) for found in numbered]
    if len(numbers) < 2 or len({found[1] for found in numbered}) > 1 or set(np.diff(numbers)) != {1}:
        return False
    if stem := numbered[0][1]:
        return len(stem) > 2 and numbers[0] == 1
    return len(numbers) < len(names) and (len(numbers) > 2 or 1900 < numbers[0] < 2100)


def _vote(name: str, column: pa.ChunkedArray) -> int:
    """1 if `name` is unlike the cells of `column`, -1 if it is like them, and 0 if there is no telling."""
    cells = [str(cell).strip() for cell in column[:ROWS_COMPARED].to_pylist() if cell is not None]
    if name in cells:  # unless the column lists each value once, as a vocabulary under the name `word` does
        return int(len(set(cells)) == len(cells) > FEW_ROWS) - 1
    if COLUMN_WORDS.match(name):
        return 1
    shapes = Counter(map(_shape, cells))
    if not re.search(r"\d", name):
        return int(sum(count for shape, count in shapes.items() if "0" in shape) > 0.9 * len(cells))
    return -1 if shapes[_shape(name)] > 0.2 * len(cells) else 0


def _shape(cell: str) -> str:
    """A cell with 0 for each number in it."""
    return re.sub(r"^[0-9a-f-]{16,}$|-?\d+([.,]\d+)?", "0", cell)


def _are_values(table: Table) -> bool:
    """Whether each column's name is also one of its values, as with the names 0 and 1 that pandas gives."""
    named = ((name, column) for name, column in zip(table.names, table.cells.columns, strict=True) if name)
    return all(name.isdigit() or pc.index(column, name).as_py() >= 0 for name, column in named)


def _header_rows(table: Table) -> tuple[Ints, Mask]:
    """The rows that consist of the column names, and for each whether they stand in another order."""
    named = [(name, column) for name, column in zip(table.names, table.cells.columns, strict=True) if name]
    if not named or any(column.type != TEXT for _, column in named):
        return np.empty(0, np.int64), np.empty(0, bool)
    forms = {form for name, _ in named for form in (name, name.lower(), name.upper(), name.title())}
    forms |= {"\ufeff" + quote + form + quote for form in forms for quote in ("", '"')}
    rows = np.flatnonzero(as_mask(pc.is_in(named[0][1], pa.array(forms, TEXT))))
    keys = [column_key(name) for name, _ in named]
    positions = {key: at for at, key in enumerate(keys)}
    # For each remaining row, the position among the names of each of its cells so far.
    found = np.empty((len(rows), 0), np.int32)
    for _, column in named:
        cells, codes = distinct(column.take(rows))
        at = np.array(
            [positions.get(column_key((cell or "").strip('\ufeff" ')), -1) for cell in cells.to_pylist()], int
        )
        rows, found = rows[at[codes] >= 0], np.column_stack([found, at[codes]])[at[codes] >= 0]
        if not len(rows):
            return rows, np.empty(0, bool)
    in_order = np.array([positions[key] for key in keys])
    has_all = (np.sort(found) == np.sort(in_order)).all(axis=1)
    return rows[has_all], (found[has_all] != in_order).any(axis=1)
