"""How far down the retriever's ranking the reranker looks, such that a short list is always the head of a long one.

A list is filled in stages: its first 20 places from the retriever's best 100, the places down to 50 from its best 190,
and so on. A candidate that a later stage finds never displaces one that an earlier stage placed. A coarser retriever
has a `breadth` above 1, by which its pools are longer.
"""

from collections.abc import Iterator

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.top_k import sort_in_stages

FIRST_DEPTH, DEPTH_GROWTH = 20, 2.5
POOL_PER_PLACE, POOL_MARGIN = 3, 40


def stages(k: int, breadth: float = 1) -> Iterator[tuple[int, int]]:
    """(depth, pool) until a depth of `k`: the places down to `depth` are filled from the retriever's best `pool`."""
    depth = 0
    while depth < k:
        depth = max(FIRST_DEPTH, int(DEPTH_GROWTH * depth))
        yield depth, int(breadth * (POOL_PER_PLACE * depth + POOL_MARGIN))


def pool_size(k: int, breadth: float = 1) -> int:
    return max(pool for _, pool in stages(k, breadth))


def staged_order(best: Ints, scores: Floats, k: int, breadth: float = 1) -> tuple[Ints, Floats]:
    """The first `k` of shortlists (Q, pool) that come in the retriever's order, padded with -1 and -inf."""
    if best.shape[1] < k:
        padding = ((0, 0), (0, k - best.shape[1]))
        best, scores = np.pad(best, padding, constant_values=-1), np.pad(scores, padding, constant_values=-np.inf)
    best, scores = np.array(best, np.int32, order="C"), np.array(scores, np.float32, order="C")
    sort_in_stages(best, scores, np.array(list(stages(k, breadth))))
    return best[:, :k], scores[:, :k]
