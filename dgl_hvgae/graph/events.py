"""The rows of one relation, each with its own time and weight."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, Mask, pair_keys


@dataclass(frozen=True, eq=False)
class Events:
    """Rows sorted by source, target and time. Build them with `Events.sorted`.

    A pair's rows add up to a balance, in order of time. A row adds its weight, or 1 if it has none. A negative weight
    takes back what was added, down to 0, as a return does. A row marked `negative` sets the balance to 0, as a new and
    low rating does. The pair is a link while its balance is above 0, and a known negative otherwise.
    """

    source: Ints  # (R,) int32
    target: Ints  # (R,) int32
    weight: Floats | None = None  # (R,) float64
    time: Floats | None = None  # (R,) float64; dates are seconds since 1970
    negative: Mask | None = None  # (R,)
    given_part: Ints | None = None  # (R,) int8 `Part`

    @classmethod
    def sorted(
        cls,
        source: Ints,
        target: Ints,
        weight: Floats | None = None,
        time: Floats | None = None,
        negative: Mask | None = None,
        given_part: Ints | None = None,
    ) -> "Events":
        """The same events from rows in any order. At one moment, marked rows come first and negative weights last."""
        dtypes = (np.int32, np.int32, np.float64, np.float64, bool, np.int8)
        columns = zip((source, target, weight, time, negative, given_part), dtypes, strict=True)
        source, target, weight, time, negative, given_part = (  # type: ignore[assignment]
            None if column is None else np.asarray(column, dtype) for column, dtype in columns
        )
        if negative is not None and weight is not None:
            negative = negative & (weight >= 0)  # a return takes back its own amount, and not the whole purchase
        negative = negative if negative is not None and negative.any() else None
        keys = pair_keys(source, target)
        order = np.argsort(keys)
        is_repeat = np.diff(keys[order], prepend=-1) == 0
        shared = np.flatnonzero(is_repeat | np.roll(is_repeat, -1))  # only these need the slower sort
        criteria = [None if weight is None else -weight, None if negative is None else ~negative, time, keys]
        order[shared] = order[shared][np.lexsort([column[order[shared]] for column in criteria if column is not None])]
        return cls(source, target, weight, time, negative, given_part).select(order)

    def __len__(self) -> int:
        return len(self.source)

    def columns(self) -> dict[str, Any]:
        """The fields that it has, by name."""
        return {field.name: column for field in fields(self) if (column := getattr(self, field.name)) is not None}

    def select(self, chosen: Mask | Ints) -> "Events":
        return Events(**{name: column[chosen] for name, column in self.columns().items()})

    def pair_starts(self) -> Ints:
        """(pairs,) the position of each pair's first row."""
        return np.flatnonzero(np.diff(pair_keys(self.source, self.target), prepend=-1))

    def balances(self, starts: Ints) -> Floats:
        """(pairs,) each pair's balance after its last row. `starts` are the `pair_starts`."""
        amounts = np.ones(len(self)) if self.weight is None else self.weight
        if self.negative is not None:
            last_marked = np.maximum.reduceat(np.where(self.negative, np.arange(len(self)), -1), starts)
            amounts = amounts * (np.arange(len(self)) > np.repeat(last_marked, np.diff(starts, append=len(self))))
        balances = np.add.reduceat(amounts, starts)
        pairs = np.flatnonzero(np.minimum.reduceat(amounts, starts) < 0)
        balances[pairs] = _floored_sums(amounts, starts[pairs], np.append(starts, len(self))[pairs + 1])
        return balances


def _floored_sums(amounts: Floats, starts: Ints, stops: Ints) -> Floats:
    """The sum of each span, held at 0 or above after every term. Spans of like length are summed as one matrix."""
    sums, widths = np.zeros(len(starts)), 2 ** np.ceil(np.log2(stops - starts)).astype(int)
    for width in np.unique(widths):
        spans = np.flatnonzero(widths == width)
        positions = starts[spans, None] + np.arange(width)
        terms = np.where(positions < stops[spans, None], amounts.take(positions, mode="clip"), 0)
        running = terms.cumsum(axis=1)
        floored = running[:, -1] - np.minimum(running.min(axis=1), 0)
        # 0.1 + 0.2 - 0.3 leaves a remainder that is only rounding.
        sums[spans] = np.where(floored <= 1e-9 * np.abs(terms).max(axis=1), 0, floored)
    return sums
