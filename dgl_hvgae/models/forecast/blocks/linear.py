"""Linear models of the decayed counts: EASE among the targets most in demand, and two of low rank."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.kernels.products import largest_entries
from dgl_hvgae.models.evidence.attributes import unit_rows
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET
from dgl_hvgae.models.forecast.past import LONGEST_PROFILE, Past
from dgl_hvgae.models.forecast.signals import ProductSignal, Signal, damped, scaled, sums
from dgl_hvgae.models.linear import RANK, ease, leading_directions

REASON = "linear models of the relation"
MOST_SOLVED = 2500  # targets
RIDGE = 4.0  # times the mean of the Gram matrix's diagonal


def signals(past: Past) -> Iterator[Signal]:
    occasions, seen = past.occasions, np.flatnonzero(past.seen[TARGET])
    counts = occasions.matrix(np.sqrt(occasions.decayed(4.0)).clip(max=1.5))
    counts = damped(largest_entries(counts, 3 * LONGEST_PROFILE), 0.25)

    demand = occasions.by_node(TARGET, occasions.decayed(1.0))
    solved = np.sort(np.argsort(-demand, kind="stable")[: min(MOST_SOLVED, len(seen))])
    weights = _ease_weights(counts[:, solved])
    for life in (4.0, 0.5):
        factors = past.profiles(life)[:, solved], weights
        yield ProductSignal.of(past, REASON, f"EASE, half-life {life:g}", factors, solved)

    spread = (sums(counts, 0)[seen] + 1) ** 0.25
    normalised = scaled(counts[:, seen], columns=1 / spread)
    basis = leading_directions(normalised, RANK, np.zeros(len(seen), np.float32))
    codes = normalised @ basis
    codes[~past.seen[SOURCE]] = codes[past.seen[SOURCE]].mean(axis=0)  # one with no events is like the average
    yield ProductSignal.of(past, REASON, "low rank", (codes, basis.T * spread), seen)
    codes = unit_rows(codes)
    recent = _regression(codes, occasions.matrix(occasions.decayed(0.5)))
    yield ProductSignal.of(past, REASON, "low rank, lately", (codes, recent))


def _ease_weights(counts: sp.csr_matrix) -> Floats:
    """Targets by targets, with 0 on the diagonal."""
    size = counts.shape[1]
    counts.resize(max(counts.shape[0], size + 1), size)  # so that the solver works from the targets' side
    weights = np.ascontiguousarray(ease(counts, RIDGE * float(counts.power(2).sum()) / size + 1e-3).factors[1].T)
    np.fill_diagonal(weights, 0)
    return weights


def _regression(codes: Floats, recent: sp.csr_matrix) -> Floats:
    """(rank, targets): the ridge regression from a source's code to the shares of its `recent` events."""
    weighted = damped(recent, 0.5)
    gram = (codes * sums(weighted, 1)[:, None]).T @ codes
    return np.linalg.solve(gram + np.eye(len(gram)) * (np.trace(gram) / len(gram) + 1e-6), (weighted.T @ codes).T)
