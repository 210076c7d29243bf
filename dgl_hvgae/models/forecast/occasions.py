"""The events of one dated relation up to a cut-off, by pair and by age."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, find_sorted, key_pairs, pair_keys
from dgl_hvgae.graph.events import Events

TICKS = 30  # in a horizon
SOURCE, TARGET = 0, 1
HALF_LIVES = (0.25, 1.0, 4.0, 16.0)  # in periods


class Visits(NamedTuple):
    """The V distinct ticks at which each source had an event, latest first."""

    source: Ints  # (V,) ascending
    age: Floats  # (V,)
    starts: Ints  # (sources + 1,)
    of_occasion: Ints  # (R,) each occasion's visit


class EventTimes(NamedTuple):
    """The P pairs that have had an event, and the times of their E events. It is all that answers read of them."""

    keys: Ints  # (P,) ascending
    starts: Ints  # (P + 1,)
    times: Floats  # (E,)

    def find(self, source: Ints, target: Ints) -> Ints:
        """The position of each pair, or -1."""
        return find_sorted(self.keys, pair_keys(source, target))

    def times_of(self, pair: int) -> Floats:
        """The distinct times of one pair's events, ascending."""
        return np.unique(self.times[self.starts[pair] : self.starts[pair + 1]])

    def looked_up(self, columns: Mapping[str, Floats], source: Ints, target: Ints) -> dict[str, Floats]:
        """The `columns`, which have a value for each of the P pairs, for any pairs. The others get 0."""
        position = self.find(source, target)
        known = np.flatnonzero(position >= 0)
        values, position = np.zeros((len(columns), len(source)), np.float32), position[known]
        for row, column in zip(values, columns.values(), strict=True):
            row[known] = column[position]
        return dict(zip(columns, values, strict=True))


class Occasions:
    """P pairs and their R occasions, oldest first. The events of a pair in one thirtieth of a horizon are one occasion.

    Ages before the cut-off are in periods, so that nothing depends on the unit of time. A period is the horizon, or the
    usual gap between a source's visits where that is longer: a short horizon must not make the memory short.
    """

    def __init__(self, events: Events, shape: tuple[int, int], cutoff: float, horizon: float) -> None:
        assert events.time is not None
        keys = pair_keys(events.source, events.target)
        # The margin keeps a whole number of days from rounding down to the day before.
        tick = np.minimum((cutoff - events.time) * (TICKS / horizon) + 1e-6, 2**30).astype(np.int32)
        opens_pair = np.diff(keys, prepend=-1) != 0
        first = np.flatnonzero(opens_pair | (np.diff(tick, prepend=-1) != 0))
        self.shape, self.keys, self.tick = shape, keys[opens_pair], tick[first]
        self.source, self.target = key_pairs(self.keys)
        self.starts = np.append(np.flatnonzero(opens_pair[first]), len(first))
        self.events = EventTimes(self.keys, np.append(np.flatnonzero(opens_pair), len(keys)), events.time)
        self.count = np.diff(self.starts)
        self.ends = self.source.repeat(self.count), self.target.repeat(self.count)  # of each occasion
        keys_of_visits, visit = np.unique(pair_keys(self.ends[SOURCE], self.tick), return_inverse=True)
        visitor, visit_tick = key_pairs(keys_of_visits)
        gaps = np.diff(visit_tick)[np.diff(visitor) == 0]
        self.period = max(float(np.median(gaps)) if len(gaps) else 0, TICKS)  # in ticks
        self.age, visit_age = (ticks.astype(np.float32) / self.period for ticks in (self.tick, visit_tick))
        self.visits = Visits(visitor, visit_age, np.searchsorted(visitor, np.arange(shape[SOURCE] + 1)), visit)
        amount = np.add.reduceat(np.ones(len(keys)) if events.weight is None else events.weight, first)
        self.log_amount = np.log1p(amount).astype(np.float32)
        self._decayed: dict[float, Floats] = {}

    @cached_property
    def first_age(self) -> Floats:
        return self.age[self.starts[:-1]]

    @cached_property
    def last_age(self) -> Floats:
        return self.age[self.starts[1:] - 1]

    @cached_property
    def usual_amount(self) -> Floats:
        """(P,) the mean of log(1 + weight), where a row with no weight has 1."""
        return self.by_pair(self.log_amount) / self.count

    @cached_property
    def visits_ago(self) -> Floats:
        """(R,) the number of visits that each occasion's source has made since."""
        return (self.visits.of_occasion - self.visits.starts[self.ends[0]]).astype(np.float32)

    @cached_property
    def baskets(self) -> sp.csr_matrix:
        """Visits by targets, 1 for each occasion."""
        cells, shape = (self.visits.of_occasion, self.ends[1]), (len(self.visits.age), self.shape[1])
        return sp.csr_matrix((np.ones(len(self.age), np.float32), cells), shape)

    def by_pair(self, values: Floats) -> Floats:
        """(P,) the sum of a value of each occasion."""
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float32)

    def by_node(self, end: int, values: Floats | None = None) -> Floats:
        """The sum of a value of each pair, for each source (0) or target (1)."""
        return np.bincount((self.source, self.target)[end], values, self.shape[end]).astype(float)

    def mean_by_node(self, end: int, values: Floats) -> Floats:
        """The mean of a value of each pair, for each source or target. It is 0 for one with no pair."""
        return self.by_node(end, values) / np.maximum(self.by_node(end), 1)

    def in_window(self, lag: int) -> Floats:
        """(P,) each pair's occasions in the last horizon (1), the one before it (2), and so on."""
        return self.by_pair(self.tick // TICKS == lag - 1)

    def decayed(self, half_life: float) -> Floats:
        """(P,) Σ 2^(-age / half-life) over each pair's occasions."""
        if half_life not in self._decayed:
            self._decayed[half_life] = self.by_pair(decay(self.age, half_life))
        return self._decayed[half_life]

    def matrix(self, values: Floats) -> sp.csr_matrix:
        """Sources by targets, from a value of each pair."""
        indptr = np.searchsorted(self.source, np.arange(self.shape[0] + 1))
        return sp.csr_matrix((values.astype(np.float32), self.target.copy(), indptr), self.shape)


def decay(age: Floats, half_life: float) -> Floats:
    """2^(-age / half-life), with a floor that keeps products clear of the slow subnormal numbers."""
    return np.exp2(-np.minimum(age / np.float32(half_life), 20))


def log_age(age: Floats) -> Floats:
    return np.log(age + 3 / TICKS)
