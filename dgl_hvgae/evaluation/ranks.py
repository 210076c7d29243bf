"""Where held-out links stand among all candidates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit

from dgl_hvgae.errors import TrainingError
from dgl_hvgae.evaluation.queries import Queries
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.scorer import Scorer, blocks

SORT_FROM = 256  # with this many answers, sorting a source's row beats one scan for each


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
        if _count_by_scans(rows, starts, *ranks):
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


@njit(cache=True, nogil=True)
def _count_by_scans(rows: Floats, starts: Ints, score: Floats, above: Ints, tied: Ints) -> int:
    """Returns how many scores are NaN or +inf. The 32-bit counters let the loops vectorise twice as wide."""
    broken = 0
    for at in range(len(rows)):
        row, usable = rows[at], np.int32(0)
        for column in range(len(row)):
            usable = np.int32(usable + np.int32(row[column] < np.float32(np.inf)))
        broken += len(row) - int(usable)
        if starts[at + 1] - starts[at] >= SORT_FROM:
            continue
        for link in range(starts[at], starts[at + 1]):
            own, higher, equal = score[link], np.int32(0), np.int32(0)
            for column in range(len(row)):
                higher = np.int32(higher + np.int32(row[column] > own))
                equal = np.int32(equal + np.int32(row[column] == own))
            above[link], tied[link] = higher, equal
    return broken


def _count_by_sorting(row: Floats, own: slice, ranks: Ranks) -> None:
    ordered = np.sort(row)
    not_above = np.searchsorted(ordered, ranks.score[own], side="right")
    ranks.above[own] = len(row) - not_above
    ranks.tied[own] = not_above - np.searchsorted(ordered, ranks.score[own])
