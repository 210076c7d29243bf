"""Ranking and binary metrics. Each ranking metric is one function and one entry of `RANKING_METRICS`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Mask
from dgl_hvgae.scoring.queries import Queries
from dgl_hvgae.scoring.ranks import Ranks

Totals = tuple[Floats, Floats]  # a numerator and a denominator for each source; the figure is the ratio of their sums


class FilteredRanks:
    """Where the chosen answers stand in their sources' lists. Other answers are filtered out."""

    def __init__(self, queries: Queries, ranks: Ranks, chosen: Mask) -> None:
        order = np.flatnonzero(chosen)
        order = order[np.lexsort((-ranks.score[order], queries.query[order]))]
        self.query, score = queries.query[order], ranks.score[order]
        self.answers = np.bincount(self.query, minlength=len(queries.nodes))
        self.has_answer = (self.answers > 0).astype(float)
        self.filtered_rank = 1 + ranks.above[order] + ranks.tied[order] / 2

        opens_tie = np.ones(len(order), bool)
        opens_tie[1:] = (self.query[1:] != self.query[:-1]) | (score[1:] != score[:-1])
        tie = np.cumsum(opens_tie) - 1
        answers_above = np.flatnonzero(opens_tie)[tie] - (np.cumsum(self.answers) - self.answers)[self.query]
        self._first = ranks.above[order] + answers_above
        self._tie_size = ranks.tied[order] + np.bincount(tie)[tie]

    def by_source(self, values: Floats) -> Floats:
        return np.bincount(self.query, values, minlength=len(self.answers))

    def gain(self, worth: Floats) -> Floats:
        """Each source's sum of `worth[place]` over its answers, averaged over every order of tied candidates."""
        total = np.concatenate([[0], np.cumsum(worth)])
        first, end = np.minimum(self._first, len(worth)), np.minimum(self._first + self._tie_size, len(worth))
        return self.by_source((total[end] - total[first]) / self._tie_size)


def mean_reciprocal_rank(ranked: FilteredRanks) -> Totals:
    return ranked.by_source(1 / ranked.filtered_rank), ranked.answers


def hits(k: int, ranked: FilteredRanks) -> Totals:
    return ranked.by_source(ranked.filtered_rank <= k), ranked.answers


def ndcg(k: int, ranked: FilteredRanks) -> Totals:
    discount = 1 / np.log2(np.arange(k) + 2)
    return ranked.gain(discount) / np.cumsum(discount)[np.clip(ranked.answers, 1, k) - 1], ranked.has_answer


def recall(k: int, ranked: FilteredRanks) -> Totals:
    return ranked.gain(np.ones(k)) / np.maximum(ranked.answers, 1), ranked.has_answer


MAIN_METRIC = "ndcg@20"
RANKING_METRICS: dict[str, Callable[[FilteredRanks], Totals]] = {
    "ndcg@20": partial(ndcg, 20),
    "recall@20": partial(recall, 20),
    "mrr": mean_reciprocal_rank,
    "hits@1": partial(hits, 1),
    "hits@3": partial(hits, 3),
    "hits@10": partial(hits, 10),
}


def ranking_totals(queries: Queries, ranks: Ranks, chosen: Mask) -> Floats:
    """(metrics, 2, sources): the `Totals` of every ranking metric."""
    ranked = FilteredRanks(queries, ranks, chosen)
    return np.array([metric(ranked) for metric in RANKING_METRICS.values()], float)


def ranking_figures(totals: Floats) -> dict[str, float]:
    sums = totals.sum(axis=2)
    return dict(zip(RANKING_METRICS, (sums[:, 0] / sums[:, 1]).tolist(), strict=True))


def auc_and_ap(positive: Floats, negative: Floats) -> dict[str, float | None]:
    """scikit-learn's ROC AUC and average precision, without its second of import time; None if a side is empty."""
    if not len(positive) or not len(negative):
        return {"auc": None, "ap": None}
    positive, negative = np.sort(positive), np.sort(negative)
    below, not_above = (np.searchsorted(negative, positive, side=side) for side in ("left", "right"))  # type: ignore[call-overload]
    found = len(positive) - np.searchsorted(positive, positive)
    return {
        "auc": float((below + not_above).mean() / (2 * len(negative))),
        "ap": float((found / (found + len(negative) - below)).mean()),
    }
