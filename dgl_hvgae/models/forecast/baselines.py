"""Simple forecasts that a backtest sets beside the model. Each has a few settings, and its default comes first."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.models.forecast.neighbours import similar_sources
from dgl_hvgae.models.forecast.occasions import TARGET
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import scaled, sums

Rows = Callable[[Ints], Floats]  # from sources to the scores of all targets
Variants = Iterator[tuple[str, Rows]]  # by the setting's name
HALF_LIVES = (4.0, 1.0, 0.25, 16.0)
OWN_SHARES = (0.7, 0.3)
TIE_BREAK = 1e-9


class Baseline(NamedTuple):
    title: str
    variants: Callable[[Past], Variants]


def _again(past: Past) -> Variants:
    """The pair's decayed count, and recent popularity where that is equal."""
    for life in HALF_LIVES:
        counts = past.occasions.matrix(past.occasions.decayed(life))
        yield f"half-life {life:g}", partial(_rows, counts, None, TIE_BREAK * _popularity(past, 0.5))


def _popular(past: Past) -> Variants:
    for life in (0.25, 0.08, 1.0, 4.0):
        yield (
            f"half-life {life:g}",
            partial(_rows, sp.csr_matrix(past.shape, dtype=np.float32), None, _popularity(past, life)),
        )


def _neighbours(past: Past) -> Variants:
    """A source's decayed shares blended with those of its nearest sources, after TIFU-KNN (Hu et al., 2020)."""
    alike = similar_sources(past)
    alike = scaled(alike, rows=1 / (sums(alike, 1) + 1e-12))
    for life in HALF_LIVES[:2]:
        counts = past.occasions.matrix(past.occasions.decayed(life))
        shares = scaled(counts, rows=1 / (sums(counts, 1) + 1e-12))
        for own in OWN_SHARES:
            blend = ((1 - own) * alike + own * sp.identity(past.shape[0], np.float32)).tocsr()
            yield (
                f"half-life {life:g}, own share {own}",
                partial(_rows, blend, shares, TIE_BREAK * _popularity(past, 0.5)),
            )


def _popularity(past: Past, half_life: float) -> Floats:
    counts = past.occasions.by_node(TARGET, past.occasions.decayed(half_life))
    return (counts / counts.max()).astype(np.float32)


def _rows(left: sp.csr_matrix, right: sp.csr_matrix | None, by_target: Floats, nodes: Ints) -> Floats:
    return (left[nodes] if right is None else left[nodes] @ right).toarray() + by_target


BASELINES = {
    "again": Baseline("the same again", _again),
    "popularity": Baseline("recent popularity", _popular),
    "neighbours": Baseline("decayed neighbours", _neighbours),
}
