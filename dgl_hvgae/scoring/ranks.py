"""Where held-out links stand among all candidates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dgl_hvgae.errors import TrainingError
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.rank_counts import SORT_FROM, count_by_scans
from dgl_hvgae.scoring.queries import Queries
from dgl_hvgae.scoring.scorer import Scorer, blocks


class Ranks(NamedTuple):
    """Each answer against the candidates that are no answer. Every field is (L,)."""

    score: Floats
    above: Ints
    tied: Ints


def rank_answers(scorer: Scorer, queries: Queries, visit: Callable[[slice, Floats], None] | None = None) -> Ranks:
    """One pass over the sources. `visit(block, rows)` sees each block of scores, so that others need no second pass."""
    count = len(queries.answer)
    ranks = Ranks(np.empty(count, np.float32), np.empty(count, np.int64), np.empty(count, np.int64))
    for block in blocks(*queries.exclude.shape):
        rows = scorer.rows(queries.relation, queries.nodes[block], queries.exclude[block])
        rows = np.ascontiguousarray(rows, np.float32)
        starts = queries.starts[block.start : block.stop + 1]
        own = slice(starts[0], starts[-1])
        cells = queries.asker[own] - block.start, queries.answer[own]
        ranks.score[own] = finite(queries.relation, rows[cells])
        rows[cells] = -np.inf
        if count_by_scans(rows, starts, *ranks):
            raise _not_finite(queries.relation)
        for row in np.flatnonzero(np.diff(starts) >= SORT_FROM):
            _count_by_sorting(rows[row], slice(starts[row], starts[row + 1]), ranks)
        rows[cells] = ranks.score[own]
        if visit:
            visit(block, rows)
    return ranks


def finite(relation: Relation, scores: Floats) -> Floats:
    if not np.isfinite(scores).all():
        raise _not_finite(relation)
    return scores


def _not_finite(relation: Relation) -> TrainingError:
    return TrainingError(f"The model's scores for '{relation}' are not finite. Train the model again.")


def _count_by_sorting(row: Floats, own: slice, ranks: Ranks) -> None:
    ordered = np.sort(row)
    not_above = np.searchsorted(ordered, ranks.score[own], side="right")
    ranks.above[own] = len(row) - not_above
    ranks.tied[own] = not_above - np.searchsorted(ordered, ranks.score[own])
