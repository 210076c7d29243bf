"""The two ways to a query's shortlist. Both rank by the weighted sum of the columns that retrieve."""

from abc import ABC, abstractmethod
from copy import copy
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.kernels.shortlists import Prior, Proposals, Queries, rows_of, shortlist
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.kernels.walks import MEASURES, Moves, add_walks
from dgl_hvgae.models.evidence.blocks.base import NodeEvidence, PairBatch, QueryBatch
from dgl_hvgae.models.evidence.blocks.indexed import IndexedEvidence
from dgl_hvgae.models.evidence.blocks.walks import WalkEvidence
from dgl_hvgae.models.evidence.cold_start import LAST_PLACE
from dgl_hvgae.models.evidence.retrieval import FIRST_DEPTH, pool_size
from dgl_hvgae.scoring.scorer import finite, without

if TYPE_CHECKING:
    from dgl_hvgae.models.evidence.features import PairEvidence

LEAST_LOCAL_BREADTH = 1.6


class Retriever(ABC):
    """For the sources of one relation on one graph, or with `reverse` for its targets."""

    cells: int  # the scores that it holds for each query
    breadth: float = 1  # see `retrieval.stages`
    evidence: "PairEvidence"

    def on(self, evidence: "PairEvidence") -> "Retriever":
        """The same on evidence that differs only in who asks."""
        moved = copy(self)
        moved.evidence = evidence
        return moved

    @abstractmethod
    def rows(self, queries: QueryBatch) -> Floats:
        """(queries, candidates)."""

    @abstractmethod
    def shortlist(
        self, queries: QueryBatch, size: int, exclude: sp.csr_matrix, out: Floats | None = None
    ) -> tuple[Ints, PairBatch]:
        """The best `size` (queries, size), padded with -1, and the same as pairs. `out` gets the `rows`."""

    @abstractmethod
    def ranking(self, queries: QueryBatch, size: int, exclude: sp.csr_matrix) -> Ints:
        """A long shortlist that is not to be reranked. Its ties may fall in any order."""


def retriever_for(evidence: "PairEvidence", weights: Floats, reverse: bool, name: str | None = None) -> Retriever:
    """`weights` has one for every column. With a `name`, what is worked out from them is stored with the graph."""
    if evidence.spec.is_local and isinstance(walks := evidence.parts["walks"], WalkEvidence):
        return LocalRetriever(evidence, walks, weights, reverse, name)
    return ExhaustiveRetriever(evidence, weights, reverse)


class ExhaustiveRetriever(Retriever):
    """Scores every candidate."""

    def __init__(self, evidence: "PairEvidence", weights: Floats, reverse: bool) -> None:
        self.evidence, self.weights = evidence, weights
        self.cells = evidence.graph.data.shape(evidence.relation)[not reverse]

    def rows(self, queries: QueryBatch) -> Floats:
        return self.evidence.retrieve(queries, self.weights)

    def shortlist(
        self, queries: QueryBatch, size: int, exclude: sp.csr_matrix, out: Floats | None = None
    ) -> tuple[Ints, PairBatch]:
        rows = self.rows(queries)
        finite(self.evidence.relation, rows.max(initial=0))
        best = best_in_rows(without(rows, exclude), size)[0]
        if out is not None:
            out[:] = rows
        return best, _pairs(queries, best)

    def ranking(self, queries: QueryBatch, size: int, exclude: sp.csr_matrix) -> Ints:
        """For so long a list, a partition beats a heap."""
        scores = without(self.rows(queries), exclude)
        kept = min(size, scores.shape[1])
        best = np.argpartition(scores, -kept, axis=1)[:, -kept:]
        values = np.take_along_axis(scores, best, 1)
        best[values == -np.inf] = -1
        ordered = np.take_along_axis(best, np.argsort(-values, axis=1), 1)
        return np.pad(ordered, ((0, 0), (0, size - kept)), constant_values=-1)


class LocalRetriever(Retriever):
    """Visits only the candidates that the walks reach or a block proposes, and those with the best prior.

    The prior is the sum of the columns that depend on the candidate alone. The pool has room for the proposals too.
    """

    cells = 0

    def __init__(
        self, evidence: "PairEvidence", walks: WalkEvidence, weights: Floats, reverse: bool, name: str | None
    ) -> None:
        self.evidence, self.walks, self.reverse = evidence, walks, reverse
        self.weights = dict(evidence.retrieving(weights))
        self.walk_weights = self.weights.pop(walks).reshape(-1, MEASURES)
        proposed = sum(part.proposed for part in self.weights if isinstance(part, IndexedEvidence))
        self.breadth = max(LEAST_LOCAL_BREADTH, 1 + proposed / pool_size(FIRST_DEPTH))
        finite(evidence.relation, weights)
        if name is None:
            self.prior = Prior(**self._prior())
        else:
            self.prior = Prior(**evidence.graph.stored(evidence.relation, name, self._prior))

    def on(self, evidence: "PairEvidence") -> Retriever:
        moved, parts = copy(self), dict(zip(self.evidence.parts.values(), evidence.parts.values(), strict=True))
        walks = parts[self.walks]
        assert isinstance(walks, WalkEvidence)
        moved.evidence, moved.walks = evidence, walks
        moved.weights = {parts[part]: weights for part, weights in self.weights.items()}
        return moved

    def rows(self, queries: QueryBatch) -> Floats:
        is_cold, (candidates, gains) = self._is_cold(queries), self._proposals(queries)
        rows = self.prior.scores[is_cold.astype(int)]
        add_walks(*self.walks.starting(queries), queries.known, self.walk_weights, rows)
        row, place = np.nonzero((candidates >= 0) & ~is_cold[:, None])
        np.add.at(rows, (row, candidates[row, place]), gains[row, place])
        return rows

    def shortlist(
        self, queries: QueryBatch, size: int, exclude: sp.csr_matrix, out: Floats | None = None
    ) -> tuple[Ints, PairBatch]:
        best, walked = shortlist(*self._arguments(queries, exclude), size, measured=True)
        if out is not None:
            out[:] = without(self.rows(queries), exclude)
        pairs = _pairs(queries, best)
        if len(pairs.row) < best.size:
            walked = walked._replace(values=walked.values[best.ravel() >= 0], pulled=walked.pulled[best.ravel() >= 0])
        self.walks.remember(pairs, walked)
        return best, pairs

    def ranking(self, queries: QueryBatch, size: int, exclude: sp.csr_matrix) -> Ints:
        return shortlist(*self._arguments(queries, exclude), size, measured=False)[0].astype(np.int64)

    def _arguments(
        self, queries: QueryBatch, exclude: sp.csr_matrix
    ) -> tuple[Moves, Queries, Floats, Prior, Proposals]:
        moves, sources = self.walks.starting(queries)
        asking = Queries(sources, self._is_cold(queries), *rows_of(queries.known), *rows_of(exclude))
        return moves, asking, self.walk_weights, self.prior, self._proposals(queries)

    def _is_cold(self, queries: QueryBatch) -> Mask:
        return ~self.evidence.cold_start.is_warm[self.reverse][queries.nodes]

    def _proposals(self, queries: QueryBatch) -> Proposals:
        found = [each for part, weights in self.weights.items() if (each := part.propose(queries, weights))]
        return Proposals.joined(found, len(queries.nodes))

    def _prior(self) -> dict[str, Floats]:
        cold_start, end = self.evidence.cold_start, not self.reverse
        scores = np.stack([np.zeros_like(popularity := cold_start.log_popularity[end]), popularity])
        for part, weights in self.weights.items():
            if isinstance(part, NodeEvidence):
                scores[0] += part.candidate_scores(weights, self.reverse).numpy()
        scores[0, ~cold_start.is_warm[end]] = LAST_PLACE
        return Prior(scores, np.argsort(-scores, axis=1, kind="stable").astype(np.int32))._asdict()


def _pairs(queries: QueryBatch, best: Ints) -> PairBatch:
    row, place = np.nonzero(best >= 0)
    return PairBatch(queries, row, best[row, place])
