"""The subgraph of a query, and what each of its nodes starts with."""

from typing import NamedTuple

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.multigraph import Adjacency
from dgl_hvgae.kernels.adjacency import count_edges, mark_answers, values_at
from dgl_hvgae.kernels.propagation import SubgraphEdges
from dgl_hvgae.kernels.subgraphs import SLACK, SOURCE_SHARES, choose_nodes, induce_edges, room_for
from dgl_hvgae.models.evidence.rules import MEASURES, Matches

FAN_IN = 16
INPUTS = len(MEASURES) + 8


class Shape(NamedTuple):
    nodes: int
    seeds: int  # of those nodes, the most that rules propose
    layers: int

    def resized(self, nodes: int) -> "Shape":
        return self._replace(nodes=nodes, seeds=self.seeds * nodes // self.nodes)


class Neighbourhoods(NamedTuple):
    """The nodes of Q subgraphs, each with the asking node first."""

    kinds: Ints  # (Q,) the asked kind of edge
    members: Ints  # (Q, M), padded with -1
    ranks: Floats  # (Q, M) personalised PageRank
    matched: Ints  # the two fields of `Matches`
    measures: Floats

    @classmethod
    def around(cls, graph: Adjacency, shape: Shape, nodes: Ints, kinds: Ints, matches: Matches) -> "Neighbourhoods":
        members, ranks = (
            np.full((len(nodes), shape.nodes), -1, np.int32),
            np.zeros((len(nodes), shape.nodes), np.float32),
        )
        with room_for(graph) as room:
            choose_nodes(graph, room, nodes, matches.strongest(shape.seeds), members, ranks)
        width = min(shape.nodes, len(graph.node_edges) - 1)
        return cls(kinds, members[:, :width].copy(), ranks[:, :width].copy(), *matches)

    def take(self, rows: Ints | Mask) -> "Neighbourhoods":
        return Neighbourhoods(*(column[rows] for column in self))


class Subgraphs(NamedTuple):
    graph: Adjacency
    members: Ints  # (Q, M)
    inputs: torch.Tensor  # (Q, M, INPUTS)
    is_excluded: torch.Tensor  # (Q, M): no candidate. The asking node is not marked, as it stands for all outside.
    edges: SubgraphEdges

    @classmethod
    def of(cls, graph: Adjacency, answer_spans: Ints, chosen: Neighbourhoods) -> "Subgraphs":
        kinds, members = chosen.kinds, chosen.members
        is_known = np.zeros(members.shape, bool)
        mark_answers(graph, members[:, 0].astype(np.int64), kinds, members, is_known)
        is_excluded = is_known | (members < answer_spans[kinds, :1]) | (members >= answer_spans[kinds, 1:])
        is_excluded[:, 0] = False
        inputs = torch.from_numpy(_inputs(graph, chosen, is_known))
        return cls(graph, members, inputs, torch.from_numpy(is_excluded), _edges(graph, kinds, members))


def _inputs(graph: Adjacency, chosen: Neighbourhoods, is_known: Mask) -> Floats:
    """Each is scaled to about 1."""
    kinds, members = chosen.kinds, chosen.members
    row = np.repeat(np.arange(len(members)), members.shape[1])
    with room_for(graph) as room:
        measures = values_at(chosen.matched, chosen.measures, row, members.ravel(), room.place)
    as_query, as_answer = np.zeros((2, *members.shape), np.float32)
    count_edges(graph, members, kinds, as_query)
    count_edges(graph, members, graph.inverse[kinds].astype(np.int64), as_answer)
    degrees = np.maximum(graph.node_edges[members + 1] - graph.node_edges[members], 0).astype(np.float32)
    answers = np.log1p(as_query) / 2
    columns = np.log1p(1e4 * chosen.ranks) / 4, np.log1p(degrees) / 2 - 1, np.log1p(as_answer) / 2, as_answer > 0
    inputs = np.empty((*members.shape, INPUTS), np.float32)
    inputs[..., : len(MEASURES)] = 2 * measures.reshape(*members.shape, len(MEASURES))
    for at, column in enumerate((*columns, answers, is_known, answers[:, :1], answers[:, :1] > 0), len(MEASURES)):
        inputs[..., at] = column
    return inputs


def _edges(graph: Adjacency, kinds: Ints, members: Ints) -> SubgraphEdges:
    count, width = members.shape
    counts = np.zeros(members.shape, np.int64)
    senders, relations = np.empty((2, SLACK * FAN_IN * count * (width + SOURCE_SHARES)), np.int32)
    with room_for(graph) as room:
        size = induce_edges(graph, room.place, members, FAN_IN, counts, senders, relations)
    columns = senders[:size].copy(), relations[:size].copy(), torch.from_numpy(np.ones(size, np.float32))
    return SubgraphEdges(np.arange(count + 1) * width, kinds, np.append(0, counts.cumsum()), *columns)
