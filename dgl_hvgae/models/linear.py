"""Linear auto-encoders of one relation, each as two factors. The default model and the baselines share them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Arrays, Floats, Ints
from dgl_hvgae.kernels.linear import add_outer_products, quadratic_forms, times_sparse

EASE_RIDGE = 1.5  # times the mean degree
KERNEL_RIDGE, KERNEL_SLOPE = 2.0, 0.3
OTHER_LINKS = 0.7  # their weight in the kernel
MOST_SIDE_PRODUCTS = 2e8
RANK = 64
SPARSE_PARTS = ("data", "indices", "indptr", "shape")
MOST_SINGLE_CONDITION = 1e5  # past this bound on the condition number, single precision is too coarse


class LinearModel(NamedTuple):
    """The score of (s, t) is `factors[0][s] · factors[1][t]`."""

    factors: tuple[Floats | sp.csr_matrix, Floats | sp.csr_matrix]

    def arrays(self) -> Arrays:
        """The factors as contiguous arrays, from which `of` makes them again without a copy."""
        arrays: Arrays = {}
        for end, factor in enumerate(self.factors):
            if isinstance(factor, np.ndarray):
                arrays |= {f"{end}.dense": factor} if factor.flags.c_contiguous else {f"{end}.turned": factor.T}
            else:
                arrays |= {f"{end}.{part}": np.asarray(getattr(factor, part)) for part in SPARSE_PARTS}
        return arrays

    @classmethod
    def of(cls, arrays: Arrays) -> "LinearModel":
        def factor(end: int) -> Floats | sp.csr_matrix:
            if f"{end}.shape" not in arrays:
                return arrays[f"{end}.dense"] if f"{end}.dense" in arrays else arrays[f"{end}.turned"].T
            *parts, shape = (arrays[f"{end}.{part}"] for part in SPARSE_PARTS)
            return sp.csr_matrix(tuple(parts), tuple(shape))

        return cls((factor(0), factor(1)))

    def rows(self, nodes: Ints, reverse: bool = False) -> Floats:
        query, candidate = self.factors[reverse][nodes], self.factors[not reverse]
        if not isinstance(candidate, np.ndarray):
            if len(nodes) == 1:
                return (candidate @ query[0])[None]
            rows = np.empty((len(nodes), candidate.shape[0]), np.float32)
            times_sparse(query, candidate.indptr, candidate.indices, candidate.data, rows)
            return rows
        if not isinstance(query, np.ndarray):
            if candidate.flags.f_contiguous:
                return query @ candidate.T
            used = np.unique(query.indices)  # SciPy would copy the whole of `candidate` to turn it
            return query[:, used] @ candidate.T[used]
        return (torch.from_numpy(query) @ torch.from_numpy(candidate).T).numpy()


def is_wide(matrix: sp.csr_matrix) -> bool:
    return matrix.shape[0] <= matrix.shape[1]


def ease_penalty(matrix: sp.csr_matrix, ridge: float = EASE_RIDGE) -> float:
    """`ridge` times the mean degree of the smaller end."""
    return ridge * max(matrix.nnz / max(min(matrix.shape), 1), 1e-6)


def ease(matrix: sp.csr_matrix, penalty: float) -> LinearModel:
    """EASE (Steck, 2019) at the zeros of X: -X P / diag(P), with P = (XᵀX + λI)⁻¹.

    Where X has fewer rows than columns, X P = K X and λ P_tt = 1 - x_tᵀ K x_t, with the smaller K = (XXᵀ + λI)⁻¹.
    """
    tall = (matrix.T if is_wide(matrix) else matrix).tocsr()
    gram = _gram(tall)
    is_tame = float(gram.sum(1).max()) < MOST_SINGLE_CONDITION * penalty
    inverse = _inverse(gram if is_tame else gram.double(), penalty)
    if not is_wide(matrix):
        return LinearModel((tall, (inverse / -inverse.diagonal()).T))
    slack = np.maximum(1 - quadratic_forms(inverse, tall.indptr, tall.indices), 1e-3)
    return LinearModel((inverse, (sp.diags(-penalty / slack) @ tall).tocsr()))


def kernel_regression(matrix: sp.csr_matrix, other_links: Sequence[sp.csr_matrix]) -> LinearModel:
    """Each node of the smaller end as a blend of those like it, in this relation and in its `other_links`."""
    return blended(matrix, kernel_blend(descriptions(matrix, other_links)), of_sources=is_wide(matrix))


def descriptions(matrix: sp.csr_matrix, other_links: Sequence[sp.csr_matrix]) -> sp.csr_matrix:
    """A column for each node of the smaller end, and a row for each neighbour that such a node can have."""
    tall = (matrix.T if is_wide(matrix) else matrix).tocsr()
    return sp.vstack([tall, *(OTHER_LINKS * _shortest_rows(other.T.tocsr()) for other in other_links)], format="csr")


def kernel_damping(counts: Ints) -> Floats:
    """The weight of a neighbour that so many nodes have."""
    return (1 + counts).astype(np.float32) ** -0.15


def kernel_blend(described: sp.csr_matrix) -> Floats:
    """Columns by columns. The kernel is cos² + 0.3 cos, so near twins count for much more than in a linear model."""
    damping = sp.diags(kernel_damping(described.getnnz(axis=1)))
    cosine = _gram(damping @ described)
    lengths = cosine.diagonal().clamp(min=1e-6).sqrt()
    cosine.div_(lengths).div_(lengths[:, None])
    return -_inverse(cosine.mul_(cosine + KERNEL_SLOPE), (1 + KERNEL_SLOPE) * KERNEL_RIDGE)


def blended(matrix: sp.csr_matrix, blend: Floats, of_sources: bool) -> LinearModel:
    return LinearModel((blend, matrix.T.tocsr()) if of_sources else (matrix, blend.T))


def low_rank(matrix: sp.csr_matrix) -> LinearModel:
    """Where both ends are large: the projection of X on the leading directions of its degree-normalised form."""
    rows, columns = (np.sqrt(1 + matrix.getnnz(axis=axis)).astype(np.float32) for axis in (1, 0))
    normalised = (sp.diags(1 / rows) @ matrix @ sp.diags(1 / columns)).tocsr()
    basis = leading_directions(normalised, RANK, np.zeros(matrix.shape[1], np.float32))
    return LinearModel((normalised @ basis * rows[:, None], basis * columns[:, None]))


def leading_directions(matrix: sp.csr_matrix, count: int, mean: Floats) -> Floats:
    """An orthonormal basis near the first right singular vectors of `matrix - mean`, which is never made dense."""
    basis = np.random.default_rng(0).standard_normal((len(mean), min(count, len(mean))), np.float32)
    for _ in range(4):
        basis = torch.linalg.qr(torch.from_numpy(matrix.T @ (matrix @ basis - mean @ basis)))[0].contiguous().numpy()
    return basis


def _shortest_rows(matrix: sp.csr_matrix) -> sp.csr_matrix:
    """Without the hubs, which cost most and say least."""
    lengths = np.diff(matrix.indptr)
    order = np.argsort(lengths, kind="stable")
    return matrix[order[np.cumsum(np.square(lengths[order], dtype=float)) <= MOST_SIDE_PRODUCTS]]


def _gram(tall: sp.csr_matrix) -> torch.Tensor:
    gram = np.zeros((tall.shape[1], tall.shape[1]), np.float32)
    add_outer_products(tall.indptr, tall.indices, tall.data, gram)
    return torch.from_numpy(gram)


def _inverse(gram: torch.Tensor, ridge: float) -> Floats:
    gram.diagonal().add_(ridge)
    return np.ascontiguousarray(torch.cholesky_inverse(torch.linalg.cholesky(gram)).numpy().T, np.float32)
