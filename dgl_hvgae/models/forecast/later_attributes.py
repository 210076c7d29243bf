"""Attributes that can only be known later, and a graph without them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes


@dataclass(frozen=True)
class LaterAttribute:
    """A `column` of a node table that follows a `summary` of all rows of `relation`, the later ones included."""

    node_type: str
    column: str
    feature: int  # the column of `Nodes.features` that showed it
    relation: str
    summary: str

    @property
    def key(self) -> tuple[str, str]:
        return self.node_type, self.column

    @property
    def message(self) -> str:
        return (
            f"The attribute {self.column!r} of '{self.node_type}' follows its {self.summary} in '{self.relation}', "
            "rows after the cut-off included. If it can only be known later, the figures are too high: leave it out."
        )

    @property
    def note(self) -> str:
        return (
            f"Left out the attribute {self.column!r} of '{self.node_type}': it follows its {self.summary} in "
            f"'{self.relation}', so it would tell earlier windows of their future."
        )


def without_attributes(data: Dataset, attributes: Sequence[LaterAttribute]) -> Dataset:
    """`data` as if its node tables had never had these columns."""
    nodes = dict(data.nodes)
    for node_type in {each.node_type for each in attributes}:
        nodes[node_type] = _without(nodes[node_type], [each for each in attributes if each.node_type == node_type])
    return replace(data, nodes=nodes) if attributes else data


def table_columns(nodes: Nodes) -> Iterator[tuple[int, Mapping[str, Any]]]:
    """Each encoded column of the node table, after the position of its first feature."""
    start = 0
    for column in (nodes.encoding or {}).get("columns", ()):
        yield start, column
        start += column["width"]


def _without(nodes: Nodes, attributes: Sequence[LaterAttribute]) -> Nodes:
    assert nodes.features is not None
    names, is_kept = {each.column for each in attributes}, np.ones(nodes.features.shape[1], bool)
    is_kept[[each.feature for each in attributes]] = False
    for start, column in table_columns(nodes):
        is_kept[start : start + column["width"]] = column["column"] not in names
    if not is_kept.any():
        return replace(nodes, features=None, encoding=None)
    kept, encoding = np.flatnonzero(is_kept), dict(nodes.encoding or {})
    if "columns" in encoding:
        encoding["columns"] = [column for column in encoding["columns"] if column["column"] not in names]
    if "feature_names" in encoding:
        encoding["feature_names"] = [encoding["feature_names"][at] for at in kept]
    return replace(nodes, features=nodes.features[:, kept], encoding=encoding or None)
