"""Parts of a product of two matrices: chosen entries, or each row's largest."""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.top_k import offer

Csr = tuple[Ints, Ints, Floats]  # indptr, indices, data


def _csr(matrix: sp.csr_matrix) -> Csr:
    """One set of types, so that each kernel is compiled once."""
    dtypes = (np.int64, np.int32, np.float32)
    indptr, indices, data = map(np.asarray, (matrix.indptr, matrix.indices, matrix.data), dtypes)
    return indptr, indices, data


@kernel
def _entries_of_dense(
    left: Csr, right: Floats, starts: Ints, columns: Ints, out: Floats, first: int, stride: int
) -> None:
    indptr, indices, data = left
    for row in range(first, len(starts) - 1, stride):
        for entry in range(indptr[row], indptr[row + 1]):
            value, factors = data[entry], right[indices[entry]]
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                out[at] += value * factors[np.uint32(columns[at])]


@kernel
def _add_row(left: Csr, right: Csr, row: int, sums: Floats, reached: Ints) -> int:
    """Add a row of the product to `sums`, list the columns that it reaches, and count them."""
    indptr, indices, data = right
    count = 0
    for entry in range(left[0][row], left[0][row + 1]):
        inner, value = left[1][entry], left[2][entry]
        for link in range(np.uint64(indptr[inner]), np.uint64(indptr[inner + 1])):
            column, term = np.uint32(indices[link]), value * data[link]
            reached[count] = column
            count += (sums[column] == 0) & (term > 0)
            sums[column] += term
    return count


@kernel
def _entries_of_sparse(
    left: Csr, right: Csr, width: int, starts: Ints, columns: Ints, out: Floats, first: int, stride: int
) -> None:
    sums, reached = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(first, len(starts) - 1, stride):
        count = _add_row(left, right, row, sums, reached)
        for at in range(starts[row], starts[row + 1]):
            out[at] = sums[columns[at]]
        for at in range(count):
            sums[reached[at]] = 0


def product_entries(left: sp.csr_matrix, right: Floats | sp.csr_matrix, starts: Ints, columns: Ints) -> Floats:
    """Of each row i of `left @ right`, the entries in `columns[starts[i]:starts[i + 1]]`.

    If `right` is sparse, neither may hold a value below 0.
    """
    out, columns = np.zeros(len(columns), np.float32), columns.astype(np.int32)
    if isinstance(right, np.ndarray):
        run_strided(_entries_of_dense, _csr(left), right, starts, columns, out)
    else:
        run_strided(_entries_of_sparse, _csr(left), _csr(right), right.shape[1], starts, columns, out)
    return out


@kernel
def _add_asinh(left: Csr, right: Csr, weight: float, out: Floats, first: int, stride: int) -> None:
    sums, reached = np.zeros(out.shape[1], np.float32), np.empty(out.shape[1] + 1, np.int32)
    for row in range(first, len(out), stride):
        for column in reached[: _add_row(left, right, row, sums, reached)]:
            value, sums[column] = sums[column], 0
            out[row, column] += weight * np.log(value + np.sqrt(value * value + np.float32(1)))


def add_asinh_of_product(left: sp.csr_matrix, right: sp.csr_matrix, weight: float, out: Floats) -> None:
    """`out += weight * asinh(left @ right)`. Neither may hold a value below 0."""
    run_strided(_add_asinh, _csr(left), _csr(right), np.float32(weight), out)


@kernel
def _largest(
    left: Csr, right: Csr, width: int, without_diagonal: bool, best: Ints, values: Floats, first: int, stride: int
) -> None:
    sums, reached = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(first, len(best), stride):
        count = _add_row(left, right, row, sums, reached)
        if without_diagonal:
            sums[row] = 0
        found = np.empty(count, np.float32)
        for at in range(count):
            found[at], sums[reached[at]] = sums[reached[at]], 0
        offer(found, 0, best[row], values[row])
        for at in range(best.shape[1]):
            if best[row, at] >= 0:
                best[row, at] = reached[best[row, at]]


def largest_of_product(
    left: sp.csr_matrix, right: sp.csr_matrix, count: int, without_diagonal: bool = False
) -> sp.csr_matrix:
    """`left @ right` with only the `count` largest entries of each row. Neither may hold a value below 0."""
    shape = left.shape[0], right.shape[1]
    best, values = (np.full((shape[0], min(count, shape[1])), *fill) for fill in ((-1, np.int32), (0, np.float32)))
    run_strided(_largest, _csr(left), _csr(right), shape[1], without_diagonal, best, values)
    found = best >= 0
    return sp.csr_matrix((values[found], best[found], np.append(0, np.cumsum(found.sum(1)))), shape)


def largest_entries(matrix: sp.csr_matrix, count: int) -> sp.csr_matrix:
    """`matrix` with only the `count` largest entries of each row."""
    is_long = np.diff(matrix.indptr) > count
    if not is_long.any():
        return matrix
    cut = largest_of_product(matrix[is_long], sp.identity(matrix.shape[1], np.float32, "csr"), count)
    return sp.vstack([matrix[~is_long], cut], format="csr")[np.argsort(np.argsort(is_long, kind="stable"))]
