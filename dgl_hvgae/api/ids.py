"""Between the user's ids and node rows."""

import os
from collections.abc import Iterable, Mapping, Sized
from typing import TYPE_CHECKING, Any, SupportsFloat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.id_index import id_index
from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.graph.lookalikes import near_miss, only_rows, rows_as_seen
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.storage.formulas import escape_formulas

if TYPE_CHECKING:
    from dgl_hvgae.readers.table import Table

Ids = str | SupportsFloat | Iterable[Any]
ENDS = ("source", "target")
MOST_NAMES_SHOWN = 5
NEW_NODES = "A node that is new since training needs `update`, `like` or --data."


def node_rows(data: Dataset, node_type: str, ids: Ids) -> Ints:
    """The row of each id. `ids` is anything that `as_ids` takes."""
    only = ids[0] if isinstance(ids, list | tuple) and len(ids) == 1 else ids
    if type(only) in (str, int) and (row := id_index(data.nodes[node_type]).quick_row(str(only))) is not None:
        return np.array([row], np.int32)
    wanted = as_ids(ids)
    if wanted.null_count:
        raise InputError(f"{wanted.null_count:,} of the {node_type} ids are missing (None or NaN). Leave them out.")
    nodes = data.nodes[node_type]
    if (rows := nodes.rows(wanted)).min(initial=0) < 0 and (rows := rows_as_seen(nodes, wanted, rows)).min() < 0:
        value = wanted[int(rows.argmin())].as_py()
        raise InputError(f"There is no {node_type} with the id {value!r}. {remedy(data, node_type, value)}")
    return rows


def rows_by_type(data: Dataset, node: Any) -> dict[str, int]:
    """The row of one id in each node type that has it."""
    wanted = as_ids([node])
    if wanted.null_count:
        raise InputError("The node's id is missing (None or NaN).")
    rows = {name: rows_as_seen(nodes, wanted, nodes.rows(wanted)).item() for name, nodes in data.nodes.items()}
    if max(rows.values()) < 0:
        value = wanted[0].as_py()
        hints = (_hint(nodes, value) for nodes in data.nodes.values())
        raise InputError(f"There is no node with the id {value!r}. {next(filter(None, hints), NEW_NODES)}")
    return {name: row for name, row in rows.items() if row >= 0}


def pair_rows(data: Dataset, relation: Relation, pairs: Any) -> tuple[Ints, Ints]:
    """The rows of both ends of each pair, from a file, a DataFrame or (source, target) tuples."""
    table = _pair_table(pairs)
    source, target = (
        _column_rows(data, node_type, table, end, is_text_file(pairs))
        for end, node_type in zip(ENDS, relation.ends(), strict=True)
    )
    return source, target


def id_rows(nodes: Nodes, ids: pa.Array | pa.ChunkedArray, may_be_escaped: bool) -> Ints:
    """The row of each id, or -1. In a text file, an id may have the apostrophe that we put before a formula."""
    rows = nodes.rows(ids)
    if may_be_escaped and (rows < 0).any():
        rows = np.where(rows < 0, only_rows(escape_formulas, nodes, ids), rows)
    return rows_as_seen(nodes, ids, rows)


def is_text_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and not str(source).lower().endswith((".parquet", ".xlsx"))


def _pair_table(pairs: Any) -> "Table":
    from dgl_hvgae.readers.tables import frame_table, read_table

    if isinstance(pairs, str | os.PathLike):
        return read_table(pairs, ENDS)
    if not hasattr(pairs, "columns"):
        pairs = pa.table([as_ids(column) for column in pair_columns(pairs)], names=ENDS)
    return frame_table(pairs, "The pairs", ENDS)


def pair_columns(pairs: Any) -> list[Any]:
    """The sources and the targets of a mapping of columns, an (N, 2) array or tensor, or an iterable of pairs."""
    if isinstance(pairs, Mapping) and set(pairs) == set(ENDS):
        return [pairs[end] for end in ENDS]
    if tuple(getattr(pairs, "shape", ()))[1:] == (len(ENDS),):
        return [pairs[:, at] for at in range(len(ENDS))]
    rows: list[Any] = list(pairs)
    if any(isinstance(row, str) or not isinstance(row, Sized) or len(row) != len(ENDS) for row in rows):
        raise InputError("Each pair must be a (source, target) tuple of ids, or a row of an array with two columns.")
    return [[row[at] for row in rows] for at in range(len(ENDS))]


def _column_rows(data: Dataset, node_type: str, table: "Table", end: str, may_be_escaped: bool) -> Ints:
    nodes, ids = data.nodes[node_type], table.filled(end)
    if may_be_escaped and (escaped := escape_formulas(nodes.ids)) is not nodes.ids:
        table.refuse(
            (only_rows(escape_formulas, nodes, ids) < 0) & (Nodes(escaped).rows(ids) >= 0),
            lambda row: f"{ids[row].as_py()!r} is an id both with and without its apostrophe",
            "Give the pairs as Parquet or xlsx.",
        )
    rows = id_rows(nodes, ids, may_be_escaped)
    if np.any(rows < 0):
        value = ids[int(rows.argmin())].as_py()
        problem = f"there is no {node_type} with the id {value!r}"
        table.refuse(rows < 0, lambda _: problem, remedy(data, node_type, value))
    return rows


def remedy(data: Dataset, node_type: str, value: str) -> str:
    nodes = data.nodes[node_type]
    if hint := _as_name(nodes, value):
        return hint
    other = next((name for name, others in data.nodes.items() if others.ids.index(value).as_py() >= 0), None)
    if other is not None:
        return f"It is an id of the type {other}, so check which end is which."
    return _hint(nodes, value) or f"Ids look like {nodes.ids[0].as_py()!r}. {NEW_NODES}"


def _hint(nodes: Nodes, value: str) -> str | None:
    return _as_name(nodes, value) or near_miss(nodes, value) or _named_alike(nodes, value)


def _as_name(nodes: Nodes, value: str) -> str | None:
    if nodes.names is not None and (row := nodes.names.index(value).as_py()) >= 0:
        return f"That is a display name; its id is {nodes.ids[row].as_py()!r}."
    return None


def _named_alike(nodes: Nodes, value: str) -> str | None:
    if nodes.names is None or not any(map(str.isalpha, value)):
        return None
    holding = pc.indices_nonzero(pc.match_substring(nodes.names, value, ignore_case=True))
    shortest = pc.sort_indices(pc.utf8_length(nodes.names.take(holding)))  # "Heat (1995)" before "Body Heat (1981)"
    rows = holding.take(shortest[:MOST_NAMES_SHOWN]).to_pylist()
    found = ", ".join(f"{nodes.ids[row].as_py()!r} is {nodes.names[row].as_py()!r}" for row in rows)
    return f"Among the display names, {found}." if rows else None
