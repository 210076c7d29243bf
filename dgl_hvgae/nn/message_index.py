"""A graph's edges, grouped by destination across all relations, as the layers read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.nn.csr import CSRIndex
from dgl_hvgae.nn.features import Rows, take_rows

EdgeType = tuple[str, str, str]
EdgeWeights = Mapping[EdgeType, torch.Tensor] | None  # (E,) above 0; an edge type that is left out has the weight 1
DEGREES = "hvgae_degrees"  # node data: in-degrees in the whole graph, a column for each incoming edge type
MEMBER = "hvgae_member"  # edge data: which of the relations that an edge type bundles
WEIGHT = "weight"  # edge data: a factor on the edge's message
CACHED_INDEX = "_hvgae_message_index"


class Senders(NamedTuple):
    """The distinct messages of one edge type: one for each relation in it and each source node that uses that."""

    size: int
    nodes: Ints | None  # (size,); None means every source node, in order
    members: Ints | None  # (size,); None unless the edge type is a bundle
    of_edge: Ints  # (E,) the message that each edge carries

    def rows_of(self, features: Rows) -> Rows:
        return features if self.nodes is None else take_rows(features, self.nodes)


@dataclass(eq=False)
class EdgeIndex:
    """The edges of one edge type, in the order of their ids."""

    source: Ints  # (E,)
    target: Ints  # (E,)
    members: Ints | None  # (E,); None unless the edge type is a bundle
    num_sources: int
    num_targets: int

    @classmethod
    def of(cls, graph: Any, edge_type: EdgeType, num_sources: int, num_targets: int) -> "EdgeIndex":
        source, target = (end.cpu().numpy() for end in graph.edges(etype=edge_type))
        members = graph.edges[edge_type].data.get(MEMBER)
        return cls(source, target, None if members is None else members.cpu().numpy(), num_sources, num_targets)

    @cached_property
    def senders(self) -> Senders:
        source, count = self.source, self.num_sources
        if self.members is not None:
            keys, of_edge = np.unique(self.members.astype(np.int64) * count + source, return_inverse=True)
            return Senders(len(keys), keys % max(count, 1), keys // max(count, 1), of_edge)
        sends = np.zeros(count, bool)
        sends[source] = True
        nodes = np.flatnonzero(sends)
        if 2 * len(nodes) >= count:  # picking the rows out would cost more than transforming the idle ones
            return Senders(count, None, None, source)
        return Senders(len(nodes), nodes, None, (np.cumsum(sends) - 1)[source])

    @cached_property
    def by_target(self) -> tuple[CSRIndex, Ints, Ints]:
        """A row for each destination, then each entry's edge id and relation."""
        return self._grouped(self.target, self.source, (self.num_targets, self.num_sources))

    @cached_property
    def by_source(self) -> tuple[CSRIndex, Ints, Ints]:
        """A row for each source, then each entry's edge id and relation."""
        return self._grouped(self.source, self.target, (self.num_sources, self.num_targets))

    def _grouped(self, rows: Ints, columns: Ints, shape: tuple[int, int]) -> tuple[CSRIndex, Ints, Ints]:
        csr, edge_ids = CSRIndex.of_entries(rows, columns, shape)
        members = np.zeros(len(rows), np.int32) if self.members is None else self.members[edge_ids].astype(np.int32)
        return csr, edge_ids, members


@dataclass(eq=False)
class IncomingEdges:
    """All edges that reach one node type. Values for them are listed as the self loops, then each edge type in turn."""

    size: int
    edges: dict[EdgeType, EdgeIndex]
    whole_degrees: Floats | None  # (size, edge types), where the edges may be only a sample

    @cached_property
    def targets(self) -> Ints:
        return np.concatenate([np.arange(self.size), *(edges.target for edges in self.edges.values())])

    @cached_property
    def by_target(self) -> tuple[CSRIndex, Ints]:
        """A row for each node and a column for each distinct message, and where each entry stands in the list."""
        starts = np.cumsum([self.size, *(edges.senders.size for edges in self.edges.values())])
        messages = [edges.senders.of_edge + start for edges, start in zip(self.edges.values(), starts, strict=False)]
        columns = np.concatenate([np.arange(self.size), *messages])
        return CSRIndex.of_entries(self.targets, columns, (self.size, int(starts[-1])))

    @cached_property
    def degrees(self) -> Floats:
        """(size, edge types): the in-degrees of the edges at hand."""
        counts = [np.bincount(edges.target, minlength=self.size) for edges in self.edges.values()]
        return np.array(counts, np.float32).reshape(len(counts), self.size).T

    @cached_property
    def represented(self) -> torch.Tensor | None:
        """How many edges of the whole graph each sampled edge stands for."""
        if self.whole_degrees is None:
            return None
        ratios = self.whole_degrees / np.maximum(self.degrees, 1)
        by_edge_type = [ratios[edges.target, column] for column, edges in enumerate(self.edges.values())]
        return torch.from_numpy(np.concatenate([np.ones(self.size, np.float32), *by_edge_type]))

    def weighted(self, values: torch.Tensor | None, edge_weight: EdgeWeights, like: torch.Tensor) -> Any:
        """`values` times the caller's edge weights, on the device of `like`. It is None if both are."""
        values = None if values is None else values.to(like)
        if not (edge_weight and any(kind in edge_weight for kind in self.edges)):
            return values
        parts = [like.new_ones(self.size)]
        for kind, edges in self.edges.items():
            parts.append(edge_weight[kind].to(like) if kind in edge_weight else like.new_ones(len(edges.source)))
            if parts[-1].shape != edges.source.shape:
                shape = tuple(parts[-1].shape)
                raise InputError(f"The edge weights of {kind} must have the shape {edges.source.shape}; got {shape}.")
        return torch.cat(parts) if values is None else torch.cat(parts) * values

    def split(self, values: torch.Tensor) -> tuple[torch.Tensor, dict[EdgeType, torch.Tensor]]:
        """The self loops' values, and each edge type's."""
        loops, *parts = values.split([self.size, *(len(edges.source) for edges in self.edges.values())])
        return loops, dict(zip(self.edges, parts, strict=True))


class MessageIndex:
    """The `IncomingEdges` of every node type of a graph or a block. Its parts are built when they are first read."""

    def __init__(self, graph: Any) -> None:
        self.structure = graph._graph
        self.is_block = graph.is_block
        # DGL gives a one-way bipartite graph source and destination types, but each of its nodes has a self loop.
        source_types, target_types = (graph.srctypes, graph.dsttypes) if self.is_block else (graph.ntypes,) * 2
        count_sources, count_targets = (
            (graph.num_src_nodes, graph.num_dst_nodes) if self.is_block else (graph.num_nodes,) * 2
        )
        self.sources = {name: count_sources(name) for name in source_types}
        targets = {name: count_targets(name) for name in target_types}
        self.whole_degrees = {
            name: graph.srcnodes[name].data[DEGREES].cpu().numpy()
            for name in source_types
            if self.is_block and DEGREES in graph.srcnodes[name].data
        }
        self.edges = {
            kind: EdgeIndex.of(graph, kind, self.sources[kind[0]], targets[kind[2]]) for kind in graph.canonical_etypes
        }
        self.incoming = {name: self._incoming(name, size) for name, size in targets.items()}
        self.copies: dict[torch.device, Any] = {}  # of the graph, on other devices

    @classmethod
    def of(cls, graph: Any) -> "MessageIndex":
        """The graph's index. The graph keeps it, as it keeps its own sparse formats, until its edges change."""
        index = getattr(graph, CACHED_INDEX, None)
        if index is None or index.structure is not graph._graph:  # adding or removing edges replaces `_graph`
            index = cls(graph)
            setattr(graph, CACHED_INDEX, index)
        return index

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a pickled graph travels without it

    def _incoming(self, node_type: str, size: int) -> IncomingEdges:
        whole = self.whole_degrees.get(node_type)
        edges = {kind: index for kind, index in self.edges.items() if kind[2] == node_type}
        return IncomingEdges(size, edges, None if whole is None else whole[:size])

    @cached_property
    def normalised(self) -> dict[str, torch.Tensor]:
        """Â_ij = 1 / √(d_i d_j) for the edges into each type, where d counts every relation and the self loop."""
        if self.is_block and len(self.whole_degrees) < len(self.sources):
            raise InputError("A block does not know its sources' degrees. Call record_degrees(graph) before sampling.")
        degrees = self.whole_degrees or {name: incoming.degrees for name, incoming in self.incoming.items()}
        scale = {name: (1 + counts.sum(1)) ** -0.5 for name, counts in degrees.items()}
        normalised = {}
        for name, incoming in self.incoming.items():
            senders = [scale[kind[0]][edges.source] for kind, edges in incoming.edges.items()]
            weights = np.concatenate([scale[name][: incoming.size], *senders]) * scale[name][incoming.targets]
            normalised[name] = torch.from_numpy(weights) * (1 if incoming.represented is None else incoming.represented)
        return normalised


def on_device(graph: Any, device: torch.device) -> Any:
    """`graph.to(device)`, copied once and not for each layer and step. The copy keeps the formats that DGL builds."""
    if graph.device == device:
        return graph
    copies = MessageIndex.of(graph).copies
    if device not in copies:
        copies[device] = graph.to(device)
        delattr(copies[device], CACHED_INDEX)  # a cycle would hold the GPU's memory until Python collects it
    return copies[device]


def record_degrees(graph: Any) -> None:
    """Store the degrees in the node data, so that blocks sampled from `graph` are weighted as it is."""
    for name in graph.ntypes:
        counts = [graph.in_degrees(etype=kind).float() for kind in graph.canonical_etypes if kind[2] == name]
        empty = torch.zeros(graph.num_nodes(name), 0, device=graph.device)
        graph.nodes[name].data[DEGREES] = torch.stack(counts, 1) if counts else empty


def edge_weights(graph: Any) -> dict[EdgeType, torch.Tensor]:
    """`edata[WEIGHT]` of the edge types that have it, as a layer's `edge_weight`."""
    fields = {kind: graph.edges[kind].data for kind in graph.canonical_etypes}
    return {kind: data[WEIGHT] for kind, data in fields.items() if WEIGHT in data}


def relation_counts(edge_types: "Mapping[EdgeType, int] | list[EdgeType]") -> dict[EdgeType, int]:
    return dict(edge_types) if isinstance(edge_types, Mapping) else dict.fromkeys(edge_types, 1)
