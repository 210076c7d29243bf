"""A graph filter of a relation whose candidates are retrieved locally."""

from copy import copy

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Arrays, Floats
from dgl_hvgae.graph.paths import Step
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.kernels.inverted_file import Lists
from dgl_hvgae.kernels.shortlists import Proposals, rows_of
from dgl_hvgae.kernels.spectral import QueryLinks, Spectrum, measure, project, spectral_features
from dgl_hvgae.models.evidence.blocks.base import (
    Block,
    Column,
    Evidence,
    FitInputs,
    PairBatch,
    QueryBatch,
    Reason,
    Spec,
    SpecInputs,
)
from dgl_hvgae.models.evidence.blocks.indexed import IndexedEvidence, proposal_columns
from dgl_hvgae.models.evidence.blocks.linear import FILTERED_DEGREE, is_local, mean_degree
from dgl_hvgae.models.evidence.blocks.score_rows import STRETCH, link_matrix
from dgl_hvgae.models.evidence.earlier import Earlier
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.spectral import RANK, folded_spectrum, solve_spectrum

PARTS = ("leading directions", "one step", "filter")
FAINTEST = 1e-3
LEAST_SLOPE = 1e-4  # below this, the stored responses no longer tell the eigenvalues that folding needs
SECONDS_PER_SOURCE = 1e-4


class SpectralBlock(Block):
    """The three scores s of `kernels.spectral.measure`, each as asinh(20 s / best) and as asinh(1000 s).

    `best` is the query's highest score on the leading directions, whose index also proposes candidates.
    """

    name = "spectral"
    reaches = True

    @classmethod
    def may_apply(cls, inputs: FitInputs) -> bool:
        return any(is_local(inputs, relation) for relation in inputs.task.targets)

    @classmethod
    def bytes_per_node(cls, code_width: int) -> int:
        return 8 * RANK

    def spec(self, inputs: SpecInputs) -> Spec | None:
        is_dense = mean_degree(inputs.fit.task.data, inputs.relation) >= FILTERED_DEGREE
        return {"along": inputs.steps[0]} if is_dense and is_local(inputs.fit, inputs.relation) else None

    def columns(self, spec: Spec) -> list[Column]:
        along = Step.from_json(spec["along"])
        reason = Reason("graph filters of the relation", ((along, along.back(), along),))
        return [
            *proposal_columns(reason),
            *(Column(f"{part}, {form}", reason) for form in ("relative, stretched", "stretched") for part in PARTS),
            Column("best", reason),
        ]

    def cost(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> float:
        return SECONDS_PER_SOURCE * graph.data.shape(relation)[0]

    def first_weight(self, retrieving_columns: int) -> float:
        return 0.5 / retrieving_columns

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        return SpectralEvidence(graph, relation, Step.from_json(spec["along"]))


class SpectralEvidence(IndexedEvidence):
    proposed = 64

    def __init__(self, graph: EvidenceGraph, relation: Relation, along: Step) -> None:
        matrix = link_matrix(graph, relation, along) if relation.within_type else graph.steps.matrix(along, relation)

        def solve() -> dict[str, Floats]:
            spectrum, lists = solve_spectrum(matrix.sign())
            return spectrum._asdict() | lists._asdict()

        def patch(arrays: Arrays, earlier: Earlier) -> Arrays | None:
            if arrays["slope"][0] < LEAST_SLOPE:
                return None
            rows = earlier.rows[relation.target_type]
            solved = earlier.carried(arrays.get("solved links", np.diff(arrays["indptr"])), relation.target_type)
            spectrum, lists = folded_spectrum(*_unpacked(arrays), matrix.sign(), rows, solved)
            return spectrum._asdict() | lists._asdict() | {"solved links": solved}

        self.spectrum, self.lists = _unpacked(graph.stored(relation, "spectral", solve, patch))
        self.rows = rows_of(matrix)

    def features(self, pairs: PairBatch) -> torch.Tensor:
        queries, starts = pairs.queries, pairs.starts
        scores = measure(
            self.spectrum, self.lists, self._projected(queries), self._links(queries), starts, pairs.candidate
        )
        values = spectral_features(scores, starts, self.found(queries).best, STRETCH, FAINTEST)
        return torch.from_numpy(np.concatenate([self.proposal_features(pairs), values], axis=1))

    def vectors(self, queries: QueryBatch) -> tuple[Lists, Floats]:
        return self.lists, self._projected(queries) * self.spectrum.responses[0]

    def propose(self, queries: QueryBatch, weights: Floats) -> Proposals | None:
        return None if queries.reverse else super().propose(queries, weights)

    def for_visitor(self, visitor: Visitor) -> Evidence:
        folded = copy(self)
        folded.rows = np.array([0, len(visitor.liked)], np.int32), visitor.liked
        return folded

    def _links(self, queries: QueryBatch) -> QueryLinks:
        return QueryLinks(*self.rows, np.maximum(queries.nodes, 0))  # a visitor has the only row

    def _projected(self, queries: QueryBatch) -> Floats:
        return queries.shared(self, lambda: project(self.spectrum, self.lists, self._links(queries)))


def _unpacked(arrays: Arrays) -> tuple[Spectrum, Lists]:
    return Spectrum(*(arrays[name] for name in Spectrum._fields)), Lists(*(arrays[name] for name in Lists._fields))
