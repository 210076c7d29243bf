"""How far down the retriever's ranking the reranker looks, such that a short list is always the head of a long one."""

from collections.abc import Iterator

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints

LISTED = 20
FIRST_POOL = 100


def stages(k: int) -> Iterator[tuple[int, int]]:
    """(depth, pool) up to a depth of `k`: the places down to `depth` are filled from the retriever's best `pool`."""
    depth, pool = LISTED, FIRST_POOL
    yield depth, pool
    while depth < k:
        depth, pool = 3 * depth, 2 * pool if pool < 6 * depth else 3 * pool
        yield depth, pool


def pool_size(k: int) -> int:
    return max(pool for _, pool in stages(k))


def staged_order(best: Ints, scores: Floats, k: int) -> tuple[Ints, Floats]:
    """The first `k` of shortlists (Q, pool) that come in the retriever's order, padded with -1 and -inf."""
    padding = ((0, 0), (0, max(k - best.shape[1], 0)))
    best, scores, done = np.pad(best, padding, constant_values=-1), np.pad(scores, padding, constant_values=-np.inf), 0
    for depth, pool in stages(k):
        order = done + np.lexsort((best[:, done:pool], -scores[:, done:pool]))
        best[:, done:pool], scores[:, done:pool] = (np.take_along_axis(values, order, 1) for values in (best, scores))
        done = depth
    return best[:, :k], scores[:, :k]
