"""Which of a table's first rows is its header, and the checks that keep headers and data apart."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers.table import TEXT, Table, as_mask, column_key, counted, listed

ROWS_SEARCHED = 50
ROWS_COMPARED = 2000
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
    position = max(found, key=found.__getitem__)
    # One name out of several is too little: a row of data may hold a word such as "head" or "user".
    if found[position] < max(min(len(keys), 2), 1):
        position = first_full
    width = len(rows[position])
    below = [len(rows[at]) == width for at in filled if at >= position]
    return Header(found[position], width > 1, round(sum(below) / len(filled), 1), width, position)


def refuse_missing_header(table: Table, wanted: Sequence[str]) -> None:
    """Raises MissingHeaderError if the column names look like the cells below them."""
    keys = set(map(column_key, table.names))
    if len(keys.intersection(map(column_key, wanted))) >= max(min(len(wanted), 2), 1):
        return
    votes = [_vote(name, column) for name, column in zip(table.names, table.cells.columns, strict=True) if name]
    if min(votes, default=0) < 0 and max(votes) <= 0:
        raise MissingHeaderError(
            f"{table.label}: there seems to be no header, as the first row ({listed(table.names, 4)}) looks like data. "
            "Add a line of column names, or list them as `columns` in graph.yaml.",
            len(table.names),
        )


def refuse_unexpected_header(table: Table) -> None:
    """Raises InputError if a file that is said to have no header starts with words above columns of numbers."""
    firsts = [(column[0].as_py() or "", column[1:]) for column in table.cells.columns if column.type == TEXT]
    votes = [_vote(name, below) for name, below in firsts if name]
    if len(table) > 2 and min(votes, default=0) >= 0 and sum(votes) >= 2:
        raise InputError(
            f"{table.where(0)}: {listed([name for name, _ in firsts], 4)} looks like a header. "
            "Remove the line, or leave out `columns` in graph.yaml and use these names."
        )


def _vote(name: str, column: pa.ChunkedArray) -> int:
    """1 if `name` is unlike the cells of `column`, -1 if it is like them, and 0 if there is no telling."""
    cells = [str(cell).strip() for cell in column[:ROWS_COMPARED].to_pylist() if cell is not None]
    if name in cells:
        return -1
    if COLUMN_WORDS.match(name):
        return 1
    shapes = Counter(map(_shape, cells))
    if not re.search(r"\d", name):
        return int(sum(count for shape, count in shapes.items() if "0" in shape) > 0.9 * len(cells))
    return -1 if shapes[_shape(name)] > 0.2 * len(cells) else 0


def _shape(cell: str) -> str:
    """A cell with 0 for each number in it."""
    return re.sub(r"^[0-9a-f-]{16,}$|-?\d+([.,]\d+)?", "0", cell)


def without_repeated_headers(table: Table) -> Table:
    """The table without the header lines that joining files or printing pages leaves among the rows."""
    names = [name for name in table.names if name]
    position = next((at for at, name in enumerate(table.names) if name), 0)
    if not names or (first := table.cells.column(position)).type != TEXT:
        return table
    forms = {form for name in names for form in (name, name.lower(), name.upper(), name.title())}
    forms |= {"\ufeff" + quote + form + quote for form in forms for quote in ("", '"')}
    rows = np.flatnonzero(as_mask(pc.is_in(first, pa.array(forms, TEXT))))
    keys, moved = pa.array(map(column_key, names), TEXT), np.zeros(len(rows), bool)
    for name, column in zip(table.names, table.cells.columns, strict=True):
        if name and len(rows):
            if column.type != TEXT:
                return table
            encoded = column.take(rows).combine_chunks().dictionary_encode(null_encoding="encode")
            spelled = [column_key((cell or "").strip('\ufeff" ')) for cell in encoded.dictionary.to_pylist()]
            cells = pa.array(spelled, TEXT).take(encoded.indices)
            is_name = as_mask(pc.is_in(cells, keys))
            rows, moved = rows[is_name], (moved | as_mask(pc.not_equal(cells, column_key(name))))[is_name]
    for row in rows[moved]:
        if len({column[row].as_py() for column in table.cells.columns} - {None}) == len(names):
            raise InputError(f"{table.where(row)}: a second header, with the columns in another order. Split the file.")
    if not len(rows := rows[~moved]):
        return table
    kept = table.taking(np.delete(np.arange(len(table)), rows))
    return kept.noting(f"skipped {counted(len(rows), 'repeated header')}.")
