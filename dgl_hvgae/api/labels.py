"""Reading a table of `type`, `id` and `label` against the nodes of a graph."""

import os
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from dgl_hvgae.errors import HvgaeWarning, InputError, unknown
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.labels import Labels, NodeLabels
from dgl_hvgae.graph.lookalikes import as_seen, near_miss, rows_as_seen
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.readers.table import Table, as_mask, column_key, counted, distinct, is_blank, listed, shown
from dgl_hvgae.readers.tables import frame_table, is_frame, read_table
from dgl_hvgae.readers.values import Spelling, present_text

TYPE, ID, LABEL = "type", "id", "label"


def read_labels(data: Dataset, source: Any) -> Labels:
    """The labels in a file or a DataFrame, by node type. The order of its rows does not matter.

    The column `type` may be left out where the graph has one node type. A row with no label is skipped. Raises
    InputError, which names the line, for an unknown type or id and for a node with two different labels.
    """
    table = _labelled_rows(_table(source, [ID, LABEL] if len(data.nodes) == 1 else [TYPE, ID, LABEL]))
    return {name: _node_labels(name, data.nodes[name], rows) for name, rows in _by_type(data, table)}


def _table(source: Any, columns: list[str]) -> Table:
    if isinstance(source, str | os.PathLike):
        return read_table(source, columns, likely_columns=[TYPE])
    if not is_frame(source):
        raise InputError(f"labels must be a file or a DataFrame with type, id and label; got {type(source).__name__}.")
    return frame_table(source, "The labels", columns)


def _labelled_rows(table: Table) -> Table:
    text, has_label = table.text(LABEL), as_mask(present_text(table, LABEL, Spelling()).is_valid())
    if not has_label.any():
        raise InputError(f"{table.label}: the column {LABEL!r} is empty. Give at least some nodes a label.")
    if (is_marked := ~has_label & ~is_blank(text)).any():
        message = (
            f"{table.label}: read {listed(text.filter(is_marked).unique().to_pylist())} as no label, in "
            f"{counted(is_marked.sum(), 'row')}. If that is a class, give it another name."
        )
        warnings.warn(message, HvgaeWarning, stacklevel=4)
    return table.taking(np.flatnonzero(has_label))


def _by_type(data: Dataset, table: Table) -> Iterator[tuple[str, Table]]:
    """The rows of each node type, in the graph's order of types."""
    names = list(data.nodes)
    if table.find(TYPE) is None:
        yield names[0], table
        return
    spellings, codes = distinct(table.filled(TYPE))
    types = np.array([_type_position(names, spelling) for spelling in spellings.to_pylist()])[codes]
    if np.any(types < 0):
        row = int(types.argmin())
        raise InputError(f"{table.where(row)}: {unknown('node type', spellings[codes[row]].as_py(), names)}")
    for position in np.unique(types):
        yield names[position], table.taking(np.flatnonzero(types == position))


def _type_position(names: list[str], spelling: str) -> int:
    if spelling in names:
        return names.index(spelling)
    alike = [position for position, name in enumerate(names) if column_key(name) == column_key(spelling)]
    return alike[0] if len(alike) == 1 else -1


def _node_labels(node_type: str, nodes: Nodes, table: Table) -> NodeLabels:
    rows, (names, classes) = _node_rows(node_type, nodes, table), _classes(table)
    labelled, first, node = np.unique(rows, return_index=True, return_inverse=True)
    table.refuse(
        classes != classes[first][node],
        lambda row: (
            f"{shown(nodes.ids[rows[row]].as_py())} is labelled {shown(names[classes[row]])} here, and "
            f"{shown(names[classes[first[node[row]]]])} at {table.locate(int(first[node[row]]))}"
        ),
        "Give each node one label.",
    )
    return NodeLabels(labelled, classes[first], names)


def _node_rows(node_type: str, nodes: Nodes, table: Table) -> Ints:
    ids = table.filled(ID)
    rows = rows_as_seen(nodes, ids, nodes.rows(ids))
    if np.any(rows < 0):
        value = ids[int(rows.argmin())].as_py()
        hint = near_miss(nodes, value) or f"Ids look like {listed(nodes.ids[:2].to_pylist())}. Correct it or remove it."
        table.refuse(rows < 0, lambda _: f"there is no {node_type} with the id {shown(value)}", hint)
    return rows


def _classes(table: Table) -> tuple[tuple[str, ...], Ints]:
    """The sorted names of the classes, and each row's position among them."""
    text = table.text(LABEL)
    _, codes = distinct(as_seen(text))
    spellings = pc.utf8_trim_whitespace(text.take(np.unique(codes, return_index=True)[1])).to_pylist()
    first_spelling: dict[str, str] = {}
    usual = [first_spelling.setdefault(spelling.casefold(), spelling) for spelling in spellings]
    table.refuse(
        np.array([one != other for one, other in zip(spellings, usual, strict=True)])[codes],
        lambda row: f"{shown(spellings[codes[row]])} and {shown(usual[codes[row]])} differ only in letter case",
        "Spell them alike if they are one class, or rename one.",
    )
    order = sorted(range(len(spellings)), key=spellings.__getitem__)
    return tuple(spellings[at] for at in order), np.argsort(order)[codes]
