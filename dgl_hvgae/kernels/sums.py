"""Sparse products. Every float array is contiguous float32."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, prange
from dgl_hvgae.kernels.simd import LANES, add_scaled, clear, dot, prefetch

# Rows are dealt to SHARES workers in runs of RUN, so that a stretch of hubs does not fall to one thread.
SHARES = 32
RUN = 32
CACHED_FLOATS = 1 << 16
AHEAD = 6  # how many entries before its use a row is asked for


@kernel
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


@kernel(parallel=True)
def sum_rows(indptr: Ints, columns: Ints, weights: Floats, table: Floats, out: Floats) -> None:
    """out[i] = Σ weights[e] · table[columns[e]], over the entries e of row i."""
    rows, width = out.shape
    is_large = table.size > CACHED_FLOATS
    for share in prange(SHARES):
        for first in range(np.int64(share) * RUN, rows, SHARES * RUN):
            for row in range(first, min(first + RUN, rows)):
                clear(out, row * width, width)
                for entry in range(indptr[row], indptr[row + 1]):
                    if is_large:
                        prefetch(table, columns[min(entry + AHEAD, len(columns) - 1)] * width, width)
                    add_scaled(out, row * width, weights[entry], table, columns[entry] * width, width)


@kernel(parallel=True)
def spread_rows(indptr: Ints, columns: Ints, weights: Floats, table: Floats, out: Floats, threads: int) -> None:
    """`sum_rows` with the transposed matrix. Each thread takes a band of `out`'s width, so none waits for another."""
    width = out.shape[1]
    band = -(-width // (threads * LANES)) * LANES
    for part in prange(-(-width // band)):
        first = np.int64(part) * band
        count = min(band, width - first)
        local = np.zeros((len(out), count), np.float32)  # neighbouring bands of `out` would bounce between the caches
        for row in range(len(table)):
            prefetch(table, min(row + 2, len(table) - 1) * width + first, count)
            for entry in range(indptr[row], indptr[row + 1]):
                add_scaled(local, columns[entry] * count, weights[entry], table, row * width + first, count)
        for column in range(len(out)):
            clear(out, column * width + first, count)
            add_scaled(out, column * width + first, np.float32(1), local, column * count, count)


@kernel
def dot_pairs(left: Floats, left_rows: Ints, right: Floats, right_rows: Ints, out: Floats) -> None:
    width = left.shape[1]
    for pair in range(len(out)):
        later = min(pair + AHEAD, len(out) - 1)
        prefetch(left, left_rows[later] * width, width)
        prefetch(right, right_rows[later] * width, width)
        out[pair] = dot(left, left_rows[pair] * width, right, right_rows[pair] * width, width)


@kernel
def scatter_pairs(out: Floats, out_rows: Ints, weights: Floats, table: Floats, table_rows: Ints) -> None:
    """out[out_rows[p]] += weights[p] · table[table_rows[p]]"""
    width = table.shape[1]
    for pair in range(len(weights)):
        later = min(pair + AHEAD, len(weights) - 1)
        prefetch(out, out_rows[later] * width, width)
        prefetch(table, table_rows[later] * width, width)
        add_scaled(out, out_rows[pair] * width, weights[pair], table, table_rows[pair] * width, width)
