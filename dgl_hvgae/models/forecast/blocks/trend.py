"""How much a target is in demand, whether that is rising, and whether its sources come back to it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.models.forecast.occasions import HALF_LIVES, SOURCE, TARGET, Occasions, decay, log_age
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import NodeSignal, PairSignal, Signal

REASON = "the target's popularity and trend"
LIVES = (0.08, *HALF_LIVES)


def signals(past: Past) -> Iterator[Signal]:
    occasions, is_seen = past.occasions, past.seen[TARGET]
    last, first = np.where(is_seen, np.float32(np.inf), np.float32(0)), np.zeros(len(is_seen), np.float32)
    np.minimum.at(last, occasions.target, occasions.last_age)
    np.maximum.at(first, occasions.target, occasions.first_age)
    columns = {"has events": is_seen, "age of the last": log_age(last), "age of the first": log_age(first)}

    demand = {life: occasions.by_node(TARGET, occasions.decayed(life)) for life in LIVES}
    shares = {life: log_share(past, counts) for life, counts in demand.items()}
    columns |= {f"share, half-life {life:g}": share for life, share in shares.items()}
    columns |= {f"trend, {short:g} over {long:g}": shares[short] - shares[long] for short, long in pairwise(LIVES[:4])}
    columns["events missed since the last"] = np.log1p(demand[1.0] * 2 ** np.minimum(last, 5) * last)
    columns["rate since the first"] = shares[1.0] - np.log(1.05 - decay(first, 1.0))

    # A source that takes everything says little about any one target.
    focus = (occasions.by_node(SOURCE, occasions.decayed(1.0))[occasions.source] + 5) ** -0.5
    focus *= len(focus) / max(focus.sum(), 1e-9)
    for life in HALF_LIVES[:2]:
        among = {"small sources": occasions.decayed(life) * focus, "first times": decay(occasions.first_age, life)}
        for name, values in among.items():
            columns[f"share among {name}, half-life {life:g}"] = log_share(past, occasions.by_node(TARGET, values))
    yield NodeSignal(REASON, TARGET, columns | _rhythm(occasions))

    # A source with no events has nothing but demand to go by, and must not depend on how others are ranked.
    is_cold, lasting = ~past.seen[SOURCE], np.maximum(shares[1.0], 0)
    yield PairSignal(REASON, "products", {"ends": {"share, for a first visit": (is_cold, lasting)}})

    taste = occasions.mean_by_node(SOURCE, (shares[0.25] - shares[4.0])[occasions.target])
    yield NodeSignal(REASON, SOURCE, {"trend of its targets": taste})


def log_share(past: Past, counts: Floats) -> Floats:
    """The log of each target's count over the mean target's, with half an event added to both."""
    is_seen = past.seen[TARGET]
    return np.log((counts + 0.5) / (counts[is_seen].sum() / max(is_seen.sum(), 1) + 0.5))


def _rhythm(occasions: Occasions) -> dict[str, Floats]:
    """How often, how soon and in what amounts a target's sources come back to it, pulled towards the usual."""
    chances, returns = occasions.visits_ago[occasions.starts[:-1]], occasions.count - 1
    taken, offered = (occasions.by_node(TARGET, np.sqrt(values)) for values in (returns, chances))
    spans, gaps = (occasions.by_node(TARGET, values) for values in (occasions.first_age - occasions.last_age, returns))
    return {
        "rate of return": np.log((taken * (offered.sum() + 1) / (taken.sum() + 1) + 10) / (offered + 10)),
        "mean gap": np.log((spans + (spans.sum() + 1) / (gaps.sum() + 1)) / (gaps + 1)),
        "usual amount": occasions.mean_by_node(TARGET, occasions.usual_amount),
    }
