"""A node's known links, as the lookup page lists them."""

from typing import Any

import numpy as np

from dgl_hvgae.errors import InputError
from dgl_hvgae.explanation.result import Node
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation, relation_labels
from dgl_hvgae.text import moment_text


def describe(data: Dataset, node_type: str, node: str) -> dict[str, Any]:
    """The node, and its number of links in each relation and direction that its type allows."""
    row = _row(data, node_type, node)
    sides = [
        {"relation": label, "reverse": reverse, "links": len(_positions(data.links[relation], row, reverse))}
        for relation, label in relation_labels(data.links).items()
        for reverse in (False, True)[: 1 + data.links[relation].directed]
        if relation.ends(reverse)[0] == node_type
    ]
    return {**vars(Node.at(data, node_type, row)), "sides": sides}


def links_of(data: Dataset, relation: Relation, reverse: bool, node: str, part: slice) -> list[dict[str, Any]]:
    """The nodes at the other end: the newest first, or else the heaviest."""
    links, (own_type, other_type) = data.links[relation], relation.ends(reverse)
    row, nodes = _row(data, own_type, node), data.nodes[other_type]
    found = _positions(links, row, reverse)
    if (key := links.weight if links.time is None else links.time) is not None:
        found = found[np.argsort(-key[found], kind="stable")]
    found = found[part]
    others = np.where(links.source[found] == row, links.target[found], links.source[found])
    if links.directed:
        others = links.ends()[not reverse][found]
    columns = {"id": nodes.ids.take(others).to_pylist()}
    if nodes.names is not None:
        columns["name"] = nodes.names.take(others).to_pylist()
    if links.weight is not None:
        columns["weight"] = [float(str(weight)) for weight in links.weight[found]]  # float32's shortest spelling
    if links.time is not None:
        columns["time"] = list(map(moment_text, links.time[found]))
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def most_linked(data: Dataset, node_type: str, count: int) -> list[Node]:
    return [Node.at(data, node_type, row) for row in np.argsort(-data.degree(node_type), kind="stable")[:count]]


def _row(data: Dataset, node_type: str, node: str) -> int:
    row = int(data.nodes[node_type].rows([node])[0]) if node_type in data.nodes else -1
    if row < 0:
        raise InputError(f"This run has no {node_type or 'node'} with the id {node!r}. Search for it by name or id.")
    return row


def _positions(links: Links, row: int, reverse: bool) -> Ints:
    if links.directed:
        return np.flatnonzero(links.ends()[reverse] == row)
    return np.flatnonzero((links.source == row) | (links.target == row))
