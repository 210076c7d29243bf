"""All node types and relations as one graph, with every link listed from both of its ends."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Arrays, Ints, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation


class Adjacency(NamedTuple):
    """E edges, sorted by node, kind and neighbour. A group is a node's edges of one kind, and may be empty."""

    group_starts: Ints  # (N + 1,) int64: each node's first group
    group_kinds: Ints  # (G,) int32
    group_edges: Ints  # (G + 1,) int64: each group's first edge
    node_edges: Ints  # (N + 1,) int64: each node's first edge
    neighbours: Ints  # (E,) int32
    kinds: Ints  # (E,) int32
    twins: Ints  # (E,) int32: the neighbour's group that holds the edge back
    inverse: Ints  # (K,) int32: the kind of the edge back

    def keeping(self, kept: Mask) -> "Adjacency":
        """`kept` (E,) must agree on the two edges of a link."""
        position = np.append(0, np.cumsum(kept))
        columns = {name: getattr(self, name)[kept] for name in ("neighbours", "kinds", "twins")}
        return self._replace(group_edges=position[self.group_edges], node_edges=position[self.node_edges], **columns)

    def nodes(self) -> Ints:
        """(E,) the node that each edge leaves."""
        return np.repeat(np.arange(len(self.node_edges) - 1, dtype=np.int32), np.diff(self.node_edges))


class Multigraph:
    """Nodes are numbered type after type. The i-th relation has the kinds of edge 2i and, backwards, 2i + 1.

    An undirected relation has only the first kind. `edges` are the `sorted_edges` of `data`.
    """

    def __init__(self, data: Dataset, edges: Arrays | None = None) -> None:
        self.sizes, self.first = {name: len(nodes) for name, nodes in data.nodes.items()}, _first_numbers(data)
        self.size, self.link_count = sum(self.sizes.values()), sum(map(len, data.links.values()))
        self.relations = list(data.links)
        self._position = {relation: at for at, relation in enumerate(self.relations)}
        edges = edges or sorted_edges(data)
        self.adjacency = Adjacency(*(edges[name] for name in Adjacency._fields))
        answers = [self.span(relation.ends()[end]) for relation in self.relations for end in (1, 0)]
        self.answer_spans = np.array([(span.start, span.stop) for span in answers])  # (K, 2): where each kind leads
        self.links = edges["links"]  # (E,) each edge's link, counted relation after relation

    def kind(self, relation: Relation, reverse: bool = False) -> int:
        forward = 2 * self._position[relation]
        return int(self.adjacency.inverse[forward]) if reverse else forward

    def step(self, kind: int, node: int) -> tuple[Relation, bool, int]:
        """An edge of `kind` that reaches `node`, as its relation, whether it goes backwards, and the node's row."""
        relation, reverse = self.relations[kind // 2], bool(kind % 2)
        return relation, reverse, node - self.first[relation.ends(reverse)[1]]

    def span(self, node_type: str) -> slice:
        return slice(self.first[node_type], self.first[node_type] + self.sizes[node_type])


def sorted_edges(data: Dataset) -> Arrays:
    """The fields of `Adjacency`, and `links`."""
    first, size = _first_numbers(data), sum(map(len, data.nodes.values()))
    is_directed = np.repeat([links.directed for links in data.links.values()], 2)
    inverse = (np.arange(len(is_directed)) ^ is_directed).astype(np.int32)
    source, target = (
        np.concatenate([links.ends()[end] + first[each.ends()[end]] for each, links in data.links.items()])
        for end in (0, 1)
    )
    kind = 2 * np.repeat(np.arange(len(data.links)), [len(links) for links in data.links.values()])
    nodes, neighbours, kinds = np.append(source, target), np.append(target, source), np.append(kind, inverse[kind])
    groups, group = np.unique(nodes.astype(np.int64) * len(inverse) + kinds, return_inverse=True)
    order = np.argsort(group * size + neighbours)
    group_starts = np.searchsorted(groups, np.arange(size + 1) * len(inverse))
    group_edges = np.searchsorted(group[order], np.arange(len(groups) + 1))
    neighbours, kinds, twins = (
        column[order].astype(np.int32) for column in (neighbours, kinds, np.roll(group, len(kind)))
    )
    group_kinds = (groups % len(inverse)).astype(np.int32)
    adjacency = Adjacency(
        group_starts, group_kinds, group_edges, group_edges[group_starts], neighbours, kinds, twins, inverse
    )
    return {**adjacency._asdict(), "links": (order % max(len(kind), 1)).astype(np.int32)}


def _first_numbers(data: Dataset) -> dict[str, int]:
    return dict(zip(data.nodes, accumulate(map(len, data.nodes.values()), initial=0), strict=False))
