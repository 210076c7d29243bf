"""The usual summaries of a node's dated rows: when, how often and how much."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, Mask, key_pairs, pair_keys
from dgl_hvgae.graph.events import Events


class Kind(Enum):
    """What a summary measures. Counts and amounts grow with the time for which a node was seen."""

    TIME = auto()
    COUNT = auto()
    AMOUNT = auto()
    MEAN = auto()


class Summary(NamedTuple):
    kind: Kind
    values: Floats  # (N,)


class NodeRows(NamedTuple):
    """R dated rows of N nodes, sorted by node and time. Every node has a row."""

    node: Ints  # (R,) from 0 to N - 1
    neighbour: Ints  # (R,) rows of the other end's type
    time: Floats  # (R,)
    weight: Floats  # (R,) 1 where the relation has none
    is_positive: Mask  # (R,) neither a return nor a low rating

    @classmethod
    def of(cls, events: Events, nodes: Ints, ends: tuple[bool, ...]) -> "NodeRows":
        """The rows that have one of the ascending `nodes` at one of `ends`, where True is the target end."""
        pieces = []
        for is_target in ends:
            own = events.select(np.isin(events.target if is_target else events.source, nodes))
            node, neighbour = (own.target, own.source) if is_target else (own.source, own.target)
            weight = np.ones(len(own)) if own.weight is None else own.weight
            is_positive = weight > 0 if own.negative is None else (weight > 0) & ~own.negative
            pieces.append((np.searchsorted(nodes, node), neighbour, own.time, weight, is_positive))
        rows = cls(*map(np.concatenate, zip(*pieces, strict=True)))
        return rows.select(np.lexsort((rows.time, rows.node)))

    def select(self, chosen: Mask | Ints) -> "NodeRows":
        return NodeRows(*(column[chosen] for column in self))

    def total(self, values: Floats) -> Floats:
        """(N,) the sum of each node's `values`."""
        return np.bincount(self.node, values)

    def summaries(self) -> dict[str, Summary]:
        """Those that need nothing but the rows, under their names in a message."""
        starts, count = np.flatnonzero(np.diff(self.node, prepend=-1)), np.bincount(self.node)
        first, last = self.time[starts], self.time[starts + count - 1]
        linked, _ = key_pairs(np.unique(pair_keys(self.node, self.neighbour)[self.is_positive]))
        occasions, weight = self._occasions(), self.total(self.weight)
        return {
            "first time": Summary(Kind.TIME, first),
            "last time": Summary(Kind.TIME, last),
            "time from first to last row": Summary(Kind.TIME, last - first),
            "number of rows": Summary(Kind.COUNT, count),
            "number of distinct times": Summary(Kind.COUNT, occasions),
            "number of links": Summary(Kind.COUNT, np.bincount(linked, minlength=len(starts))),
            "total weight": Summary(Kind.AMOUNT, weight),
            "mean weight": Summary(Kind.MEAN, weight / count),
            "weight at a time": Summary(Kind.MEAN, weight / occasions),
        }

    def takings(self, prices: Mapping[str, Floats], neighbour_prices: Mapping[str, Floats]) -> dict[str, Summary]:
        """Sums of weight times price: a product's revenue at its own `prices`, a customer's spend at the others'."""
        occasions, weight = self._occasions(), self.total(self.weight)
        found = {f"total weight times {name!r}": Summary(Kind.AMOUNT, weight * price) for name, price in prices.items()}
        for name, price in neighbour_prices.items():
            spend = self.total(self.weight * price[self.neighbour])
            found[f"total spend at {name!r}"] = Summary(Kind.AMOUNT, spend)
            found[f"mean spend at {name!r}"] = Summary(Kind.MEAN, spend / occasions)
        return found

    def _occasions(self) -> Floats:
        """(N,) the number of distinct times, which in a shop is the number of orders."""
        return self.total((np.diff(self.time, prepend=np.nan) != 0) | (np.diff(self.node, prepend=-1) != 0))
