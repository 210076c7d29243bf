"""Evidence whose vectors propose candidates through an index, under local retrieval."""

from abc import abstractmethod

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.kernels.inverted_file import Found, Lists, heights_of, search
from dgl_hvgae.kernels.shortlists import Proposals, rows_of
from dgl_hvgae.models.evidence.blocks.base import Column, Evidence, PairBatch, QueryBatch, Reason


def proposal_columns(reason: Reason) -> list[Column]:
    """The columns of `IndexedEvidence.proposal_features`."""
    return [Column(name, reason, retrieves=True) for name in ("is proposed", "height among the proposed")]


class IndexedEvidence(Evidence):
    """The retriever knows an inner product only where the index proposed it, so it is trained on just that."""

    proposed: int  # for each query

    @abstractmethod
    def vectors(self, queries: QueryBatch) -> tuple[Lists, Floats]:
        """The index of the candidates, and the queries' vectors."""

    def found(self, queries: QueryBatch) -> Found:
        return queries.shared(
            (self, Found), lambda: search(*self.vectors(queries), *rows_of(queries.known), self.proposed)
        )

    def propose(self, queries: QueryBatch, weights: Floats) -> Proposals | None:
        found = self.found(queries)
        return Proposals(found.nodes, weights[0] + weights[1] * found.heights)

    def proposal_features(self, pairs: PairBatch) -> Floats:
        return heights_of(self.found(pairs.queries), pairs.starts, pairs.candidate.astype(np.int32, copy=False))
