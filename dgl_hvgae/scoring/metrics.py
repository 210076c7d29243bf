"""Ranking and binary metrics. Each ranking metric is one function and one entry of `RANKING_METRICS`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Mask
from dgl_hvgae.scoring.queries import Queries
from dgl_hvgae.scoring.ranks import Ranks

Totals = tuple[Floats, Floats]  # a numerator and a denominator for each answer; the figure is the ratio of their sums


class FilteredRanks:
    """Where the n chosen answers stand in their queries' lists, with other answers filtered out. Fields are (n,)."""

    def __init__(self, queries: Queries, ranks: Ranks, chosen: Mask) -> None:
        query, score, above, tied = queries.query[chosen], *(column[chosen] for column in ranks)
        self.rank = 1 + above + tied / 2
        self.answers = np.bincount(query)[query]  # of the same query

        order = np.lexsort((-score, query))
        opens_tie = np.ones(len(order), bool)
        opens_tie[1:] = (np.diff(query[order]) != 0) | (score[order][1:] != score[order][:-1])
        tie = np.empty(len(order), int)
        tie[order] = np.cumsum(opens_tie) - 1
        self._first = above + np.flatnonzero(opens_tie)[tie] - np.searchsorted(query, query)
        self._tie_size = tied + np.bincount(tie)[tie]

    def gain(self, worth: Floats) -> Floats:
        """`worth[place]` of each answer in the list that holds all of them, averaged over every order of ties."""
        total = np.concatenate([[0], np.cumsum(worth)])
        first, end = np.minimum(self._first, len(worth)), np.minimum(self._first + self._tie_size, len(worth))
        return (total[end] - total[first]) / self._tie_size


def mean_reciprocal_rank(ranked: FilteredRanks) -> Totals:
    return 1 / ranked.rank, np.ones(len(ranked.rank))


def hits(k: int, ranked: FilteredRanks) -> Totals:
    return ranked.rank <= k, np.ones(len(ranked.rank))


def ndcg(k: int, ranked: FilteredRanks) -> Totals:
    discount = 1 / np.log2(np.arange(k) + 2)
    return ranked.gain(discount) / np.cumsum(discount)[np.minimum(ranked.answers, k) - 1], 1 / ranked.answers


def recall(k: int, ranked: FilteredRanks) -> Totals:
    return ranked.gain(np.ones(k)) / ranked.answers, 1 / ranked.answers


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
    """(metrics, 2, chosen answers): the `Totals` of every ranking metric."""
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
