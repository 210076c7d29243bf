"""Between the user's ids and node rows."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.storage.formulas import escape_formulas

Ids = str | int | Iterable[Any]
ENDS = ("source", "target")


def node_rows(data: Dataset, node_type: str, ids: Ids) -> Ints:
    """The row of each id. Ids are text, so a number stands for the way it is written."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    wanted = [str(each) for each in ([values] if isinstance(values, str | int) else values)]
    rows = data.nodes[node_type].rows(wanted)
    if np.any(rows < 0):
        value = wanted[int(rows.argmin())]
        raise InputError(f"There is no {node_type} with the id {value!r}. {_remedy(data, node_type, value)}")
    return rows


def pair_rows(data: Dataset, relation: Relation, pairs: Any) -> tuple[Ints, Ints]:
    """The rows of both ends of each pair, from a file or a DataFrame with the columns `source` and `target`."""
    from dgl_hvgae.readers import tables

    if isinstance(pairs, str | os.PathLike):
        table = tables.read_table(pairs, ENDS)
    else:
        table = tables.frame_table(_as_frame(pairs), "The pairs", ENDS)

    def rows_of(end: str, node_type: str) -> Ints:
        nodes, ids = data.nodes[node_type], table.filled(end)
        rows = nodes.rows(ids)
        if isinstance(pairs, str | os.PathLike) and (escaped := escape_formulas(nodes.ids)) is not nodes.ids:
            unescaped = Nodes(escaped).rows(ids)
            twins = np.isin(rows, nodes.rows(escaped.filter(pa.compute.not_equal(escaped, nodes.ids)))) & (rows >= 0)
            if str(pairs).lower().endswith((".csv", ".tsv", ".gz")):
                table.refuse(
                    twins,
                    lambda row: f"{ids[row].as_py()!r} is an id both with and without its apostrophe",
                    "Give the pairs as Parquet or xlsx.",
                )
            rows = np.where(rows < 0, unescaped, rows)
        if np.any(rows < 0):
            value = ids[int(rows.argmin())].as_py()
            table.refuse(
                rows < 0, lambda _: f"there is no {node_type} with the id {value!r}", _remedy(data, node_type, value)
            )
        return rows

    return rows_of("source", relation.source_type), rows_of("target", relation.target_type)


def _as_frame(pairs: Any) -> Any:
    import pandas as pd

    return pairs if isinstance(pairs, pd.DataFrame) else pd.DataFrame(list(pairs), columns=list(ENDS), dtype=str)


def _remedy(data: Dataset, node_type: str, value: str) -> str:
    nodes = data.nodes[node_type]
    if nodes.names is not None and (row := nodes.names.index(value).as_py()) >= 0:
        return f"That is a display name; its id is {nodes.ids[row].as_py()!r}."
    other = next((name for name, others in data.nodes.items() if others.ids.index(value).as_py() >= 0), None)
    if other is not None:
        return f"It is an id of the type {other}, so check which end is which."
    return f"Ids look like {nodes.ids[0].as_py()!r}. For nodes that are new since training, use --data."
