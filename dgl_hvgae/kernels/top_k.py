"""The k best of many scores, in one pass."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, prange


@kernel
def _ranks_below(score: float, index: int, other_score: float, other_index: int) -> bool:
    return score < other_score or (score == other_score and index > other_index)


@kernel
def _replace_worst(best: Ints, scores: Floats, size: int, index: int, score: float) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _ranks_below(scores[child + 1], best[child + 1], scores[child], best[child]):
            child += 1
        if not _ranks_below(scores[child], best[child], score, index):
            break
        best[at], scores[at] = best[child], scores[child]
        at = child
    best[at], scores[at] = index, score


@kernel
def offer(row: Floats, first: int, best: Ints, scores: Floats) -> None:
    """Offer `row`, the scores of candidates `first`, `first + 1`, ..., to a heap that starts as -1 and -inf."""
    size, worst = len(best), scores[0]
    for start in range(0, len(row), 64):
        chunk = row[start : start + 64]
        better = 0
        for at in range(len(chunk)):  # vectorises, and most chunks end here
            better += chunk[at] > worst
        if better:
            for at in range(len(chunk)):
                if chunk[at] > worst:
                    _replace_worst(best, scores, size, first + start + at, chunk[at])
                    worst = scores[0]


@kernel
def sort_heap(best: Ints, scores: Floats) -> None:
    """Best first; of equal scores, the lower candidate first."""
    for last in range(len(best) - 1, 0, -1):
        index, score = best[last], scores[last]
        best[last], scores[last] = best[0], scores[0]
        _replace_worst(best, scores, last, index, score)


@kernel(parallel=True)
def _select(rows: Floats, best: Ints, scores: Floats) -> None:
    for at in prange(len(rows)):
        offer(rows[at], 0, best[at], scores[at])
        sort_heap(best[at], scores[at])


def best_in_rows(rows: Floats, k: int) -> tuple[Ints, Floats]:
    """Each row's k best columns and their scores, best first, padded with -1 and -inf."""
    best, scores = np.full((len(rows), k), -1, np.int32), np.full((len(rows), k), -np.inf, np.float32)
    _select(np.ascontiguousarray(rows, np.float32), best, scores)
    return best, scores
