"""Ranking figures of one relation: with intervals, and by the source's degree."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.scoring.metrics import RANKING_METRICS, ranking_figures, ranking_totals
from dgl_hvgae.scoring.queries import HeldOut, Queries
from dgl_hvgae.scoring.ranks import Ranks
from dgl_hvgae.scoring.scorer import blocks

RESAMPLES = 400
INTERVAL_PERCENTILES = (2.5, 97.5)
DEGREE_BANDS = {"0": 0, "1-2": 1, "3-9": 3, "10-99": 10, "100+": 100}  # each band's lowest degree
UNSEEN_BAND = "unseen"


@dataclass(frozen=True, eq=False)
class Ranking:
    figures: dict[str, float]
    resampled: Floats  # (RESAMPLES, metrics); every scorer gets the same resamples, so differences are paired

    def draws(self, metric: str) -> Floats:
        return self.resampled[:, list(RANKING_METRICS).index(metric)]

    def intervals(self) -> dict[str, list[float]]:
        return dict(zip(RANKING_METRICS, interval(self.resampled).T.tolist(), strict=True))


def interval(draws: Floats) -> Floats:
    return np.percentile(draws, INTERVAL_PERCENTILES, axis=0)


def summarise(held: HeldOut, queries: Queries, ranks: Ranks) -> Ranking:
    """The bootstrap draws whole sources, as the links of one source succeed and fail together."""
    totals = ranking_totals(queries, ranks, queries.counted)[:, :, np.unique(queries.asker[queries.counted])]
    count, rng = totals.shape[2], held.rng("bootstrap", queries.relation)
    sums = np.empty((RESAMPLES, *totals.shape[:2]))
    for block in blocks(RESAMPLES, count):
        size = len(sums[block])
        drawn = rng.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        times = np.bincount(drawn.ravel(), minlength=size * count).reshape(size, count)
        sums[block] = np.tensordot(times.astype(float), totals, (1, 2))
    return Ranking(ranking_figures(totals), sums[:, :, 0] / sums[:, :, 1])


def pooled(rankings: list[Ranking], weights: list[int]) -> Ranking:
    means = np.average([list(ranking.figures.values()) for ranking in rankings], axis=0, weights=weights)
    resampled = np.average([ranking.resampled for ranking in rankings], axis=0, weights=weights)
    return Ranking(dict(zip(RANKING_METRICS, means.tolist(), strict=True)), resampled)


def by_degree(queries: Queries, ranks: Ranks, degrees: Ints) -> list[dict[str, Any]]:
    """A row for each band of training degree, and one for links with an end that training never saw."""
    band = np.digitize(degrees[queries.nodes[queries.asker]], list(DEGREE_BANDS.values())) - 1
    groups = {name: queries.seen & (band == at) for at, name in enumerate(DEGREE_BANDS)} | {UNSEEN_BAND: ~queries.seen}
    return [
        {"degree": name, "links": int(chosen.sum()), **ranking_figures(ranking_totals(queries, ranks, chosen))}
        for name, chosen in groups.items()
        if chosen.any()
    ]
