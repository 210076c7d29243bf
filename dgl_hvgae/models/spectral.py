"""A graph filter whose cost for one pair does not grow with the graph.

The response p of a `GraphFilter` is near a straight line k λ on all but the leading eigenvalues of NᵀN. So

    p(NᵀN) ≈ k NᵀN + V (p(Λ) - k Λ) Vᵀ

with the leading directions V. The first term is a walk that meets in the middle, and the second an inner product.
"""

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.kernels.inverted_file import Lists
from dgl_hvgae.kernels.spectral import Spectrum
from dgl_hvgae.kernels.sums import sum_rows
from dgl_hvgae.models.graph_filter import SCORE_POWER, SIGNAL_POWER, shrinkage_response, smoothed_degrees
from dgl_hvgae.models.vector_index import index_vectors

RANK = 128
ITERATIONS = 4
STEEPNESS, KNEE = 3, 1.2


def solve_spectrum(matrix: sp.csr_matrix) -> tuple[Spectrum, Lists]:
    """The filter of a binary matrix, and the index of its targets' vectors."""
    degrees, columns = smoothed_degrees(matrix), matrix.T.tocsr()
    values, vectors = _leading_pairs(matrix, columns, degrees)
    largest = max(float(values[-1]), 1e-6)
    response = shrinkage_response(matrix, degrees, largest, STEEPNESS, KNEE)(values / largest)
    slope = response[0] / max(values[0], 1e-6)
    signal, score, root = (degrees[1] ** np.float32(power) for power in (-SIGNAL_POWER, SCORE_POWER, -0.5))
    vectors *= score[:, None]
    spectrum = Spectrum(
        columns.indptr.astype(np.int32, copy=False),
        columns.indices.astype(np.int32, copy=False).view(np.uint32),
        1 / degrees[0],
        np.column_stack([signal * root, signal / score, score * root]),
        np.array([response, response - slope * values], np.float32),
        np.array([slope], np.float32),
    )
    return spectrum, index_vectors(vectors)


def _leading_pairs(matrix: sp.csr_matrix, columns: sp.csr_matrix, degrees: list[Floats]) -> tuple[Floats, Floats]:
    """Ascending eigenvalues of NᵀN and their directions, by a few steps of subspace iteration."""
    left, right = (sp.diags(each**-0.5) for each in degrees)
    forward, back = (left @ matrix @ right).tocsr(), (right @ columns @ left).tocsr()
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], RANK), np.float32)
    for _ in range(ITERATIONS):
        basis = _product(back, _product(forward, basis))
        lengths, axes = _gram_pairs(basis)
        basis = _rotated(basis, axes * (lengths > 1e-6 * lengths[-1]) / lengths.clamp(min=1e-30).sqrt())
    values, axes = _gram_pairs(_product(forward, basis))
    return values.clamp(min=0).numpy(), _rotated(basis, axes)


def _product(matrix: sp.csr_matrix, table: Floats) -> Floats:
    out = np.empty((matrix.shape[0], table.shape[1]), np.float32)
    sum_rows(matrix.indptr, matrix.indices, matrix.data, table, out)
    return out


def _gram_pairs(columns: Floats) -> tuple[torch.Tensor, torch.Tensor]:
    tall = torch.from_numpy(columns)
    values, axes = torch.linalg.eigh((tall.T @ tall).double())
    return values.float(), axes.float()


def _rotated(basis: Floats, axes: torch.Tensor) -> Floats:
    return torch.mm(torch.from_numpy(basis), axes, out=torch.from_numpy(np.empty_like(basis))).numpy()
