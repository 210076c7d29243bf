"""Products of sparse and dense matrices, for the linear models."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, prange

TILE = 32


@kernel
def add_outer_products(indptr: Ints, indices: Ints, data: Floats, gram: Floats) -> None:
    for row in range(len(indptr) - 1):
        columns, values = indices[indptr[row] : indptr[row + 1]], data[indptr[row] : indptr[row + 1]]
        for i in range(len(columns)):
            out = gram[columns[i]]
            for j in range(len(columns)):
                out[columns[j]] += values[i] * values[j]


@kernel(fastmath=True)
def quadratic_forms(inverse: Floats, indptr: Ints, indices: Ints) -> Floats:
    forms = np.zeros(len(indptr) - 1, np.float32)
    for row in range(len(forms)):
        columns, total = indices[indptr[row] : indptr[row + 1]], np.float32(0)
        for i in columns:
            for j in columns:
                total += inverse[i, j]
        forms[row] = total
    return forms


@kernel(parallel=True, fastmath=True)
def times_sparse(dense: Floats, indptr: Ints, indices: Ints, data: Floats, out: Floats) -> None:
    """out = dense · sparseᵀ, a tile of rows at a time so that each stored entry is one vector operation."""
    for tile in prange((len(dense) + TILE - 1) // TILE):
        rows = min(TILE, len(dense) - tile * TILE)
        turned, sums = np.zeros((dense.shape[1], TILE), np.float32), np.empty((16, TILE), np.float32)
        for row in range(rows):
            for inner in range(dense.shape[1]):
                turned[inner, row] = dense[tile * TILE + row, inner]
        for first in range(0, out.shape[1], 16):
            columns = min(16, out.shape[1] - first)
            sums[:] = 0
            for column in range(columns):
                for entry in range(indptr[first + column], indptr[first + column + 1]):
                    picked, value = np.uint32(indices[entry]), data[entry]
                    for row in range(turned.shape[1]):
                        sums[column, row] += value * turned[picked, row]
            for row in range(rows):
                for column in range(columns):
                    out[tile * TILE + row, first + column] = sums[column, row]
