"""Inner products of chosen rows."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, prange


@kernel(parallel=True, fastmath=True)
def cross_dots(left: Floats, left_rows: Ints, right: Floats, right_rows: Ints) -> Floats:
    """`left[left_rows] @ right[right_rows].mT`, without the two gathered copies."""
    dots = np.empty((len(left_rows), left.shape[1], right.shape[1]), np.float32)
    for pair in prange(len(dots)):
        for i in range(left.shape[1]):
            for j in range(right.shape[1]):
                one, other, total = left[left_rows[pair], i], right[right_rows[pair], j], np.float32(0)
                for column in range(len(one)):
                    total += one[column] * other[column]
                dots[pair, i, j] = total
    return dots
