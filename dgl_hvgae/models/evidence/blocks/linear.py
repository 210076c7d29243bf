"""Linear auto-encoders of the relation, such as EASE."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.paths import BUNDLE, Step, bundles, steps_leaving, unnamed
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.blocks.base import (
    Block,
    Column,
    Evidence,
    PairBatch,
    QueryBatch,
    Reason,
    Spec,
    SpecInputs,
)
from dgl_hvgae.models.evidence.cross_relation import CrossRelationModels, SparseScores
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.linear import LinearModel, ease, ease_penalty, is_wide, kernel_regression, low_rank
from dgl_hvgae.scoring.scorer import blocks

ALWAYS_SOLVED = 2500  # nodes on the smaller end
SOLVED_IF_DENSE = 8000
DENSE_DEGREE = 8  # below this mean degree, short walks already see what a linear model would


class LinearBlock(Block):
    """Each model's score s enters as r = s / the source's best, as asinh(20 r) and as asinh(100 s)."""

    name = "linear"

    @classmethod
    def bytes_per_node(cls, code_width: int) -> int:
        return 500

    def spec(self, inputs: SpecInputs) -> Spec | None:
        data, relation = inputs.fit.task.data, inputs.relation
        smaller_end, bundle = min(data.shape(relation)), bundles(data.links).get(unnamed(relation), ())
        if len(data.links[relation]) < DENSE_DEGREE * smaller_end:
            solver = "exact" if smaller_end <= ALWAYS_SOLVED else "none"
        else:
            solver = "exact" if smaller_end <= SOLVED_IF_DENSE else "low-rank"
        return linear_spec(solver, 0 < len(bundle) <= SOLVED_IF_DENSE // 2, inputs.steps)

    def columns(self, spec: Spec) -> list[Column]:
        along, *steps = map(Step.from_json, spec["steps"])
        # They read the neighbours that the source's links share with the target, and the pair's other relations.
        direct = [
            (step,) for step in steps if step.kind == BUNDLE and step.relation == along.relation and not step.reverse
        ]
        reason = Reason("linear models of the relation", ((along, along.back(), along), *direct))
        forms = ("relative", "relative, stretched", "stretched", "best")
        return [Column(f"{model}, {form}", reason, form == "relative") for form in forms for model in spec["models"]]

    def first_weight(self, retrieving_columns: int) -> float:
        return 1.0

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        return LinearEvidence(graph, relation, spec["models"], list(map(Step.from_json, spec["steps"])))


def linear_spec(solver: str, is_bundled: bool, steps: list[Step]) -> Spec | None:
    """`solver` is "exact", "low-rank" or "none". In a bundle, the models also read its other relations."""
    models = {"exact": ["ease", "kernel regression"], "low-rank": ["low rank"], "none": []}[solver]
    if is_bundled and solver == "exact":
        models[1:] = ["similar sources", "similar targets"] if steps[0].relation.within_type else ["similar nodes"]
    models += ["other relations"] * is_bundled
    return {"models": models, "steps": steps} if models else None


class LinearEvidence(Evidence):
    def __init__(self, graph: EvidenceGraph, relation: Relation, names: list[str], steps: list[Step]) -> None:
        self.graph, self.relation, self.names, self.steps = graph, relation, names, steps

    def features(self, pairs: PairBatch) -> torch.Tensor:
        queries, starts = pairs.queries, pairs.starts
        scores, tops = (
            np.empty((count, len(self.names)), np.float32) for count in (len(pairs.row), len(queries.nodes))
        )
        for block, rows in self._rows_by_block(queries):
            span = slice(starts[block.start], starts[min(block.stop, len(queries.nodes))])
            for column, (values, top) in enumerate(rows):
                scores[span, column], tops[block, column] = (
                    values[pairs.row[span] - block.start, pairs.target[span]],
                    top,
                )
        plain, best = torch.from_numpy(scores), torch.from_numpy(tops[pairs.row])
        relative = (plain / best).clamp_(-1, 2)
        return torch.cat([relative, (20 * relative).asinh_(), (100 * plain).asinh_(), best.log_()], dim=1)

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        for block, rows in self._rows_by_block(queries):
            for (values, top), weight in zip(rows, weights, strict=True):
                scores[block].addcmul_(torch.from_numpy(values), torch.from_numpy(weight / top)[:, None])

    def _rows_by_block(self, queries: QueryBatch) -> Iterator[tuple[slice, list[tuple[Floats, Floats]]]]:
        """A batch that is a single block keeps its rows, as the features of its shortlists are asked for next."""
        parts = list(blocks(*queries.known.shape))
        if len(parts) == 1:
            yield parts[0], queries.shared(self, lambda: self._rows(queries.nodes, queries.known, queries.reverse))
        else:
            yield from ((part, self._rows(queries.nodes[part], queries.known[part], queries.reverse)) for part in parts)

    def _rows(self, nodes: Ints, known: sp.csr_matrix, reverse: bool) -> list[tuple[Floats, Floats]]:
        """Each model's scores of all candidates, and each query's best."""
        entries, found = known.tocoo(), []
        for model in self._models:
            scores = model.rows(nodes, reverse)
            scores[entries.row, entries.col] = 0
            found.append((scores, torch.from_numpy(scores).amax(1).clamp_(min=1e-5).numpy()))
        return found

    @cached_property
    def _models(self) -> list[LinearModel | SparseScores]:
        matrix = self.graph.steps.matrix(self.steps[0], self.relation).sign()
        if self.relation.within_type:
            matrix = (matrix + sp.identity(matrix.shape[0], np.float32, "csr")).sign()
        return [self._fit(name, matrix) for name in self.names]

    def _fit(self, name: str, matrix: sp.csr_matrix) -> LinearModel | SparseScores:
        if name == "ease":
            return ease(matrix, ease_penalty(matrix))
        if name == "low rank":
            return low_rank(matrix)
        if name == "kernel regression":
            along, steps = self.steps[0], steps_leaving(self.steps, int(not is_wide(matrix)))
            others = [step for step in steps if step not in (along, along.back())]
            return kernel_regression(matrix, [self.graph.steps.matrix(step, self.relation).sign() for step in others])
        data, ends = self.graph.data, unnamed(self.relation)
        bundle = self.graph.shared(
            (CrossRelationModels, ends), lambda: CrossRelationModels(data, bundles(data.links)[ends])
        )
        if name == "other relations":
            return bundle.of_pairs(self.relation)
        return bundle.of_nodes(matrix, is_wide(matrix) if name == "similar nodes" else name == "similar sources")
