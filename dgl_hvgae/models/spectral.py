"""A graph filter whose cost for one pair does not grow with the graph.

The response p of a `GraphFilter` is near a straight line k λ on all but the leading eigenvalues of NᵀN. So

    p(NᵀN) ≈ k NᵀN + V (p(Λ) - k Λ) Vᵀ

with the leading directions V. The first term is a walk that meets in the middle, and the second an inner product.
"""

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.inverted_file import Lists
from dgl_hvgae.kernels.spectral import QueryLinks, Spectrum, project
from dgl_hvgae.kernels.sums import sum_rows
from dgl_hvgae.models.graph_filter import SCORE_POWER, SIGNAL_POWER, shrinkage_response, smoothed_degrees
from dgl_hvgae.models.vector_index import index_vectors, with_vectors

RANK = 128
ITERATIONS = 4
STEEPNESS, KNEE = 3, 1.2
MOST_GROWTH = 1.5  # of a target's number of links, either way, for which its solved vector still stands


def solve_spectrum(matrix: sp.csr_matrix) -> tuple[Spectrum, Lists]:
    """The filter of a binary matrix, and the index of its targets' vectors."""
    degrees, columns = smoothed_degrees(matrix), matrix.T.tocsr()
    values, vectors = _leading_pairs(matrix, columns, degrees)
    largest = max(float(values[-1]), 1e-6)
    response = shrinkage_response(matrix, degrees, largest, STEEPNESS, KNEE)(values / largest)
    slope = response[0] / max(values[0], 1e-6)
    vectors *= degrees[1][:, None] ** np.float32(SCORE_POWER)
    responses = np.array([response, response - slope * values], np.float32)
    return _spectrum(columns, degrees, responses, np.array([slope], np.float32)), index_vectors(vectors)


def folded_spectrum(
    spectrum: Spectrum, lists: Lists, matrix: sp.csr_matrix, earlier_rows: Ints, solved_links: Ints
) -> tuple[Spectrum, Lists]:
    """The filter of a changed matrix along the old directions. Its targets had `solved_links` when those were solved.

    A target with far more or fewer links now gets its row of NᵀN V Λ⁻¹. Only the other targets' vectors enter that, as
    a vector that fed back into itself would grow with every update.
    """
    degrees, columns = smoothed_degrees(matrix), matrix.T.tocsr()
    links, before = np.diff(columns.indptr), np.diff(spectrum.indptr)[earlier_rows]
    is_settled = (earlier_rows >= 0) & (links <= MOST_GROWTH * solved_links) & (solved_links <= MOST_GROWTH * links)
    changed = np.flatnonzero(~is_settled & ((earlier_rows < 0) | (links != before)))
    folded = _spectrum(columns, degrees, spectrum.responses, spectrum.slope)
    scales = np.zeros_like(folded.target_scales)
    scales[:, 1] = is_settled * degrees[1] ** np.float32(-0.5 - SCORE_POWER)
    own = columns[changed]
    sources = np.unique(own.indices)
    asked = QueryLinks(matrix.indptr, matrix.indices, sources.astype(np.int64))
    sums = project(folded._replace(target_scales=scales), lists._replace(places=lists.places[earlier_rows]), asked)
    values = (spectrum.responses[0] - spectrum.responses[1]) / spectrum.slope
    vectors = own[:, sources] @ (sums * folded.source_scales[sources, None]) / values
    vectors *= degrees[1][changed, None] ** np.float32(SCORE_POWER - 0.5)
    return folded, with_vectors(lists, earlier_rows, changed, vectors.astype(np.float32))


def _spectrum(columns: sp.csr_matrix, degrees: list[Floats], responses: Floats, slope: Floats) -> Spectrum:
    signal, score, root = (degrees[1] ** np.float32(power) for power in (-SIGNAL_POWER, SCORE_POWER, -0.5))
    return Spectrum(
        columns.indptr.astype(np.int32, copy=False),
        columns.indices.astype(np.int32, copy=False).view(np.uint32),
        1 / degrees[0],
        np.column_stack([signal * root, signal / score, score * root]),
        responses,
        slope,
    )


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
