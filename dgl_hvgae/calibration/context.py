"""What a probability needs to know about a pair's source, beside the pair's score.

Where a list is scored from the target's end, "source" in this package means the target that asks.
"""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.candidates import linked_pairs
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.memo import remembered
from dgl_hvgae.graph.schema import Relation

CONTEXT_K = 20  # how many of a source's best scores its context is made from
RECENCY_TERMS = 3
RECENT_SHARES = (0.05, 0.25)  # of a relation's rows


class SourceContext(NamedTuple):
    """A row for each of S sources."""

    best: Floats  # (S,) the highest score of its top 20
    mean: Floats  # (S,)
    last: Floats  # (S,) the lowest
    degree: Floats  # (S,)
    recency: Floats  # (S, RECENCY_TERMS); zeros unless the relation is split by time

    @classmethod
    def of(cls, top_scores: Floats, degree: Floats | Ints, recency: Floats) -> "SourceContext":
        """`top_scores` is (S, k) with k ≥ `CONTEXT_K`, best first and padded with -inf."""
        top_scores = top_scores[:, :CONTEXT_K].astype(float)
        is_found = np.isfinite(top_scores)
        best = np.where(is_found[:, 0], top_scores[:, 0], 0)
        filled = np.where(is_found, top_scores, best[:, None])
        return cls(best, filled.sum(axis=1) / filled.shape[1], filled.min(axis=1), degree, recency)

    def take(self, rows: Ints | Mask) -> "SourceContext":
        return SourceContext(*(column[rows] for column in self))


@remembered
def source_activity(
    data: Dataset, relation: Relation, mean_degree: float, by_time: bool, reverse: bool
) -> tuple[Floats, Floats]:
    """Every source's degree, scaled to a mean of `mean_degree`, and its `recency_terms`."""
    degrees = np.diff(linked_pairs(data, relation, reverse).indptr)
    return degrees * (mean_degree / (degrees.mean() or 1)), recency_terms(data, relation, by_time, reverse)


def recency_terms(data: Dataset, relation: Relation, by_time: bool, reverse: bool = False) -> Floats:
    """(sources, RECENCY_TERMS): each source's rows among the latest 5% and 25%, and how long it has been idle.

    Time is counted in rows, so that the terms mean the same whatever the unit and however busy the season.
    """
    links, count = data.links[relation], data.shape(relation)[reverse]
    if not by_time or links.time is None:
        return np.broadcast_to(0.0, (count, RECENCY_TERMS))
    *ends, age = links.row_ages()
    return recency_of(ends[reverse], age, count)


def recency_of(source: Ints, age: Floats, count: int) -> Floats:
    """The `recency_terms` of `count` sources, from the source and the age of each row."""
    recent = [np.log1p(np.bincount(source[age <= share], minlength=count)) for share in RECENT_SHARES]
    idle = np.ones(count)
    np.minimum.at(idle, source, age)
    return np.column_stack([*recent, np.log(idle + 0.002)])
