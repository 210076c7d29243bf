"""The season: what happened at this time of an earlier cycle, and what was in demand when a source last came."""

from collections.abc import Iterator

import numpy as np

from dgl_hvgae.horizon import DAY, WEEK
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET, TICKS, decay
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import NodeSignal, PairSignal, Signal

REASON = "the season"
CYCLES = {"day": DAY, "week": WEEK, "year": 52 * WEEK}  # a year of whole weeks keeps the weekdays in place
MOST_CYCLES = 4  # looked back over
BAND_ENDS = (0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 12)  # ages


def signals(past: Past) -> Iterator[Signal]:
    yield from _exposure(past)
    for name, seconds in CYCLES.items():
        if past.horizon.is_duration and seconds >= 1.5 * past.horizon.length:
            yield from _cycle(past, name, seconds / past.horizon.length)


def _exposure(past: Past) -> Iterator[Signal]:
    """A target that a source passed over for months is less likely than one that came in since its last visit."""
    occasions, bands = past.occasions, len(BAND_ENDS) + 1
    band = np.searchsorted(BAND_ENDS, occasions.age, "right")
    active, demand = (
        np.bincount(nodes.astype(np.int64) * bands + band, minlength=size * bands).reshape(size, bands)
        for nodes, size in zip(occasions.ends, past.shape, strict=True)
    )
    share = ((demand + 0.2) / (demand.sum(axis=0) + 100)).astype(np.float32)
    latest = occasions.by_node(TARGET, occasions.decayed(0.25))
    share_now = ((latest + 0.2) / (latest.sum() + 100)).astype(np.float32)
    active = active.astype(np.float32)
    lately = active * decay(np.array([0, *BAND_ENDS], np.float32), 2.0)
    totals = active.sum(axis=1), lately.sum(axis=1)
    rise = np.minimum(share_now[occasions.ends[TARGET]] / share[occasions.ends[TARGET], band], 4)
    of_repeats = {
        "rise in demand since its occasions": np.log1p(occasions.by_pair(rise * decay(occasions.age, 4.0))),
        "rise in demand since the last": np.log(rise[occasions.starts[1:] - 1]),
    }
    arguments = {"activities": [active, lately], "totals": totals, "share": share, "share_now": share_now}
    yield PairSignal(REASON, "exposure", arguments)
    yield PairSignal(REASON, "looked_up", {"columns": of_repeats})


def _cycle(past: Past, name: str, length: float) -> Iterator[Signal]:
    """The coming period in earlier cycles, of `length` horizons, beside the two horizons that led up to it."""
    occasions = past.occasions
    oldest = occasions.tick.max(initial=0) / TICKS
    cycles = int(np.clip((oldest - 1) // length, 0, MOST_CYCLES))
    hits, before = np.zeros((2, len(occasions.keys)), np.float32)
    for start in length * np.arange(1, cycles + 1):
        ahead = start - (occasions.tick + 0.5) / TICKS
        hits += occasions.by_pair((ahead > 0) & (ahead <= 1))
        before += occasions.by_pair((ahead > -2) & (ahead <= 0)) / np.clip(oldest - start, 1, 2)
    level = (hits.sum() + 5) / (before.sum() + 5)
    for end in (SOURCE, TARGET):
        found, expected = occasions.by_node(end, hits), level * occasions.by_node(end, before)
        columns = {f"rise a {name} ago": np.log((found + 2) / (expected + 2))}
        columns[f"occasions a {name} ago"] = np.log1p(found / max(cycles, 1))
        if end == SOURCE:
            columns[f"rise of all a {name} ago"] = np.full(len(found), np.log(level))
        yield NodeSignal(REASON, end, columns)
    of_pairs = {f"occasions a {name} ago": np.sqrt(hits / max(cycles, 1))}
    yield PairSignal(REASON, "looked_up", {"columns": of_pairs})
