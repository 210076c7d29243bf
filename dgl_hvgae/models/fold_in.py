"""A new source's row of a linear model's first factor, from what is solved already.

Where the sources are the smaller end, that factor is the inverse A of a matrix of sources by sources. One more source
borders the matrix with a column b and a corner c, and its row of the new inverse is -A b / (c - bᵀA b).
"""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.models.linear import LinearModel


def bordered_row(inverse: Floats, border: Floats, corner: float, ridge: float) -> Floats:
    """(1, n). `corner` is without the `ridge`, which is also the least that the divisor can be."""
    used = np.flatnonzero(border)
    solved = border[used] @ inverse[used] if 3 * len(used) < len(border) else border @ inverse
    return solved[None] / np.float32(-ridge - max(corner - solved @ border, 0))


def shared_neighbours(by_target: sp.csr_matrix, liked: Ints, weights: Floats | None = None) -> Floats:
    """(sources,) the number of `liked` targets that each source has, or the sum of their `weights`."""
    rows = by_target[liked]
    each = None if weights is None else np.repeat(weights, np.diff(rows.indptr))
    return np.bincount(rows.indices, each, by_target.shape[1]).astype(np.float32)


def ease_row(model: LinearModel, links: sp.csr_matrix, penalty: float, loop: bool = False) -> Floats | sp.csr_matrix:
    """For the new source's `links` (1, targets). With `loop` it is also its own neighbour.

    It leaves out only the change in diag(P), which is of second order.
    """
    sources, targets = model.factors
    if isinstance(sources, np.ndarray):
        return bordered_row(sources, shared_neighbours(targets, links.indices), links.nnz + loop, penalty)
    # Sherman and Morrison divide x P by 1 + x P xᵀ. The factor is P over its diagonal, which is near 1 / (degree + λ).
    inverse = targets[np.ix_(links.indices, links.indices)] / -(sources.nnz / sources.shape[1] + penalty)
    return links / np.float32(1 + max(inverse.sum(), 0))
