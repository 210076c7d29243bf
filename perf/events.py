"""Generated dated events with a rhythm: a grocery shop, and people who contact each other."""

import numpy as np
import pandas as pd

from dgl_hvgae.graph.arrays import Ints

START = pd.Timestamp("2024-01-01")
STAPLES, SEGMENTS = 24, 20


def groceries(customers: int = 2000, products: int = 1500, days: int = 280, seed: int = 0) -> pd.DataFrame:
    """An edge table of about `days` rows for each customer.

    Customers come every one, two or four weeks, join and leave. Each has staples that run out at a pace of the
    product's own, and tries products that suit its segment and the season.
    """
    rng = np.random.default_rng(seed)
    cadence = rng.choice([7, 14, 28], customers, p=[0.55, 0.3, 0.15])
    joins = np.maximum(rng.integers(-2 * days, days, customers), 0) + rng.integers(cadence)
    leaves = np.minimum(joins + rng.exponential(2 * days, customers), days)
    customer, visit = _runs(np.ceil((leaves - joins) / cadence).clip(0).astype(int))
    day = joins[customer] + visit * cadence[customer] + rng.integers(-1, 2, len(visit))
    came = (rng.random(len(day)) < 0.85) & (day >= 0) & (day < days)
    customer, visit, day = customer[came], visit[came], day[came]
    moment = day + rng.uniform(0.35, 0.85, len(day))

    segment = rng.integers(SEGMENTS, size=customers)
    liking = rng.lognormal(0, 1.2, products) * rng.lognormal(0, 1.2, (SEGMENTS, products))
    shares = (np.cumsum(liking, axis=1) / liking.sum(axis=1, keepdims=True) + np.arange(SEGMENTS)[:, None]).ravel()

    def draw(who: Ints) -> Ints:
        return np.searchsorted(shares, segment[who] + rng.random(who.shape)) % products

    staples = draw(np.arange(customers)[:, None].repeat(STAPLES, axis=1))
    pace = np.maximum(rng.choice([7, 14, 28, 56], products)[staples] // cadence[:, None], 1).astype(np.int16)
    phase, loyalty = rng.integers(8, size=staples.shape, dtype=np.int16), rng.beta(2, 2, staples.shape).astype("f")
    is_due = (visit[:, None].astype(np.int16) + phase[customer]) % pace[customer] == 0
    basket, slot = np.nonzero(rng.random(is_due.shape, np.float32) < loyalty[customer] * np.where(is_due, 1, 0.1))

    trip, _ = _runs(rng.poisson(rng.gamma(3, 4, customers)[customer]))
    tried = draw(customer[trip])
    peak, swing = rng.uniform(0, 364, products), rng.choice([0, 2.5], products)
    in_season = rng.random(len(trip)) < np.exp(swing[tried] * (np.cos((day[trip] - peak[tried]) * np.pi / 182) - 1))
    basket, product = np.append(basket, trip[in_season]), np.append(staples[customer[basket], slot], tried[in_season])
    return _table("customer", customer[basket], "bought", "product", product, moment[basket])


def contacts(people: int = 1000, days: int = 180, seed: int = 0) -> pd.DataFrame:
    """An edge table of messages, mostly within groups of 25 and on weekdays. Ties begin and fade, and get replies."""
    rng = np.random.default_rng(seed)
    ties = 14 * people
    energy = rng.lognormal(0, 0.7, people)
    one = rng.choice(people, ties, p=energy / energy.sum())
    nearby = np.minimum(one // 25 * 25 + rng.integers(25, size=ties), people - 1)
    other = np.where(rng.random(ties) < 0.8, nearby, rng.choice(people, ties, p=energy / energy.sum()))
    begins, lasts = rng.uniform(-days, days, ties), rng.exponential(days / 2, ties)
    tie, _ = _runs(rng.poisson(rng.lognormal(-2.8, 1, ties) * lasts * (one != other)))
    moment = begins[tie] + lasts[tie] * rng.random(len(tie))
    answered = np.flatnonzero(rng.random(len(tie)) < 0.4)
    source, target = np.append(one[tie], other[tie[answered]]), np.append(other[tie], one[tie[answered]])
    moment = np.append(moment, moment[answered] + rng.exponential(2, len(answered)))
    kept = (moment >= 0) & (moment < days) & ((moment % 7 < 5) | (rng.random(len(moment)) < 0.2))
    return _table("person", source[kept], "messaged", "person", target[kept], moment[kept])


def _runs(counts: Ints) -> tuple[Ints, Ints]:
    """Each position repeated `counts` times, and the number of each repeat."""
    owner = np.arange(len(counts)).repeat(counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def _table(source_type: str, source: Ints, relation: str, target_type: str, target: Ints, day: Ints) -> pd.DataFrame:
    time = START + pd.to_timedelta((day * 86_400).astype(np.int64), "s")
    names = {"source_type": source_type, "relation": relation, "target_type": target_type}
    table = pd.DataFrame({"source": source, "target": target, "time": time})
    return table.assign(
        **{key: pd.Categorical.from_codes(np.zeros(len(table), "b"), [name]) for key, name in names.items()}
    )
