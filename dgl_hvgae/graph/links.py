"""The links of one relation."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask, find_sorted, key_pairs, pair_keys
from dgl_hvgae.graph.events import Events

FEWEST_LOOPS = 10  # fewer may be slips
COLUMNS = ("source", "target", "weight", "time", "given_part")


class Part(IntEnum):
    """The side of a split that a link is on."""

    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    WITHHELD = 3  # would give a held-out link away: neither trained on nor scored


@dataclass(frozen=True, eq=False)
class Links:
    """Distinct pairs of node rows, sorted by source and then target. Build them with `merge_links`.

    An undirected link, which exists only within one type, is stored once with `source <= target`. A
    link's `time` is that of its first row, and its `weight` is the balance of all its rows.
    """

    source: Ints  # (E,) int32
    target: Ints  # (E,) int32
    directed: bool = True
    weight: Floats | None = None  # (E,) float32, finite
    time: Floats | None = None  # (E,) float64, finite; dates are seconds since 1970
    given_part: Ints | None = None  # (E,) int8 `Part`, where the source brings its own split
    negatives: "Links | None" = None  # the pairs that are known to be no link
    events: Events | None = None  # the dated rows behind links and negatives; None where they tell nothing more
    reflexive: bool | None = None  # `is_reflexive` of the relation that these are a part of

    def __len__(self) -> int:
        return len(self.source)

    def ends(self) -> tuple[Ints, Ints]:
        return self.source, self.target

    @cached_property
    def is_reflexive(self) -> bool:
        """Whether most links are self loops, as where a college is its own campus. A part follows the whole."""
        if self.reflexive is not None:
            return self.reflexive
        loops = int(np.count_nonzero(self.source == self.target))
        return loops >= FEWEST_LOOPS and 2 * loops > len(self)

    def keys(self) -> Ints:
        """(E,) ascending `pair_keys`."""
        return pair_keys(self.source, self.target)

    def find(self, source: Ints, target: Ints) -> Ints:
        """The position of each pair among the links, or -1."""
        keys = pair_keys(source, target, unordered=not self.directed)
        if not keys.size:
            return np.empty(0, np.int64)
        # Only the links of these sources get keys, so that asking about one source does not cost a pass over all.
        bounds = np.array([keys.min() >> 32, (keys.max() >> 32) + 1], self.source.dtype)
        start, stop = np.searchsorted(self.source, bounds)
        found = find_sorted(pair_keys(self.source[start:stop], self.target[start:stop]), keys)
        return np.where(found < 0, -1, start + found)

    def columns(self) -> dict[str, Any]:
        """The arrays that it has with an entry for each link, by name."""
        return {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}

    def last_time(self) -> float:
        """The time of the latest row, or 0 if there is none."""
        times = [each.time for each in (self, self.negatives, self.events) if each and each.time is not None]
        return max((float(time.max()) for time in times), default=0.0)

    def select(self, chosen: Mask | Ints) -> "Links":
        """The links under a mask, or at ascending positions, with no negatives and no events."""
        kept = {name: column[chosen] for name, column in self.columns().items()}
        return Links(directed=self.directed, reflexive=self.is_reflexive, **kept)

    def keeping(self, kept: Mask | None = None, kept_negatives: Mask | None = None) -> "Links":
        """The relation as if the rows of the other links and negatives had never been given. None keeps all."""
        links, negatives, events = self if kept is None else self.select(kept), self.negatives, self.events
        if negatives is not None and kept_negatives is not None:
            negatives = negatives.select(kept_negatives)
        for pairs, mask in ((self, kept), (self.negatives, kept_negatives)):
            if events is not None and pairs is not None and mask is not None and not mask.all():
                events = events.select(pairs.select(~mask).find(events.source, events.target) < 0)
        return replace(links, negatives=negatives, events=events)

    def before(self, moment: float) -> "Links":
        """The relation as it stood just before `moment`. Undated links are always there."""
        if self.time is None:
            return self
        if self.events is None:
            negatives = None if self.negatives is None else self.negatives.before(moment)
            return replace(self.select(self.time < moment), negatives=negatives)
        assert self.events.time is not None
        return replace(
            _links_of(self.events.select(self.events.time < moment), self.directed), reflexive=self.is_reflexive
        )

    def since(self, moment: float, without_loops: bool) -> "Links":
        """The links and known negatives whose first row is dated `moment` or later, with no events."""
        assert self.time is not None
        negatives = None if self.negatives is None else self.negatives.since(moment, without_loops)
        is_new = (self.time >= moment) & ~((without_loops and not self.is_reflexive) & (self.source == self.target))
        return replace(self.select(is_new), negatives=negatives)

    def known_negatives(self) -> "Links":
        """`negatives`, or an empty set of them."""
        return replace(self.select(np.empty(0, int)), weight=None) if self.negatives is None else self.negatives

    def rows(self) -> Events:
        """Rows that `merge_links` turns back into this relation."""
        if self.events is not None:
            return self.events
        negatives = self.known_negatives()
        negatives = replace(negatives, weight=None if self.weight is None else np.zeros(len(negatives)))
        columns = {name: np.concatenate([column, getattr(negatives, name)]) for name, column in self.columns().items()}
        return Events.sorted(**columns, negative=np.arange(len(self) + len(negatives)) >= len(self))

    def row_ages(self) -> tuple[Ints, Ints, Floats]:
        """(source, target, age) of each dated row, an undirected one from both ends.

        A row's age is the share of the relation's rows that are later.
        """
        rows = self if self.events is None and self.negatives is None else self.rows()
        assert rows.time is not None
        _, moment, counts = np.unique(rows.time, return_inverse=True, return_counts=True)
        age = (1 - np.cumsum(counts) / max(len(rows), 1))[moment]
        if self.directed:
            return rows.source, rows.target, age
        return np.append(rows.source, rows.target), np.append(rows.target, rows.source), np.tile(age, 2)

    def both_ways(self) -> tuple[Ints, Ints, Ints]:
        """(source, target, position of the link), with each undirected link also listed from its other end."""
        positions = np.arange(len(self))
        if self.directed:
            return self.source, self.target, positions
        back = np.flatnonzero(self.source != self.target)
        return (
            np.concatenate([self.source, self.target[back]]),
            np.concatenate([self.target, self.source[back]]),
            np.concatenate([positions, back]),
        )

    def matrix(self, shape: tuple[int, int], weighted: bool = False) -> sp.csr_matrix:
        """Sources by targets, float32; symmetric if undirected."""
        source, target, positions = self.both_ways()
        values = self.weight[positions] if weighted and self.weight is not None else np.ones(len(source), np.float32)
        return sp.csr_matrix((values, (source, target)), shape=shape)

    def pattern(self, shape: tuple[int, int], reverse: bool = False) -> sp.csr_matrix:
        """Where `matrix`, or its transpose, has a link. It is boolean, and may share the links' memory."""
        starts = np.searchsorted(self.source, np.arange(shape[0] + 1, dtype=self.source.dtype))
        pattern = sp.csr_matrix((np.ones(len(self), bool), self.target, starts), shape)
        if not self.directed:
            return pattern + pattern.T
        return pattern.T.tocsr() if reverse else pattern

    def degrees(self, shape: tuple[int, int]) -> list[Ints]:
        """Of the sources, and of the targets."""
        return [np.bincount(end, minlength=size) for end, size in zip(self.both_ways()[:2], shape, strict=True)]


def merge_links(
    source: Ints,
    target: Ints,
    *,
    within_type: bool,
    directed: bool | None = None,
    weight: Floats | None = None,
    time: Floats | None = None,
    negative: Mask | None = None,
    given_part: Ints | None = None,
) -> Links:
    """Links and known negatives from rows in any order. `Events` says how the rows of one pair combine.

    A pair keeps its earliest time and its most held-out part. The two directions of an undirected link are one fact
    told twice, so they keep the larger weight. With `directed=None`, a relation within one type is undirected when
    every link is listed both ways, unless a given split holds some of its rows out: those stay as they were given.
    """
    is_plain = weight is None and time is None and negative is None and given_part is None
    if is_plain:  # sorting keys is several times quicker than ordering rows
        events = Events(*key_pairs(np.sort(pair_keys(source, target))))
    else:
        events = Events.sorted(source, target, weight, time, negative, given_part)
    links = _links_of(events, directed=True)
    if within_type and directed is None:
        directed = not _is_symmetric(links) or (given_part is not None and bool(np.any(given_part != Part.TRAIN)))
    return links if directed or not within_type else _links_of(events, directed=False)


def _is_symmetric(links: Links) -> bool:
    turned = np.sort(pair_keys(links.target, links.source))
    return bool(np.any(links.source != links.target)) and np.array_equal(links.keys(), turned)


def _links_of(events: Events, directed: bool) -> Links:
    starts = events.pair_starts()
    source, target, balance = events.source[starts], events.target[starts], events.balances(starts)
    time = None if events.time is None else events.time[starts]
    part = None if events.given_part is None else np.maximum.reduceat(events.given_part, starts)
    if not directed:
        keys = pair_keys(source, target, unordered=True)
        order = np.argsort(keys)
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        source, target = key_pairs(keys[order[starts]])
        balance = np.maximum.reduceat(balance[order], starts)
        time = None if time is None else np.minimum.reduceat(time[order], starts)
        part = None if part is None else np.maximum.reduceat(part[order], starts)
    weight = None if events.weight is None else balance.astype(np.float32)
    links, is_negative = Links(source, target, directed, weight, time, part), balance <= 0
    if is_negative.any():
        links = replace(
            links.select(~is_negative), reflexive=None, negatives=replace(links.select(is_negative), weight=None)
        )
    return replace(links, events=events) if time is not None and _tell_more(events, len(source), directed) else links


def _tell_more(events: Events, pairs: int, directed: bool) -> bool:
    """Whether the rows hold what their pairs do not, and a row that is added later may need."""
    has_returns = events.weight is not None and np.any(events.weight < 0)
    return bool(len(events) > pairs or has_returns or (not directed and np.any(events.source > events.target)))
