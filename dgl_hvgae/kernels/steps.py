"""The steps of typed paths, packed for the kernels that walk them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask

STEP_BUDGET = 100_000  # links followed in one step


class Steps(NamedTuple):
    """The CSR matrices of several steps, end to end."""

    bounds: Ints  # (steps + 1, 4): where each starts in `indptr`, in `indices`, in `damping` and in `weights`
    indptr: Ints
    indices: Ints
    weights: Floats  # a step whose weights are all 1 has just one
    damping: Floats  # 1 / √degree of each column

    def matrix(self, step: int) -> sp.csr_matrix:
        """One step's matrix, which shares these arrays."""
        rows, links, columns, weights = map(slice, *self.bounds[step : step + 2].tolist())
        data, count = self.weights[weights], links.stop - links.start
        arrays = (
            data if len(data) == count else np.broadcast_to(data, count),
            self.indices[links].view(np.int32),
            self.indptr[rows],
        )
        matrix = sp.csr_matrix((rows.stop - rows.start - 1, columns.stop - columns.start), dtype=np.float32)
        matrix.data, matrix.indices, matrix.indptr = arrays  # the constructor would copy views of larger arrays
        return matrix


class Moves(NamedTuple):
    """Paths through `steps`. Their first step is read from `opening`, which differs only for nodes of no graph."""

    steps: Steps
    opening: Steps
    paths: Ints  # (paths, longest + 1) step numbers, padded with -1
    comes_home: Mask  # (steps,) whether it ends among the nodes where the paths start
    pulled_by: Ints  # (paths,) the step that undoes its last one, or -1 if it is never pulled
    budget: int
    widest: int


def pack_steps(matrices: Sequence[sp.csr_matrix]) -> Steps:
    weights = [matrix.data[:1] if (matrix.data == 1).all() else matrix.data for matrix in matrices]
    sizes = [(0, 0, 0, 0)]
    for matrix, data in zip(matrices, weights, strict=True):
        sizes.append((matrix.shape[0] + 1, matrix.nnz, matrix.shape[1], len(data)))
    degrees = np.concatenate([np.bincount(matrix.indices, minlength=matrix.shape[1]) for matrix in matrices])
    return Steps(
        np.cumsum(sizes, axis=0, dtype=np.int64),
        np.concatenate([matrix.indptr for matrix in matrices], dtype=np.int32),
        np.concatenate([matrix.indices for matrix in matrices], dtype=np.int32).view(np.uint32),
        np.concatenate(weights, dtype=np.float32),
        np.maximum(degrees, 1).astype(np.float32) ** np.float32(-0.5),
    )


def opened_by(moves: Moves, rows: Sequence[tuple[Ints, Floats]]) -> Moves:
    """The moves of the source -1, whose indices and weights in each step are given."""
    counts = np.array([len(indices) for indices, _ in rows], np.int32)
    bounds, indptr = np.zeros((len(rows) + 1, 4), np.int64), np.zeros(2 * len(rows), np.int32)
    bounds[:, 0], bounds[1:, 1::2], indptr[1::2] = np.arange(0, len(indptr) + 1, 2), counts.cumsum()[:, None], counts
    indices = np.concatenate([indices for indices, _ in rows], dtype=np.int32).view(np.uint32)
    opening = Steps(
        bounds, indptr, indices, np.concatenate([each for _, each in rows], dtype=np.float32), moves.steps.damping
    )
    for array, like in zip(opening, moves.steps, strict=True):
        array.flags.writeable = like.flags.writeable  # a type of its own would be compiled again
    return moves._replace(opening=opening)


def moves_along(
    steps: Steps,
    comes_home: Sequence[bool],
    paths: Sequence[Sequence[int]],
    budget: int = STEP_BUDGET,
    pulled_by: Sequence[int] | None = None,
) -> Moves:
    padded = np.full((len(paths), max(map(len, paths), default=1) + 1), -1, np.int64)
    for row, path in zip(padded, paths, strict=True):
        row[: len(path)] = path
    pulled = np.array([-1] * len(paths) if pulled_by is None else pulled_by, np.int64)
    widest = int(np.diff(steps.bounds[:, ::2], axis=0).max())
    return Moves(steps, steps, padded, np.array(comes_home, bool), pulled, budget, widest)
