"""Evidence from models of the relation's matrix that score all of a query's candidates at once."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.paths import Step
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.blocks.base import Column, Evidence, PairBatch, QueryBatch, Reason
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.scoring.scorer import blocks

STRETCH = 20


def row_columns(models: Sequence[str], reason: Reason) -> list[Column]:
    """The columns of a `RowEvidence` whose models have these names."""
    forms = ("relative", "relative, stretched", "stretched", "best")
    return [Column(f"{model}, {form}", reason, form == "relative") for form in forms for model in models]


def link_matrix(graph: EvidenceGraph, relation: Relation, along: Step) -> sp.csr_matrix:
    """The relation as zeros and ones. Within one type, each node also counts as its own neighbour."""
    matrix = graph.steps.matrix(along, relation).sign()
    return (matrix + sp.identity(matrix.shape[0], np.float32, "csr")).sign() if relation.within_type else matrix


class RowEvidence(Evidence):
    """Each model's score s enters as r = s / the query's best, as asinh(20 r), as asinh(100 s), and by log(best)."""

    def __init__(self, model_count: int) -> None:
        self.model_count = model_count

    @abstractmethod
    def score_rows(self, nodes: Ints, reverse: bool) -> Iterable[Floats]:
        """A new array (nodes, candidates) for each model."""

    def features(self, pairs: PairBatch) -> torch.Tensor:
        queries, starts = pairs.queries, pairs.starts
        scores, tops = (
            np.empty((count, self.model_count), np.float32) for count in (len(pairs.row), len(queries.nodes))
        )
        for block, rows in self.rows_by_block(queries):
            span = slice(starts[block.start], starts[min(block.stop, len(queries.nodes))])
            for column, (values, top) in enumerate(rows):
                scores[span, column], tops[block, column] = (
                    values[pairs.row[span] - block.start, pairs.candidate[span]],
                    top,
                )
        plain, best = torch.from_numpy(scores), torch.from_numpy(tops[pairs.row])
        relative = (plain / best).clamp_(-1, 2)
        return torch.cat([relative, (STRETCH * relative).asinh_(), (100 * plain).asinh_(), best.log_()], dim=1)

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        for block, rows in self.rows_by_block(queries):
            for (values, top), weight in zip(rows, weights, strict=True):
                scores[block].addcmul_(torch.from_numpy(values), torch.from_numpy(weight / top)[:, None])

    def rows_by_block(self, queries: QueryBatch) -> Iterator[tuple[slice, list[tuple[Floats, Floats]]]]:
        """A batch that is a single block keeps its rows, as the features of its shortlists are asked for next."""
        parts = list(blocks(*queries.known.shape))
        if len(parts) == 1:
            yield parts[0], queries.shared(self, lambda: self._rows(queries.nodes, queries.known, queries.reverse))
        else:
            yield from ((part, self._rows(queries.nodes[part], queries.known[part], queries.reverse)) for part in parts)

    def _rows(self, nodes: Ints, known: sp.csr_matrix, reverse: bool) -> list[tuple[Floats, Floats]]:
        """Each model's scores of all candidates, and each query's best."""
        entries, found = known.tocoo(), []
        for scores in self.score_rows(nodes, reverse):
            scores[entries.row, entries.col] = 0
            found.append((scores, torch.from_numpy(scores).amax(1).clamp_(min=1e-5).numpy()))
        return found
