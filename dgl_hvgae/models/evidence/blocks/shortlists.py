"""Evidence from blocks that score a few hundred nodes around each query, and know nothing of the others."""

from abc import abstractmethod

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints, slices
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.adjacency import values_at
from dgl_hvgae.kernels.backend import map_threads
from dgl_hvgae.kernels.subgraphs import room_for
from dgl_hvgae.models.evidence.blocks.base import Evidence, PairBatch, QueryBatch
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.rules import Matches, PathRules, match_rules

QUERIES_AT_ONCE = 32


class ShortlistEvidence(Evidence):
    def __init__(self, graph: EvidenceGraph, relation: Relation, rules: PathRules) -> None:
        self.graph, self.relation, self.rules = graph.multigraph, relation, rules

    @abstractmethod
    def shortlists(self, queries: QueryBatch) -> tuple[Ints, Floats]:
        """Nodes of the multigraph (Q, M), padded with -1, and their values in the columns that retrieve (Q, M, V).

        Any other candidate has the values 0.
        """

    def values(self, pairs: PairBatch) -> torch.Tensor:
        """(n, V)."""
        nodes, values = self.shortlists(pairs.queries)
        wanted = pairs.candidate.astype(np.int32) + self._first_candidate(pairs.queries)
        with room_for(self.graph.adjacency) as room:
            return torch.from_numpy(values_at(nodes, values, pairs.row.astype(np.int64), wanted, room.place))

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        nodes, values = self.shortlists(queries)
        candidates = nodes - self._first_candidate(queries)
        row, place = np.nonzero((candidates >= 0) & (candidates < scores.shape[1]))
        scores.numpy()[row, candidates[row, place]] += (values @ weights)[row, place]

    def numbered(self, queries: QueryBatch) -> tuple[Ints, Ints]:
        """The asking nodes and the kinds of edge that they ask for, in the multigraph's numbers."""
        nodes = queries.nodes + self.graph.first[self.relation.ends(queries.reverse)[0]]
        return nodes, np.full(len(nodes), self.graph.kind(self.relation, queries.reverse))

    def matches(self, queries: QueryBatch) -> Matches:
        def match() -> Matches:
            nodes, kinds = self.numbered(queries)
            graph, rules = self.graph.adjacency, self.rules
            parts = map_threads(lambda part: match_rules(graph, rules, nodes[part], kinds[part]), batches(len(nodes)))
            return Matches(*map(np.concatenate, zip(*parts, strict=True)))

        return queries.shared(Matches, match)

    def _first_candidate(self, queries: QueryBatch) -> int:
        return self.graph.first[self.relation.ends(queries.reverse)[1]]


def batches(count: int) -> list[slice]:
    return list(slices(count, QUERIES_AT_ONCE))
