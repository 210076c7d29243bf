"""A new source's row of a linear model's first factor, from what is solved already.

Where the sources are the smaller end, that factor is the inverse A of a matrix of sources by sources. One more source
borders the matrix with a column b and a corner c, and its row of the new inverse is -A b / (c - bᵀA b).

With `loop`, a source is also its own neighbour.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Features, Floats, Ints, one_row
from dgl_hvgae.models.linear import KERNEL_RIDGE, KERNEL_SLOPE, LinearModel, kernel_damping


class Neighbours(NamedTuple):
    """Some neighbours of a new source, and who else has them."""

    holders: sp.csr_matrix  # (neighbours, sources); only its pattern counts
    rows: Ints
    weight: float = 1.0

    def counts(self) -> Ints:
        return self.holders.indptr[self.rows + 1] - self.holders.indptr[self.rows]

    def shared(self, weights: Floats | None = None) -> Floats:
        """(sources,) how many of them each source has, or the sum of their `weights`."""
        starts, counts = self.holders.indptr[self.rows], self.counts()
        entries = np.arange(counts.sum()) + np.repeat(starts + counts - counts.cumsum(), counts)
        each = None if weights is None else weights.repeat(counts)
        return np.bincount(self.holders.indices[entries], each, self.holders.shape[1]).astype(np.float32)


def ease_row(model: LinearModel, links: sp.csr_matrix, penalty: float, degrees: Ints, loop: bool = False) -> Features:
    """For the new source's `links` (1, targets), whose `degrees` matter where they are the smaller end.

    The change in diag(P) is left out, as it is of second order.
    """
    sources, targets = model.factors
    if isinstance(sources, np.ndarray):
        border = Neighbours(targets, links.indices).shared()
        solved = _times(border, sources)
        return solved[None] / np.float32(-penalty - max(links.nnz + loop - solved @ border, 0))
    # Sherman and Morrison divide x P by 1 + x P xᵀ. The factor is P over its diagonal, which is near 1 / (degree + λ).
    inverse = targets[np.ix_(links.indices, links.indices)] / -(degrees[links.indices, None] + penalty)
    return one_row(links.indices, links.data / np.float32(1 + max(inverse.sum(), 0)), links.shape[1])


def kernel_row(blend: Floats, lengths: Floats, neighbours: Sequence[Neighbours], loop: bool = False) -> Floats:
    """Of a kernel regression over sources, whose `blend` is -A, and whose descriptions have these `lengths`."""
    squares = [(each.weight * kernel_damping(each.counts() + 1)) ** 2 for each in neighbours]
    length = np.sqrt(max(sum(map(np.sum, squares)) + loop * kernel_damping(np.ones(1))[0] ** 2, 1e-6))
    cosine = sum(map(Neighbours.shared, neighbours, squares)) / (lengths * np.float32(length))
    border = cosine * (cosine + np.float32(KERNEL_SLOPE))
    solved, corner = _times(border, blend), 1 + KERNEL_SLOPE
    return solved[None] / np.float32(-corner * KERNEL_RIDGE - max(corner + float(solved @ border), 0.0))


def description_lengths(described: sp.csr_matrix) -> Floats:
    """The `lengths` that `kernel_row` takes."""
    return np.sqrt(np.maximum(kernel_damping(described.getnnz(axis=1)) ** 2 @ described.power(2), np.float32(1e-6)))


def low_rank_row(model: LinearModel, links: sp.csr_matrix, degrees: Ints) -> Floats:
    """`degrees` are those of all targets."""
    return (1 / (1 + degrees[links.indices])).astype(np.float32)[None] @ model.factors[1][links.indices]


def _times(vector: Floats, symmetric: Floats) -> Floats:
    used = np.flatnonzero(vector)
    if 2 * len(used) > len(vector):
        return vector @ symmetric
    rows = symmetric if symmetric.flags.c_contiguous else symmetric.T
    return (one_row(used.astype(np.int32), vector[used], len(vector)) @ rows)[0]
