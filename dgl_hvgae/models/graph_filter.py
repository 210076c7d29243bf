"""A polynomial graph filter of one relation: a linear model that needs no solving, however large both ends are."""

from collections.abc import Callable, Iterator
from copy import copy

import numpy as np
import scipy.sparse as sp
import torch
from numpy.polynomial import Chebyshev

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.graph_filter import sum_neighbours
from dgl_hvgae.kernels.simd import LANES

DEGREE = 6
# Added to each degree, as shares of its end's mean. Without them, tiny groups of nodes crowd the top of the spectrum.
SOURCE_SMOOTHING, TARGET_SMOOTHING = 1.0, 0.2
SIGNAL_POWER, SCORE_POWER = 0.2, 0.3
POWER_ITERATIONS = 12


class GraphFilter:
    """The scores X Dₜ^-0.2 p(NᵀN) Dₜ^0.3 of a binary matrix X, with N = Dₛ^-½ X Dₜ^-½ and smoothed degrees D.

    p(λ) = Σ cₖ Tₖ(2λ / λₘₐₓ - 1) for k from 1, in Chebyshev polynomials as in ChebyCF (Kim et al., 2025). A constant
    term would change only the scores of known links. A node's scores take two passes over the links for each term.
    """

    def __init__(self, matrix: sp.csr_matrix) -> None:
        self.matrices, self._asking = (matrix, matrix.T.tocsr()), matrix
        self.degrees = smoothed_degrees(matrix)
        # It steps by Dₜ⁻¹ Xᵀ Dₛ⁻¹ X = Dₜ^-½ NᵀN Dₜ^½, which needs no weight for each link.
        self._powers = [self.degrees[1] ** np.float32(power) for power in (-SIGNAL_POWER, SCORE_POWER)]
        self._roots = np.sqrt(self.degrees[1])
        self.largest_eigenvalue = self._spectral_bound()
        self._step_scales = np.float32(4 / self.largest_eigenvalue) / self.degrees[0], 1 / self.degrees[1]

    def shrinkage(self, steepness: float, knee: float) -> Floats:
        """The coefficients of `shrinkage_response`."""
        response = shrinkage_response(self.matrices[0], self.degrees, self.largest_eigenvalue, steepness, knee)
        return coefficients_of(response)

    def for_sources(self, links: sp.csr_matrix) -> "GraphFilter":
        """The same filter, asked by other sources."""
        folded = copy(self)
        folded._asking = links
        return folded

    def rows(self, nodes: Ints, coefficients: Floats, reverse: bool = False) -> Floats:
        """(filters, nodes, candidates) for `coefficients` (filters, terms). With `reverse` the nodes are targets."""
        rows = _empty(len(coefficients), len(nodes), self.matrices[reverse].shape[1])
        ones, summed = np.ones(rows.shape[2], np.float32), _empty(rows.shape[2], LANES)
        scales = torch.from_numpy(self._powers[not reverse] * self._roots)[:, None]
        for tile, filtered in self._tiles(nodes, coefficients, reverse):
            for out, scores in zip(rows[:, tile], filtered.mul_(scales), strict=True):
                if reverse:
                    self._sum(0, ones, scores, summed)
                out.copy_((summed if reverse else scores).T[: len(out)])
        return rows.numpy()

    def _tiles(self, nodes: Ints, coefficients: Floats, reverse: bool) -> Iterator[tuple[slice, torch.Tensor]]:
        """The filtered signals (filters, targets, LANES) of `LANES` nodes at a time, each good until the next."""
        sources, targets = self.matrices[0].shape
        terms, between = _empty(coefficients.shape[1] + 1, targets, LANES), _empty(sources, LANES)
        filtered, scales = _empty(len(coefficients), targets, LANES), self._powers[reverse] / self._roots
        for first in range(0, len(nodes), LANES):
            tile, signal = slice(first, first + LANES), terms[0].zero_().numpy()
            if reverse:
                signal[nodes[tile], np.arange(len(nodes[tile]))] = scales[nodes[tile]]
            else:
                links = self._asking[nodes[tile]].tocoo()
                signal[links.col, links.row] = scales[links.col]
            for order in range(1, len(terms)):
                self._sum(0, self._step_scales[0], terms[order - 1], between)
                self._sum(1, self._step_scales[1], between, terms[order])
                terms[order].sub_(terms[order - 1], alpha=2)
                if order == 1:
                    terms[order].mul_(0.5)
                else:
                    terms[order].sub_(terms[order - 2])
            # Sums in a fixed order, so that a node's scores do not depend on the others in its tile.
            for out, weights in zip(filtered.zero_(), coefficients.tolist(), strict=True):
                for term, weight in zip(terms[1:], weights, strict=True):
                    out.add_(term, alpha=weight)
            yield tile, filtered

    def _spectral_bound(self) -> float:
        """At least the largest eigenvalue, by Collatz and Wielandt: past it, a polynomial would grow without limit."""
        vector, bound = np.ones(self.matrices[0].shape[1]), 1.0
        for _ in range(POWER_ITERATIONS):
            stepped = self.matrices[1] @ (self.matrices[0] @ vector / self.degrees[0]) / self.degrees[1]
            bound = float((stepped / vector).max(initial=1e-6))
            vector = stepped / bound + 1e-30
        return bound

    def _sum(self, end: int, scales: Floats, table: torch.Tensor, out: torch.Tensor) -> None:
        sum_neighbours(self.matrices[end].indptr, self.matrices[end].indices, scales, table.numpy(), out.numpy())


def smoothed_degrees(matrix: sp.csr_matrix) -> list[Floats]:
    return [
        matrix.getnnz(axis=axis).astype(np.float32) + np.float32(smoothing * max(matrix.nnz / max(size, 1), 1))
        for axis, size, smoothing in zip((1, 0), matrix.shape, (SOURCE_SMOOTHING, TARGET_SMOOTHING), strict=True)
    ]


def shrinkage_response(
    matrix: sp.csr_matrix, degrees: list[Floats], largest_eigenvalue: float, steepness: float, knee: float
) -> Callable[[Floats], Floats]:
    """λᵐ / (λᵐ + (κ e)ᵐ) as a function of λ / λₘₐₓ, with m the `steepness` and κ the `knee`, scaled to end at 1.

    e is where the eigenvalues of random links as dense would end (Marchenko and Pastur). So the directions that
    stand out from noise count alike and the others fade, and one knee suits graphs of any density.
    """
    trace = float(matrix @ (1 / degrees[1].astype(float)) @ (1 / degrees[0]))
    noise_edge = trace * sum(max(size, 1) ** -0.5 for size in matrix.shape) ** 2
    level = max((knee * noise_edge / largest_eigenvalue) ** steepness, 1e-30)
    return lambda share: (1 + level) * share**steepness / (share**steepness + level)


def coefficients_of(response: Callable[[Floats], Floats]) -> Floats:
    """The coefficients (DEGREE,) of the polynomial that is nearest to `response` of λ / λₘₐₓ."""
    return Chebyshev.interpolate(response, DEGREE, domain=[0, 1]).coef[1:]


def _empty(*shape: int) -> torch.Tensor:
    """NumPy asks for huge pages and torch does not, which matters to reads at random."""
    return torch.from_numpy(np.empty(shape, np.float32))
