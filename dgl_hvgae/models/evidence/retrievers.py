"""The two ways to a query's shortlist. Both rank by the weighted sum of the columns that retrieve."""

from abc import ABC, abstractmethod
from copy import copy
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.shortlists import NO_SCORES, Base, Prior, Proposals
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.models.evidence.blocks.base import NodeEvidence, PairBatch, QueryBatch
from dgl_hvgae.models.evidence.blocks.indexed import IndexedEvidence
from dgl_hvgae.models.evidence.blocks.walks import WalkEvidence
from dgl_hvgae.models.evidence.cold_start import LAST_PLACE
from dgl_hvgae.models.evidence.retrieval import FIRST_DEPTH, pool_size
from dgl_hvgae.scoring.scorer import finite, without

if TYPE_CHECKING:
    from dgl_hvgae.models.evidence.features import PairEvidence

LEAST_LOCAL_BREADTH = 1.6
UNREACHED = LAST_PLACE / 2


class Retriever(ABC):
    """For the sources of one relation on one graph, or with `reverse` for its targets."""

    cells: int  # the scores that it holds for each query
    breadth: float = 1  # see `retrieval.stages`

    def __init__(self, evidence: "PairEvidence", weights: Floats, reverse: bool) -> None:
        """`weights` has one for every column."""
        self.evidence, self.weights, self.reverse = evidence, finite(evidence.relation, weights), reverse
        self.by_block = {name: evidence.spec.retrieving(name, weights) for name in evidence.parts}

    @property
    def walks(self) -> WalkEvidence | None:
        walks = self.evidence.parts.get("walks")
        return walks if isinstance(walks, WalkEvidence) else None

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
    """With a `name`, what is worked out from the weights is stored with the graph."""
    if evidence.spec.is_local:
        return LocalRetriever(evidence, weights, reverse, name)
    return ExhaustiveRetriever(evidence, weights, reverse)


class ExhaustiveRetriever(Retriever):
    """Scores every candidate."""

    def __init__(self, evidence: "PairEvidence", weights: Floats, reverse: bool) -> None:
        super().__init__(evidence, weights, reverse)
        self.cells = evidence.graph.data.shape(evidence.relation)[not reverse]

    def rows(self, queries: QueryBatch) -> Floats:
        return self.evidence.retrieve(queries, self.weights)

    def shortlist(
        self, queries: QueryBatch, size: int, exclude: sp.csr_matrix, out: Floats | None = None
    ) -> tuple[Ints, PairBatch]:
        rows = self.evidence.retrieve(queries, self.weights, but=self.walks)
        finite(self.evidence.relation, rows.max(initial=0))
        if self.walks is None:
            best = best_in_rows(without(rows, exclude), size)[0]
            pairs = PairBatch.of_lists(queries, best)
        else:
            best, pairs = self.walks.shortlist(queries, self.by_block["walks"], Base.of_rows(rows), exclude, size)
        if out is not None:
            out[:] = rows
        return best, pairs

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
    """Visits only the candidates that the walks reach or a block proposes. The pool has room for the proposals too.

    The others come after them, by popularity. The weights are fitted among candidates that were reached, so the columns
    that depend on the candidate alone could otherwise fill the pool with nodes that nothing speaks for.
    """

    cells = 0
    walks: WalkEvidence

    def __init__(self, evidence: "PairEvidence", weights: Floats, reverse: bool, name: str | None) -> None:
        super().__init__(evidence, weights, reverse)
        proposed = sum(part.proposed for part in evidence.parts.values() if isinstance(part, IndexedEvidence))
        self.breadth = max(LEAST_LOCAL_BREADTH, 1 + proposed / pool_size(FIRST_DEPTH))
        arrays = self._prior() if name is None else evidence.graph.stored(evidence.relation, name, self._prior)
        self.prior = Prior(**arrays)

    def rows(self, queries: QueryBatch) -> Floats:
        rows = np.empty(queries.known.shape, np.float32)
        self.shortlist(queries, 1, queries.known, rows)
        return rows

    def shortlist(
        self, queries: QueryBatch, size: int, exclude: sp.csr_matrix, out: Floats | None = None
    ) -> tuple[Ints, PairBatch]:
        base = self._base(queries)
        if out is not None:
            base = base._replace(rows=without(self.prior.fallback.take(base.is_cold, axis=0, out=out), exclude))
        return self.walks.shortlist(queries, self.by_block["walks"], base, exclude, size)

    def ranking(self, queries: QueryBatch, size: int, exclude: sp.csr_matrix) -> Ints:
        return self.walks.ranking(queries, self.by_block["walks"], self._base(queries), exclude, size).astype(np.int64)

    def _base(self, queries: QueryBatch) -> Base:
        parts, is_warm = self.evidence.parts, self.evidence.cold_start.is_warm[self.reverse]
        found = (parts[name].propose(queries, weights) for name, weights in self.by_block.items() if len(weights))
        proposals = Proposals.joined([each for each in found if each], len(queries.nodes))
        return Base(NO_SCORES, self.prior, proposals, ~is_warm[queries.nodes])

    def _prior(self) -> dict[str, Floats]:
        cold_start, end = self.evidence.cold_start, not self.reverse
        popularity = cold_start.log_popularity[end]
        scores = np.where(cold_start.is_warm[end], np.float32(0), np.float32(LAST_PLACE))
        for name, part in self.evidence.parts.items():
            if isinstance(part, NodeEvidence) and len(self.by_block[name]):
                scores += part.candidate_scores(self.by_block[name], self.reverse).numpy()
        fallback = np.stack([np.where(cold_start.is_warm[end], UNREACHED + popularity, LAST_PLACE), popularity])
        return Prior(scores, fallback, np.argsort(-fallback, axis=1, kind="stable").astype(np.int32))._asdict()
