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


@kernel
def sort_in_stages(best: Ints, scores: Floats, stages: Ints) -> None:
    """In place, for each (depth, pool) of `stages`: fill the places down to `depth` from among the first `pool`."""
    for row in range(len(best)):
        done = 0
        for stage in range(len(stages)):
            listed, values = best[row, done : stages[stage, 1]], scores[row, done : stages[stage, 1]]
            size, done = min(stages[stage, 0] - done, len(listed)), stages[stage, 0]
            chosen, heap = np.full(size, -1, np.int32), np.full(size, -np.inf, np.float32)
            left = 0  # what loses its place moves to the front, and from there behind the chosen
            for at in range(len(listed)):
                index, score = listed[at], values[at]
                if _ranks_below(heap[0], chosen[0], score, index):
                    worst, lowest = chosen[0], heap[0]
                    _replace_worst(chosen, heap, size, index, score)
                    index, score = worst, lowest
                if score > -np.inf:
                    listed[left], values[left] = index, score
                    left += 1
            sort_heap(chosen, heap)
            for at in range(len(listed) - size - 1, -1, -1):
                listed[size + at] = listed[at] if at < left else -1
                values[size + at] = values[at] if at < left else -np.inf
            for at in range(size):
                listed[at], values[at] = chosen[at], heap[at]
