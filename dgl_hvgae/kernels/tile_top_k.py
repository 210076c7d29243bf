"""Offers a tile of scores to the top-k heaps of its queries."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, prange
from dgl_hvgae.kernels.top_k import offer


@kernel(parallel=True)
def offer_tile(
    tile: Floats, rows: Ints, first: int, starts: Ints, stops: Ints, excluded: Ints, best: Ints, scores: Floats
) -> None:
    for at in prange(len(tile)):
        row = rows[at]
        while starts[row] < stops[row] and excluded[starts[row]] < first + tile.shape[1]:
            tile[at, excluded[starts[row]] - first] = -np.inf
            starts[row] += 1
        offer(tile[at], first, best[row], scores[row])
