"""Sparse products. Every float array is contiguous float32."""

import numpy as np
from numba import njit, prange

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.nn.kernels.lanes import add_scaled, clear, dot

# Rows are dealt to SHARES workers in runs of RUN, so that a stretch of hubs does not fall to one thread.
SHARES = 32
RUN = 32


@njit(cache=True, nogil=True)
def group_by(keys: Ints, indptr: Ints, order: Ints) -> None:
    """A stable counting sort: fill `order`, and `indptr`, which starts as zeros."""
    for key in keys:
        indptr[key + 1] += 1
    for key in range(1, len(indptr)):
        indptr[key] += indptr[key - 1]
    free = indptr.copy()
    for position in range(len(keys)):
        order[free[keys[position]]] = position
        free[keys[position]] += 1


@njit(cache=True, parallel=True)
def sum_rows(indptr: Ints, columns: Ints, weights: Floats, table: Floats, out: Floats) -> None:
    """out[i] = Σ weights[e] · table[columns[e]], over the entries e of row i."""
    rows, width = out.shape
    for share in prange(SHARES):
        for first in range(np.int64(share) * RUN, rows, SHARES * RUN):
            for row in range(first, min(first + RUN, rows)):
                clear(out, row * width, width)
                for entry in range(indptr[row], indptr[row + 1]):
                    add_scaled(out, row * width, weights[entry], table, columns[entry] * width, width)


@njit(cache=True, nogil=True)
def dot_pairs(left: Floats, left_rows: Ints, right: Floats, right_rows: Ints, out: Floats) -> None:
    width = left.shape[1]
    for pair in range(len(out)):
        out[pair] = dot(left, left_rows[pair] * width, right, right_rows[pair] * width, width)


@njit(cache=True, nogil=True)
def scatter_pairs(out: Floats, out_rows: Ints, weights: Floats, table: Floats, table_rows: Ints) -> None:
    """out[out_rows[p]] += weights[p] · table[table_rows[p]]"""
    width = table.shape[1]
    for pair in range(len(weights)):
        add_scaled(out, out_rows[pair] * width, weights[pair], table, table_rows[pair] * width, width)
