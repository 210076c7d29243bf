"""A pair's own past: how often, how lately and how regularly it has had events."""

from collections.abc import Iterator

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.models.forecast.occasions import HALF_LIVES, TICKS, Occasions, decay, log_age
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import PairSignal, Signal

REASON = "the pair's history"
LAGS = (1, 2, 3, 4)  # the windows before the coming one, where a rhythm shows
VISIT_HALF_LIVES = (1.5, 6.0)  # in the source's visits


def signals(past: Past) -> Iterator[Signal]:
    yield PairSignal(REASON, "looked_up", {"columns": _columns(past.occasions)}, (past.relation, False))
    yield PairSignal(REASON, "known_negative", {})


def _columns(occasions: Occasions) -> dict[str, Floats]:
    visits, count, last, first = occasions.visits, occasions.count, occasions.last_age, occasions.first_age
    columns = {"has events": np.ones(len(count)), "occasions": np.log(count), "more than once": count > 1}
    for life in HALF_LIVES:
        decayed = occasions.decayed(life)
        of_source = np.bincount(visits.source, decay(visits.age, life), occasions.shape[0])[occasions.source]
        columns[f"occasions, half-life {life:g}"] = np.log1p(2 * decayed)
        columns[f"share of visits, half-life {life:g}"] = np.sqrt(decayed / (of_source + 0.1))

    for lag in LAGS:
        columns[f"occasions {lag} horizons before"] = np.sqrt(occasions.in_window(lag))

    visits_ago = occasions.visits_ago
    for life in VISIT_HALF_LIVES:
        columns[f"occasions, half-life {life:g} visits"] = np.sqrt(occasions.by_pair(decay(visits_ago, life)))
    columns["visits since the last"] = np.log1p(visits_ago[occasions.starts[1:] - 1])
    columns["share of visits since the first"] = count / (visits_ago[occasions.starts[:-1]] + 2)

    gap, is_repeated = (first - last) / np.maximum(count - 1, 1), count > 1
    steps = np.diff(occasions.age, prepend=np.float32(0))
    steps[occasions.starts[:-1]] = 0
    spread = np.sqrt(np.maximum(occasions.by_pair(steps**2) / np.maximum(count - 1, 1) - gap**2, 0))
    columns |= {
        "age of the last": log_age(last),
        "age of the first": log_age(first),
        "mean gap": log_age(gap) * is_repeated,
        "spread of the gaps": spread / (gap + 1 / TICKS),
        "gaps until the horizon ends": np.log((last + TICKS / occasions.period) / (gap + 1 / TICKS)) * is_repeated,
    }

    usual = occasions.usual_amount
    for end, (name, nodes) in enumerate((("source", occasions.source), ("target", occasions.target))):
        columns[f"amount beside the {name}'s usual"] = usual - occasions.mean_by_node(end, usual)[nodes]
    columns["last amount beside the pair's usual"] = occasions.log_amount[occasions.starts[1:] - 1] - usual
    return {name: column.astype(np.float32) for name, column in columns.items()}
