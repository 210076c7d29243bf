"""Between the user's ids and node rows."""

import os
import unicodedata
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.storage.formulas import escape_formulas

if TYPE_CHECKING:
    from dgl_hvgae.readers.table import Table

Ids = str | int | Iterable[Any]
ENDS = ("source", "target")


def node_rows(data: Dataset, node_type: str, ids: Ids) -> Ints:
    """The row of each id. Ids are text, so a number stands for the way it is written."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    wanted = [str(each) for each in ([values] if isinstance(values, str | int) else values)]
    rows = _with_respelled(data.nodes[node_type].rows(wanted), data.nodes[node_type], wanted)
    if np.any(rows < 0):
        value = wanted[int(rows.argmin())]
        raise InputError(f"There is no {node_type} with the id {value!r}. {_remedy(data, node_type, value)}")
    return rows


def pair_rows(data: Dataset, relation: Relation, pairs: Any) -> tuple[Ints, Ints]:
    """The rows of both ends of each pair, from a file, a DataFrame or (source, target) tuples."""
    table = _pair_table(pairs)
    is_text_file = isinstance(pairs, str | os.PathLike) and not str(pairs).lower().endswith((".parquet", ".xlsx"))
    source, target = (
        _column_rows(data, node_type, table, end, is_text_file)
        for end, node_type in zip(ENDS, relation.ends(), strict=True)
    )
    return source, target


def _pair_table(pairs: Any) -> "Table":
    from dgl_hvgae.readers.tables import frame_table, read_table

    if isinstance(pairs, str | os.PathLike):
        return read_table(pairs, ENDS)
    if not hasattr(pairs, "columns"):
        rows = list(pairs)
        if any(isinstance(row, str) or len(row) != len(ENDS) for row in rows):
            raise InputError("Each pair must be a (source, target) tuple of ids.")
        pairs = pa.table({end: pa.array([str(row[at]) for row in rows], pa.string()) for at, end in enumerate(ENDS)})
    return frame_table(pairs, "The pairs", ENDS)


def _column_rows(data: Dataset, node_type: str, table: "Table", end: str, may_be_escaped: bool) -> Ints:
    nodes, ids = data.nodes[node_type], table.filled(end)
    rows = nodes.rows(ids)
    if may_be_escaped and (escaped := escape_formulas(nodes.ids)) is not nodes.ids:
        first, last = Nodes(escaped).rows(ids), len(nodes) - 1 - Nodes(escaped[::-1]).rows(ids)
        table.refuse(
            (first >= 0) & (first != last),
            lambda row: f"{ids[row].as_py()!r} is an id both with and without its apostrophe",
            "Give the pairs as Parquet or xlsx.",
        )
        rows = np.where(rows < 0, first, rows)
    if np.any(rows < 0):
        rows = _with_respelled(rows, nodes, ids.to_pylist())
    if np.any(rows < 0):
        value = ids[int(rows.argmin())].as_py()
        problem = f"there is no {node_type} with the id {value!r}"
        table.refuse(rows < 0, lambda _: problem, _remedy(data, node_type, value))
    return rows


def _with_respelled(rows: Ints, nodes: Nodes, ids: list[str]) -> Ints:
    """`rows`, where an unknown id that looks the same as exactly one known id now stands for it."""
    if np.all(rows >= 0):
        return rows
    known = _rows_by(_as_seen, nodes)
    return np.array([row if row >= 0 else known.get(_as_seen(text), -1) for row, text in zip(rows, ids, strict=True)])


def _rows_by(key: Callable[[str], str], nodes: Nodes) -> dict[str, int]:
    """The row for each key, or -1 where several ids share it."""
    rows: dict[str, int] = {}
    for row, text in enumerate(map(key, nodes.ids.to_pylist())):
        rows[text] = -1 if text in rows else row
    return rows


def _as_seen(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def _loosely(text: str) -> str:
    """Without what a spreadsheet or a typist changes: letter case, leading zeros and a final ".0"."""
    return _as_seen(text).casefold().removesuffix(".0").lstrip("0")


def _remedy(data: Dataset, node_type: str, value: str) -> str:
    nodes = data.nodes[node_type]
    if nodes.names is not None and (row := nodes.names.index(value).as_py()) >= 0:
        return f"That is a display name; its id is {nodes.ids[row].as_py()!r}."
    other = next((name for name, others in data.nodes.items() if others.ids.index(value).as_py() >= 0), None)
    if other is not None:
        return f"It is an id of the type {other}, so check which end is which."
    if (row := _rows_by(_loosely, nodes).get(_loosely(value), -1)) >= 0:
        return f"Did you mean {nodes.ids[row].as_py()!r}? Ids are compared as text."
    return f"Ids look like {nodes.ids[0].as_py()!r}. For nodes that are new since training, use --data."
