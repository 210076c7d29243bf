"""How active a source is, and how much of what it does is a repeat."""

from collections.abc import Iterator

import numpy as np

from dgl_hvgae.models.forecast.occasions import HALF_LIVES, SOURCE, TARGET, decay, log_age
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import NodeSignal, Signal

REASON = "the source's activity"


def signals(past: Past) -> Iterator[Signal]:
    occasions, visits = past.occasions, past.occasions.visits
    count = np.diff(visits.starts)
    is_seen, ages = count > 0, np.append(visits.age, 0)
    last, first = ages[visits.starts[:-1]] * is_seen, ages[visits.starts[1:] - 1] * is_seen
    gap = (first - last) / np.maximum(count - 1, 1)
    pairs, total = occasions.by_node(SOURCE), occasions.by_node(SOURCE, occasions.count)
    columns = {
        "has events": is_seen,
        "more than one visit": count > 1,
        "visits": np.log1p(count),
        "targets": np.log1p(pairs),
        "targets in a visit": np.log1p(total / np.maximum(count, 1)),
        "age of the last visit": log_age(last) * is_seen,
        "age of the first visit": log_age(first) * is_seen,
        "mean gap": log_age(gap) * (count > 1),
        "gaps since the last visit": (log_age(last) - log_age(gap)) * (count > 1),
    }
    for life in HALF_LIVES[:3]:
        columns[f"visits, half-life {life:g}"] = np.log1p(
            np.bincount(visits.source, decay(visits.age, life), len(count))
        )
        columns[f"occasions, half-life {life:g}"] = np.log1p(occasions.by_node(SOURCE, occasions.decayed(life)))

    recent, novelty = occasions.by_node(SOURCE, occasions.decayed(4.0)), decay(occasions.first_age, 4.0)
    opening = occasions.by_node(SOURCE, novelty * (occasions.first_age == first[occasions.source]))
    columns["share of repeats"] = (recent - occasions.by_node(SOURCE, novelty)) / (recent - opening + 1)
    popularity = np.log(occasions.by_node(TARGET)[occasions.target])
    popularity -= popularity.sum() / max(len(popularity), 1)
    columns["popularity of its targets"] = occasions.mean_by_node(SOURCE, popularity)
    columns["usual amount"] = occasions.mean_by_node(SOURCE, occasions.usual_amount)
    yield NodeSignal(REASON, SOURCE, columns)
