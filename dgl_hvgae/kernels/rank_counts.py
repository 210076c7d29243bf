"""Counts of the candidates that score above each answer."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel

SORT_FROM = 256  # with this many answers, sorting a source's row beats one scan for each


@kernel
def count_by_scans(rows: Floats, starts: Ints, score: Floats, above: Ints, tied: Ints) -> int:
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
            answer, higher, equal = score[link], np.int32(0), np.int32(0)
            for column in range(len(row)):
                higher = np.int32(higher + np.int32(row[column] > answer))
                equal = np.int32(equal + np.int32(row[column] == answer))
            above[link], tied[link] = higher, equal
    return broken
