"""Linear auto-encoders of the relation, such as EASE."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Arrays, Features, Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.paths import ATTRIBUTE, BUNDLE, Step, bundles, steps_leaving, unnamed
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import VISITOR, Visitor
from dgl_hvgae.models.evidence.blocks.base import (
    Block,
    Column,
    Evidence,
    FitInputs,
    Reason,
    Spec,
    SpecInputs,
)
from dgl_hvgae.models.evidence.blocks.score_rows import RowEvidence, link_matrix, row_columns
from dgl_hvgae.models.evidence.cross_relation import CrossRelationModels, SparseScores
from dgl_hvgae.models.evidence.earlier import Earlier
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.patches import patched_linear
from dgl_hvgae.models.fold_in import Neighbours, description_lengths, ease_row, kernel_row, low_rank_row
from dgl_hvgae.models.linear import (
    OTHER_LINKS,
    LinearModel,
    blended,
    descriptions,
    ease,
    ease_penalty,
    is_wide,
    kernel_regression,
    low_rank,
)

ALWAYS_SOLVED = 2500  # nodes on the smaller end
SOLVED_IF_DENSE = 8000
FEWEST_LOCAL_NODES = 10_000  # on the larger end
MOST_NEWER_NODES = 20_000  # of a knowledge graph that was small enough in training
DENSE_DEGREE = 8  # below this mean degree, short walks already see what a linear model would
FILTERED_DEGREE = 4  # the same for a filter, which sees further
MOST_FILTERED = 6_000_000  # of `filter_size`
OF_ONE_RELATION = ("ease", "low rank", "kernel regression")
FROM_QUERY = ("similar queries", "similar candidates", "other relations")
SECONDS_PER_CUBE, SECONDS_PER_SCORE = 2e-11, 4e-9


class LinearBlock(Block):
    """EASE and a kernel regression where one end is small, and a projection where even a filter is too dear."""

    name = "linear"

    @classmethod
    def bytes_per_node(cls, code_width: int) -> int:
        return 500

    def spec(self, inputs: SpecInputs) -> Spec | None:
        data, relation = inputs.fit.task.data, inputs.relation
        bundle, solver = bundles(data.links).get(unnamed(relation), ()), solver_for(data, relation)
        if inputs.from_query:
            is_small = max(data.shape(relation)[0], 2 * len(bundle)) <= SOLVED_IF_DENSE
            return {"models": list(FROM_QUERY), "steps": inputs.steps} if is_small else None
        solver = "none" if is_local(inputs.fit, inputs.relation) else solver
        return linear_spec(solver, 0 < len(bundle) <= SOLVED_IF_DENSE // 2, inputs.steps)

    def columns(self, spec: Spec) -> list[Column]:
        along, *steps = map(Step.from_json, spec["steps"])
        # They read the neighbours that the source's links share with the target, and the pair's other relations.
        direct = [
            (step,) for step in steps if step.kind == BUNDLE and step.relation == along.relation and not step.reverse
        ]
        reason = Reason("linear models of the relation", ((along, along.back(), along), *direct))
        return row_columns(spec["models"], reason)

    def cost(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> float:
        sources, targets = graph.data.shape(relation)
        solving = 0 if "low rank" in spec["models"] else SECONDS_PER_CUBE * min(sources, targets) ** 3
        return len(spec["models"]) * (solving + SECONDS_PER_SCORE * sources * targets)

    def first_weight(self, retrieving_columns: int) -> float:
        return 1.0

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        if tuple(spec["models"]) == FROM_QUERY and (nodes := graph.data.shape(relation)[0]) > MOST_NEWER_NODES:
            raise InputError(
                f"This model solves a matrix of nodes by nodes, so it takes at most {MOST_NEWER_NODES:,}; "
                f"got {nodes:,}. Train on the larger graph, or with --option linear=false."
            )
        return LinearEvidence(graph, relation, spec["models"], list(map(Step.from_json, spec["steps"])))


def solver_for(data: Dataset, relation: Relation) -> str:
    """The linear model that a relation's size calls for: "exact", "filter", "low-rank" or "none"."""
    shape, links, degree = data.shape(relation), data.links[relation], mean_degree(data, relation)
    if min(shape) <= (SOLVED_IF_DENSE if degree >= DENSE_DEGREE else ALWAYS_SOLVED):
        return "exact"
    # An undirected pair is scored from both ends, so one list would take a filter from each of its candidates.
    if links.directed and degree >= FILTERED_DEGREE and filter_size(data, relation) <= MOST_FILTERED:
        return "filter"
    return "low-rank" if degree >= DENSE_DEGREE else "none"


def mean_degree(data: Dataset, relation: Relation) -> float:
    """That of the smaller end."""
    return len(data.links[relation]) / max(min(data.shape(relation)), 1)


def is_local(inputs: FitInputs, relation: Relation) -> bool:
    """Whether a relation's candidates are retrieved in bounded work. An exact linear model is worth a full pass."""
    data, settings = inputs.task.data, inputs.settings
    if relation in inputs.propagated or not settings.uses("walks"):
        return False
    is_large = max(data.shape(relation)) >= FEWEST_LOCAL_NODES and solver_for(data, relation) != "exact"
    return settings.retrieval == "local" or (settings.retrieval == "auto" and is_large)


def filter_size(data: Dataset, relation: Relation) -> int:
    """What one term of a filter costs a query, in links. A node costs about as much as two."""
    return len(data.links[relation]) + 2 * sum(data.shape(relation))


def linear_spec(solver: str, is_bundled: bool, steps: list[Step]) -> Spec | None:
    """`solver` is one of `solver_for`. In a bundle, the models also read its other relations."""
    models = {"exact": ["ease", "kernel regression"], "low-rank": ["low rank"]}.get(solver, [])
    if is_bundled and solver == "exact":
        models[1:] = ["similar sources", "similar targets"] if steps[0].relation.within_type else ["similar nodes"]
    models += ["other relations"] * is_bundled
    return {"models": models, "steps": steps} if models else None


class LinearEvidence(RowEvidence):
    def __init__(self, graph: EvidenceGraph, relation: Relation, names: list[str], steps: list[Step]) -> None:
        super().__init__(len(names))
        self.graph, self.relation, self.names, self.steps = graph, relation, names, steps

    def score_rows(self, nodes: Ints, reverse: bool) -> Iterable[Floats]:
        models = self._models
        if reverse and tuple(self.names) == FROM_QUERY:
            models = [models[1], models[0], *models[2:]]
        for model in models:
            rows = model.rows(nodes, reverse)
            if self.relation.within_type:  # a loop can be a candidate, and the diagonal says nothing about it
                rows[np.flatnonzero(nodes != VISITOR), nodes[nodes != VISITOR]] = 0
            yield rows

    def for_visitor(self, visitor: Visitor) -> Evidence | None:
        if not set(self.names) <= set(OF_ONE_RELATION):
            return None
        folded, models = copy(self), [model for model in self._models if isinstance(model, LinearModel)]
        folded._models = [
            LinearModel((self._visitor_row(name, model, visitor), model.factors[1]))
            for name, model in zip(self.names, models, strict=True)
        ]
        return folded

    def _visitor_row(self, name: str, model: LinearModel, visitor: Visitor) -> Features:
        links, loop = visitor.links(self._matrix.shape[1]), self.relation.within_type
        if name == "ease":
            return ease_row(model, links, ease_penalty(self._matrix), self._target_degrees, loop)
        if name == "low rank":
            return low_rank_row(model, links, self._target_degrees)
        blend, holders = model.factors
        if not isinstance(blend, np.ndarray):
            return links
        words = [
            Neighbours(
                self.graph.steps.matrix(step.back(), self.relation),
                self.graph.first_step(visitor, step)[0],
                OTHER_LINKS,
            )
            for step in steps_leaving(self.steps, 0)
            if step.kind == ATTRIBUTE and visitor.has_attributes
        ]
        return kernel_row(blend, self._lengths, [Neighbours(holders, visitor.liked), *words], loop)

    @cached_property
    def _matrix(self) -> sp.csr_matrix:
        return link_matrix(self.graph, self.relation, self.steps[0])

    @cached_property
    def _target_degrees(self) -> Ints:
        return self._matrix.getnnz(axis=0)

    @cached_property
    def _lengths(self) -> Floats:
        return description_lengths(descriptions(self._matrix, self._other_links()))

    @cached_property
    def _models(self) -> list[LinearModel | SparseScores]:
        return [self._fit(name, self._matrix) for name in self.names]

    def _fit(self, name: str, matrix: sp.csr_matrix) -> LinearModel | SparseScores:
        if name in OF_ONE_RELATION:
            arrays = self.graph.stored(self.relation, name, lambda: self._solve(name, matrix).arrays(), self._patch)
            return LinearModel.of(arrays)
        data, ends = self.graph.data, unnamed(self.relation)
        members = bundles(data.links)[ends]
        bundle = self.graph.shared((CrossRelationModels, ends), lambda: CrossRelationModels(data, members))
        if name == "other relations":
            pair_model = self.graph.stored(None, self.graph.key(members[0], "pair model"), bundle.pair_model)
            return bundle.of_pairs(self.relation, pair_model)
        blend = self.graph.stored(None, self.graph.key(members[0], "blend"), lambda: {"blend": bundle.node_blend()})
        of_sources = is_wide(matrix) if name == "similar nodes" else name in ("similar sources", "similar queries")
        return blended(matrix, blend["blend"], of_sources)

    def _patch(self, arrays: Arrays, earlier: Earlier) -> Arrays | None:
        if min(self._matrix.shape) <= ALWAYS_SOLVED:
            return None
        model = patched_linear(LinearModel.of(arrays), self._matrix, earlier, self.relation)
        return model and model.arrays()

    def _solve(self, name: str, matrix: sp.csr_matrix) -> LinearModel:
        if name == "ease":
            return ease(matrix, ease_penalty(matrix))
        if name == "low rank":
            return low_rank(matrix)
        return kernel_regression(matrix, self._other_links())

    def _other_links(self) -> list[sp.csr_matrix]:
        """Those of the smaller end."""
        along, steps = self.steps[0], steps_leaving(self.steps, int(not is_wide(self._matrix)))
        others = [step for step in steps if step not in (along, along.back())]
        return [self.graph.steps.matrix(step, self.relation).sign() for step in others]
