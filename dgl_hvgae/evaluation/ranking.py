"""Ranking figures of one relation: with intervals, and for groups of links apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Mask
from dgl_hvgae.scoring.metrics import RANKING_METRICS, ranking_figures, ranking_totals
from dgl_hvgae.scoring.queries import HeldOut, Queries, source_degrees
from dgl_hvgae.scoring.ranks import NEVER_LISTED, Ranks
from dgl_hvgae.scoring.scorer import blocks

RESAMPLES = 400
INTERVAL_PERCENTILES = (2.5, 97.5)
DEGREE_BANDS = {"0": 0, "1-2": 1, "3-9": 3, "10-99": 10, "100+": 100}  # each band's lowest degree
NEW_SOURCE, UNSEEN, RETURN = "new", "unseen", "return"

Ranked = Sequence[tuple[Queries, Ranks]]  # from the sources' end, and perhaps from the targets'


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


def summarise(held: HeldOut, ranked: Ranked) -> Ranking:
    """The headline figures. The bootstrap draws whole nodes, as the links of one node succeed and fail together."""
    totals = _totals(held, ranked, [queries.in_headline for queries, _ in ranked])
    count, rng = totals.shape[2], held.rng("bootstrap", ranked[0][0].relation)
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


def by_degree(held: HeldOut, ranked: Ranked) -> list[dict[str, Any]]:
    """A row for each band of the query node's degree, and rows for new sources, unseen ends and return links."""
    groups, rows = [_groups(held, queries) for queries, _ in ranked], []
    for name in groups[0]:
        chosen = [masks[name] for masks in groups]
        if links := sum(int(mask.sum()) for mask in chosen):
            rows.append({"degree": name, "links": links, **ranking_figures(_totals(held, ranked, chosen))})
    return rows


def unseen_as_misses(held: HeldOut, ranked: Ranked) -> dict[str, float]:
    """The figures if no test link is found whose node or relation training never saw, and the number of such `links`.

    That is what a model scores which was given the training links alone, and so cannot be asked about the others.
    """
    relation = ranked[0][0].relation
    links, has_links = held.links(relation), len(held.evidence.links[relation]) > 0
    missed = [
        (queries, ranks._replace(above=np.where(queries.is_warm & has_links, ranks.above, NEVER_LISTED)))
        for queries, ranks in ranked
    ]
    figures = ranking_figures(_totals(held, missed, [queries.in_headline for queries, _ in ranked]))
    return {**figures, "links": int(np.count_nonzero(~(held.is_warm(relation, *links.ends()) & has_links)))}


def _groups(held: HeldOut, queries: Queries) -> dict[str, Mask]:
    degree = source_degrees(held.evidence, queries.relation, queries.reverse)[queries.nodes[queries.query]]
    band = np.digitize(degree, list(DEGREE_BANDS.values())) - 1
    is_new = (degree == 0) & (queries.relation in held.split.by_time) & ~queries.is_return
    is_usual = queries.is_warm & ~is_new & ~queries.is_return
    return {
        **{name: is_usual & (band == at) for at, name in enumerate(DEGREE_BANDS)},
        NEW_SOURCE: is_new,
        UNSEEN: ~queries.is_warm & ~is_new,
        RETURN: queries.is_return,
    }


def _totals(held: HeldOut, ranked: Ranked, chosen: Sequence[Mask]) -> Floats:
    """(metrics, 2, nodes with a chosen answer). Where queries are sampled, each end keeps its share of the links.

    The nodes are the queries, unless a cold start held out the other end: then the luck lies in those nodes.
    """
    parts = []
    for (queries, ranks), mask in zip(ranked, chosen, strict=True):
        is_answer_cold = held.split.config.kind == ("cold-source" if queries.reverse else "cold-target")
        nodes, node = np.unique((queries.answer if is_answer_cold else queries.query)[mask], return_inverse=True)
        by_answer = ranking_totals(queries, ranks, mask)
        sums = [[np.bincount(node, values, len(nodes)) for values in totals] for totals in by_answer]
        parts.append(np.array(sums) * len(held.links(queries.relation).both_ways()[0]) / len(queries.answer))
    return np.concatenate(parts, axis=2)
