"""A graph's edges, gathered by destination across all relations. It is worked out once for each graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.nn.features import Rows, take_rows
from dgl_hvgae.nn.pattern import Pattern

EdgeType = tuple[str, str, str]
DEGREES = "hvgae_degrees"  # node data: in-degrees in the whole graph, a column for each incoming edge type
MEMBER = "hvgae_member"  # edge data: which of the relations that an edge type bundles


class Senders(NamedTuple):
    """The messages of one edge type: one for each relation in it and each source node that uses the relation."""

    size: int
    nodes: Ints | None  # (size,); None means every source node, in order
    members: Ints | None  # (size,); None unless the edge type is a bundle

    def rows_of(self, features: Rows) -> Rows:
        return features if self.nodes is None else take_rows(features, self.nodes)


class Edges(NamedTuple):
    source: Ints
    target: Ints
    message: Ints  # the row of `senders` that each edge carries
    senders: Senders


@dataclass(eq=False)
class Inbox:
    """All that reaches one node type. Its messages are the nodes' own, then those of each edge type in turn."""

    size: int
    edges: dict[EdgeType, Edges]
    whole_degrees: Floats | None  # (size, edge types), where the edges may be only a sample

    def __post_init__(self) -> None:
        own = np.arange(self.size)
        starts = np.cumsum([self.size, *(edges.senders.size for edges in self.edges.values())])
        messages = [edges.message + start for edges, start in zip(self.edges.values(), starts, strict=False)]
        self.pattern, self.order = Pattern.of_entries(
            np.concatenate([own, *(edges.target for edges in self.edges.values())]),
            np.concatenate([own, *messages]),
            (self.size, int(starts[-1])),
        )

    def in_pattern_order(self, own: Floats, by_edge_type: list[Floats]) -> Floats:
        return np.concatenate([own, *by_edge_type])[self.order]

    @cached_property
    def degrees(self) -> Floats:
        """(size, edge types): the in-degrees of the edges at hand."""
        counts = [np.bincount(edges.target, minlength=self.size) for edges in self.edges.values()]
        return np.array(counts, np.float32).reshape(len(counts), self.size).T

    @cached_property
    def represented(self) -> torch.Tensor | None:
        """For each entry, how many edges of the whole graph a sampled edge stands for."""
        if self.whole_degrees is None:
            return None
        ratios = self.whole_degrees / np.maximum(self.degrees, 1)
        by_edge_type = [ratios[edges.target, column] for column, edges in enumerate(self.edges.values())]
        return torch.from_numpy(self.in_pattern_order(np.ones(self.size, np.float32), by_edge_type))


class Wiring:
    def __init__(self, graph: Any) -> None:
        self.structure = graph._graph
        self.is_block = graph.is_block
        # DGL gives a one-way bipartite graph source and destination types, but each of its nodes has a self loop.
        source_types, target_types = (graph.srctypes, graph.dsttypes) if self.is_block else (graph.ntypes,) * 2
        count_sources, count_targets = (
            (graph.num_src_nodes, graph.num_dst_nodes) if self.is_block else (graph.num_nodes,) * 2
        )
        self.sources = {name: count_sources(name) for name in source_types}
        self.whole_degrees = {
            name: graph.srcnodes[name].data[DEGREES].cpu().numpy()
            for name in source_types
            if self.is_block and DEGREES in graph.srcnodes[name].data
        }
        self.edges = {kind: _read_edges(graph, kind, self.sources[kind[0]]) for kind in graph.canonical_etypes}
        self.inboxes = {name: self._inbox(name, count_targets(name)) for name in target_types}

    def _inbox(self, node_type: str, size: int) -> Inbox:
        whole = self.whole_degrees.get(node_type)
        incoming = {kind: edges for kind, edges in self.edges.items() if kind[2] == node_type}
        return Inbox(size, incoming, None if whole is None else whole[:size])

    @cached_property
    def normalised(self) -> dict[str, torch.Tensor]:
        """Â_ij = 1 / √(d_i d_j) for the entries of each inbox; d counts every relation and the self loop."""
        if self.is_block and len(self.whole_degrees) < len(self.sources):
            raise InputError("A block does not know its sources' degrees. Call record_degrees(graph) before sampling.")
        degrees = self.whole_degrees or {name: inbox.degrees for name, inbox in self.inboxes.items()}
        scale = {name: (1 + counts.sum(1)) ** -0.5 for name, counts in degrees.items()}
        normalised = {}
        for name, inbox in self.inboxes.items():
            senders = [scale[kind[0]][edges.source] for kind, edges in inbox.edges.items()]
            weights = inbox.in_pattern_order(scale[name][: inbox.size], senders) * scale[name][inbox.pattern.rows]
            normalised[name] = torch.from_numpy(weights) * (1 if inbox.represented is None else inbox.represented)
        return normalised


_wirings: "WeakKeyDictionary[Any, Wiring]" = WeakKeyDictionary()


def wiring_of(graph: Any) -> Wiring:
    wiring = _wirings.get(graph)
    if wiring is None or wiring.structure is not graph._graph:  # adding or removing edges replaces `_graph`
        wiring = _wirings[graph] = Wiring(graph)
    return wiring


def record_degrees(graph: Any) -> None:
    """Store the degrees in the node data, so that blocks sampled from `graph` are weighted as it is."""
    for name in graph.ntypes:
        counts = [graph.in_degrees(etype=kind).float() for kind in graph.canonical_etypes if kind[2] == name]
        empty = torch.zeros(graph.num_nodes(name), 0, device=graph.device)
        graph.nodes[name].data[DEGREES] = torch.stack(counts, 1) if counts else empty


def relation_counts(edge_types: "Mapping[EdgeType, int] | list[EdgeType]") -> dict[EdgeType, int]:
    return dict(edge_types) if isinstance(edge_types, Mapping) else dict.fromkeys(edge_types, 1)


def _read_edges(graph: Any, kind: EdgeType, sources: int) -> Edges:
    source, target = (end.cpu().numpy() for end in graph.edges(etype=kind))
    members = graph.edges[kind].data.get(MEMBER)
    if members is not None:
        keys, message = np.unique(members.cpu().numpy().astype(np.int64) * sources + source, return_inverse=True)
        return Edges(source, target, message, Senders(len(keys), keys % max(sources, 1), keys // max(sources, 1)))
    sends = np.zeros(sources, bool)
    sends[source] = True
    nodes = np.flatnonzero(sends)
    if 2 * len(nodes) >= sources:  # picking the rows out would cost more than transforming the idle ones
        return Edges(source, target, source, Senders(sources, None, None))
    return Edges(source, target, (np.cumsum(sends) - 1)[source], Senders(len(nodes), nodes, None))
