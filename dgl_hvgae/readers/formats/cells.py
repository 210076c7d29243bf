"""Columns from cells that each have a type of their own, as those of workbooks and JSON do."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import pyarrow as pa

from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.readers.table import TEXT, Table

LARGEST_EXACT = 2**53


def typed_table(
    names: Sequence[str], columns: Iterable[Sequence[Any]], label: str, locate: Callable[[int], str]
) -> Table:
    """A table of the columns, in which None is an empty cell. A column of several types becomes text."""
    arrays, typed_numbers = [], {}
    for name, cells in zip(names, columns, strict=True):
        kinds = set(map(type, cells)) - {type(None)}
        arrays.append(_column(cells, kinds))
        if float in kinds and arrays[-1].type == TEXT:
            typed_numbers[name] = cell_texts([cell for cell in cells if type(cell) is float]).unique()
    return Table(pa.table(arrays, names=list(names)), label, locate, typed_numbers=typed_numbers)


def cell_texts(cells: Iterable[Any]) -> pa.Array:
    """Each cell as text, with numbers spelled as ids are, so that 7.0 is "7"."""
    return as_ids([_plain(cell) for cell in cells])


def _column(cells: Sequence[Any], kinds: set[type]) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError, TypeError):
        if kinds <= {str}:
            return pa.array(cells, TEXT)
        if kinds <= {int, float} or kinds in ({bool}, {list}):
            return pa.array(cells)
    if list in kinds:  # a lone value among lists is a list of one
        lists = [cell if isinstance(cell, list) else [cell] * (cell is not None) for cell in cells]
        offsets = pa.array([0, *map(len, lists)], pa.int64()).to_numpy().cumsum()
        return pa.LargeListArray.from_arrays(offsets, cell_texts(item for items in lists for item in items))
    return cell_texts(cells)


def _plain(cell: Any) -> Any:
    if cell is None or isinstance(cell, str | int) or (isinstance(cell, float) and abs(cell) < LARGEST_EXACT):
        return cell
    if isinstance(cell, date):
        return cell.isoformat()
    return json.dumps(cell) if isinstance(cell, dict | list) else str(cell)
