"""Scores of the default model: a linear retriever proposes a shortlist, and the reranker scores it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Index, Ints, key_pairs, pair_keys
from dgl_hvgae.graph.paths import bundles, unnamed
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.evidence.attribution import attribute
from dgl_hvgae.models.evidence.blocks.base import Block, PairBatch
from dgl_hvgae.models.evidence.features import PairEvidence
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.reranker import Reranker
from dgl_hvgae.models.evidence.retrieval import FIRST_DEPTH, pool_size, staged_order
from dgl_hvgae.models.evidence.retrievers import Retriever, retriever_for
from dgl_hvgae.scoring.scorer import Attribution, ScoredPath, Scorer, blocks, finite

PAIRS_AT_ONCE, QUERIES_AT_ONCE = 1 << 16, 1 << 13
CELLS_PER_PAIR = 128  # a pair's features take about as much memory as this many scores
RELATIONS_KEPT = 4  # each holds its linear models


@dataclass(frozen=True, eq=False)
class EvidenceScorer(Scorer):
    graph: EvidenceGraph
    blocks: Mapping[str, Block]
    rerankers: Mapping[Relation, Reranker]
    drawn: Mapping[str, Block] | None = None  # draws from the blocks' posteriors, in their place
    member: int | None = None  # one of the decoder's members, in place of their mean
    _evidence: dict[Relation, PairEvidence] = field(default_factory=dict)
    _retrievers: dict[tuple[Relation, bool], Retriever] = field(default_factory=dict)

    def evidence(self, relation: Relation) -> PairEvidence:
        evidence = self._evidence.get(relation)
        if evidence is None:
            for oldest in list(self._evidence)[: 1 - RELATIONS_KEPT]:
                self._evidence.pop(oldest, None)
                self._retrievers.pop((oldest, False), None)
                self._retrievers.pop((oldest, True), None)
            evidence = PairEvidence(self.graph, relation, self.rerankers[relation].spec, self.blocks)
            self._evidence[relation] = evidence
        return evidence.with_blocks(self.drawn) if self.drawn else evidence

    def index(self) -> Index:
        for relation in self.graph.indexed:
            evidence, node = self.evidence(relation), np.zeros(1, np.int64)
            self.top_k(relation, node, 1, evidence.queries(node).known)
            self._retriever(evidence, self.graph.data.links[relation].directed)
        return dict(self.graph.index)

    def for_visitor(self, visitor: Visitor) -> Scorer | None:
        relation = visitor.relation
        if self.scores_from_query(relation) or unnamed(relation) in bundles(self.graph.data.links):
            return None
        known = self.evidence(relation)
        if (evidence := known.for_visitor(visitor)) is None:
            return None
        retriever = self._retriever(known, False).on(evidence)
        return replace(self, _evidence={relation: evidence}, _retrievers={(relation, False): retriever})

    def scores_from_query(self, relation: Relation) -> bool:
        return self.rerankers[relation].from_query

    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        """Outside a knowledge graph, an undirected pair gets the mean of its two directions."""
        if self.scores_from_query(relation) or not self.evidence(relation).is_two_way:
            return self._scores(relation, source, target, False)
        return (
            self._scores(relation, np.append(source, target), np.append(target, source), False).reshape(2, -1).mean(0)
        )

    def pairs_from_target(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        if self.scores_from_query(relation):
            return self._scores(relation, target, source, True)
        return self.pairs(relation, source, target)

    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        rows = np.empty(exclude.shape, np.float32)
        best, scores = self._shortlists(relation, nodes, FIRST_DEPTH, exclude, reverse, rows)
        found = best >= 0
        retrieved = np.take_along_axis(rows, best, 1)
        lowest, cut = (np.where(found, values, 1e9).min(axis=1, keepdims=True) for values in (scores, retrieved))
        rows += lowest - cut - 1e-3
        rows[np.nonzero(found)[0], best[found]] = scores[found]
        return rows

    def top_k(
        self, relation: Relation, nodes: Ints, k: int, exclude: sp.csr_matrix, reverse: bool = False
    ) -> tuple[Ints, Floats]:
        breadth = self._retriever(self.evidence(relation), reverse).breadth
        return staged_order(*self._shortlists(relation, nodes, k, exclude, reverse), k, breadth)

    def attribution(self, relation: Relation, source: Ints, target: Ints) -> Attribution:
        return attribute(self.evidence(relation), self.rerankers[relation], source, target)

    def paths(
        self, relation: Relation, source: Ints, target: Ints, count: int, allowed: Collection[Relation] | None
    ) -> list[list[ScoredPath]] | None:
        parts = self.evidence(relation).parts.values()
        return next(filter(None, (part.scored_paths(source, target, count, allowed) for part in parts)), None)

    def _scores(self, relation: Relation, nodes: Ints, candidates: Ints, reverse: bool) -> Floats:
        keys, inverse = np.unique(pair_keys(nodes, candidates), return_inverse=True)
        nodes, candidates = key_pairs(keys)
        scores, evidence = np.empty(len(keys), np.float32), self.evidence(relation)
        for chunk in _chunks(nodes):
            scores[chunk] = self._rerank(evidence, evidence.pairs(nodes[chunk], candidates[chunk], reverse))
        return scores[inverse]

    def _shortlists(
        self,
        relation: Relation,
        nodes: Ints,
        k: int,
        exclude: sp.csr_matrix,
        reverse: bool,
        out: Floats | None = None,
    ) -> tuple[Ints, Floats]:
        """The retriever's pool for a list of `k`, in its order, and their `pairs` scores. `out` gets all its scores."""
        evidence = self.evidence(relation)
        retriever = self._retriever(evidence, reverse)
        size = min(pool_size(k, retriever.breadth), exclude.shape[1])
        is_direct = self.scores_from_query(relation) or not (evidence.is_two_way or reverse)
        best, scores = np.empty((len(nodes), size), np.int32), np.full((len(nodes), size), -np.inf, np.float32)
        for block in blocks(len(nodes), max(retriever.cells, CELLS_PER_PAIR * size)):
            queries = evidence.queries(nodes[block], reverse)
            barred = exclude if len(queries.nodes) == len(nodes) else exclude[block]
            best[block], pairs = retriever.shortlist(queries, size, barred, None if out is None else out[block])
            if is_direct:
                scores[block][best[block] >= 0] = self._rerank(evidence, pairs)
        if not is_direct:  # reranking walks from the shortlisted nodes, which the blocks share
            row, place = np.nonzero(best >= 0)
            ends = nodes[row], best[row, place]
            scores[row, place] = self.pairs(relation, ends[reverse], ends[not reverse])
        return best, scores

    def _retriever(self, evidence: PairEvidence, reverse: bool) -> Retriever:
        kept, key = {} if self.drawn else self._retrievers, (evidence.relation, reverse)
        if (retriever := kept.get(key)) is None:
            weights = self.rerankers[evidence.relation].retrieval_weights()
            retriever = kept[key] = retriever_for(evidence, weights, reverse, "reverse priors" if reverse else "priors")
        return retriever

    def _rerank(self, evidence: PairEvidence, pairs: PairBatch) -> Floats:
        scores = self.rerankers[evidence.relation].forward(evidence.features(pairs), self.member).numpy()
        source, cold_start = pairs.source, evidence.cold_start
        is_cold = cold_start.applies(source, pairs.target)
        if is_cold.any():
            scores[is_cold] = cold_start.pairs(source[is_cold], pairs.target[is_cold])
        return finite(evidence.relation, scores)


def _chunks(source: Ints) -> Iterator[slice]:
    """Spans of about `PAIRS_AT_ONCE` sorted pairs, cut between sources where there is such a place nearby."""
    first = 0
    while first < len(source):
        last = int(np.searchsorted(source, source[min(first + PAIRS_AT_ONCE, len(source)) - 1], side="right"))
        last = min(last, first + 2 * PAIRS_AT_ONCE)
        last = first + int(np.searchsorted(np.cumsum(np.diff(source[first:last], prepend=-1) > 0), QUERIES_AT_ONCE + 1))
        yield slice(first, last)
        first = last
