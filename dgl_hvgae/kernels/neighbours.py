"""For each column of a sparse matrix, the few others that share most of its rows."""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.scratch import zeroed
from dgl_hvgae.kernels.steps import STEP_BUDGET, Moves, moves_along, pack_steps
from dgl_hvgae.kernels.top_k import offer
from dgl_hvgae.kernels.walks import new_traces, scratch_of, scratch_size, walk


@kernel
def _nearest(
    moves: Moves,
    columns: Ints,
    which: int,
    damping: Floats,
    best: Ints,
    cosines: Floats,
    scratch: Floats,
    first: int,
    stride: int,
) -> None:
    sums, trace = scratch_of(moves, scratch[first])[0], new_traces(moves, np.int64(1))[0]
    for row in range(first, len(columns), stride):
        node = columns[row]
        walk(moves, np.int64(0), node, np.full(1, node, np.int32), sums, trace)
        shared = np.empty(trace.counts[0], np.float32)
        for at in range(len(shared)):
            shared[at] = (
                trace.values[at, which] * np.sign(trace.values[at, 0]) * (damping[trace.ends[at]] * damping[node])
            )
        offer(shared, np.int64(0), best[row], cosines[row])
        for at in range(best.shape[1]):
            if best[row, at] >= 0:
                best[row, at] = trace.ends[best[row, at]]


def nearest(matrix: sp.csr_matrix, count: int, columns: Ints | None = None) -> sp.csr_matrix:
    """For each of `columns`, or of all, the `count` others that share most of its rows, with the cosine⁴."""
    damping = (2 + matrix.getnnz(axis=0)).astype(np.float32) ** np.float32(-0.5)
    found = _best_columns(matrix, columns, count, 3, damping, STEP_BUDGET)
    found.data **= 4
    return found


def neighbours(matrix: sp.csr_matrix, count: int, budget: int, columns: Ints | None = None) -> sp.csr_matrix:
    """For each of `columns`, the `count` others with the largest entries in NᵀN, where N is normalised by degrees.

    Unlike in `nearest`, a long row counts for little, so leaving those out for the `budget` changes little.
    """
    degrees = np.maximum(matrix.getnnz(axis=0), 1).astype(np.float32)
    damping = np.sqrt(degrees / (degrees + degrees.mean(dtype=np.float32)))  # one shared row proves little
    return _best_columns(matrix, columns, count, 1, damping, budget)


def _best_columns(
    matrix: sp.csr_matrix, columns: Ints | None, count: int, which: int, damping: Floats, budget: int
) -> sp.csr_matrix:
    """`which` is the measure that counts."""
    columns = np.arange(matrix.shape[1]) if columns is None else columns
    best, cosines = np.full((len(columns), count), -1, np.int32), np.zeros((len(columns), count), np.float32)
    moves = moves_along(pack_steps([matrix.T.tocsr(), matrix]), [False, False], [[0, 1]], budget)
    with zeroed(scratch_size(moves)) as scratch:
        run_strided(_nearest, moves, columns.astype(np.int64), which, damping, best, cosines, scratch)
    found = best >= 0
    arrays = cosines[found], best[found], np.append(0, np.cumsum(found.sum(1)))
    return sp.csr_matrix(arrays, (len(columns), matrix.shape[1]))
