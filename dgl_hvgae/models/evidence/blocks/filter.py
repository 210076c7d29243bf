"""Polynomial graph filters of a relation whose two ends are both too large for EASE, under exhaustive retrieval."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.paths import Step
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.evidence.blocks.base import Block, Column, Evidence, QueryBatch, Reason, Spec, SpecInputs
from dgl_hvgae.models.evidence.blocks.linear import filter_size, is_local, solver_for
from dgl_hvgae.models.evidence.blocks.score_rows import STRETCH, RowEvidence, link_matrix, row_columns
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.graph_filter import DEGREE, GraphFilter

# Each filter's name, steepness and knee. The first retrieves, the second has EASE's shape, and the third is near NᵀN.
FILTERS = (("threshold", 3, 1.2), ("ridge", 1, 1.0), ("one step", 1, 1000.0))
SECONDS_PER_LINK = 4e-10  # for one term and one query


class FilterBlock(Block):
    """Three responses of one `GraphFilter`. They share their passes over the links, and the reranker mixes them."""

    name = "filter"

    @classmethod
    def bytes_per_node(cls, code_width: int) -> int:
        return 400

    def spec(self, inputs: SpecInputs) -> Spec | None:
        is_filtered = solver_for(inputs.fit.task.data, inputs.relation) == "filter" and not is_local(
            inputs.fit, inputs.relation
        )
        return {"along": inputs.steps[0], "filters": FILTERS} if is_filtered else None

    def columns(self, spec: Spec) -> list[Column]:
        along = Step.from_json(spec["along"])
        reason = Reason("graph filters of the relation", ((along, along.back(), along),))
        names = [name for name, *_ in spec["filters"]]
        retrieving = f"{names[0]}, relative, stretched"
        return [column._replace(retrieves=column.name == retrieving) for column in row_columns(names, reason)]

    def cost(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> float:
        return SECONDS_PER_LINK * DEGREE * filter_size(graph.data, relation) * graph.data.shape(relation)[0]

    def first_weight(self, retrieving_columns: int) -> float:
        return 1.0

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        return FilterEvidence(graph, relation, Step.from_json(spec["along"]), [shape for _, *shape in spec["filters"]])


class FilterEvidence(RowEvidence):
    def __init__(self, graph: EvidenceGraph, relation: Relation, along: Step, shapes: list[list[float]]) -> None:
        super().__init__(len(shapes))
        self.graph, self.relation, self.along, self.shapes = graph, relation, along, shapes

    def score_rows(self, nodes: Ints, reverse: bool) -> Iterable[Floats]:
        return self._filter.rows(nodes, self._coefficients, reverse)

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        """The first filter retrieves alone, and stretched: log-odds are near linear in the log of its score."""
        for block, [(values, top), *_] in self.rows_by_block(queries):
            for out, row, best in zip(scores[block].numpy(), values, top, strict=True):
                out += weights[0] * np.arcsinh(STRETCH / best * row.clip(min=-best))

    def for_visitor(self, visitor: Visitor) -> Evidence:
        folded = copy(self)
        folded._filter = self._filter.for_sources(visitor.links(self.graph.data.shape(self.relation)[1]))
        folded._coefficients = self._coefficients
        return folded

    @cached_property
    def _filter(self) -> GraphFilter:
        return GraphFilter(link_matrix(self.graph, self.relation, self.along))

    @cached_property
    def _coefficients(self) -> Floats:
        return np.array([self._filter.shrinkage(*shape) for shape in self.shapes])
