"""The signals of all blocks on one past, joined into named columns."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.models.forecast.blocks import BLOCKS
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import NodeSignal, PairSignal, ProductSignal


class Column(NamedTuple):
    name: str
    reason: str


class ForecastFeatures:
    """A source has the `source_columns`. A pair has the `pair_columns`: its target's, the products, and its own."""

    def __init__(self, past: Past, blocks: Iterable[str]) -> None:
        self.past = past
        signals = [(block, signal) for block in blocks for signal in BLOCKS[block](past)]
        self.products = [signal for _, signal in signals if isinstance(signal, ProductSignal)]
        self.pair_signals = [signal for _, signal in signals if isinstance(signal, PairSignal)]
        by_end: tuple[dict[Column, Floats], ...] = {}, {}
        products, of_pairs, nothing = [], [], np.empty(0, np.int32)
        for block, signal in signals:
            if isinstance(signal, NodeSignal):
                prefix = f"{block}: {('source', 'target')[signal.end]}"
                for name, values in signal.columns.items():
                    by_end[signal.end][Column(f"{prefix}, {name}", signal.reason)] = values
            elif isinstance(signal, ProductSignal):
                products.append(Column(f"{block}: {signal.name}", signal.reason))
            else:
                of_pairs += [Column(f"{block}: {name}", signal.reason) for name in signal.measure(nothing, nothing)]
        self.source_columns, self.pair_columns = list(by_end[SOURCE]), [*by_end[TARGET], *products, *of_pairs]
        self.sources, self.targets = (
            np.ascontiguousarray(_stacked(list(columns.values()), count))
            for columns, count in zip(by_end, past.shape, strict=True)
        )

    @property
    def names(self) -> list[str]:
        return [column.name for column in (*self.source_columns, *self.pair_columns)]

    @property
    def retrieving(self) -> int:
        """How many of the pair columns, from the first on, can be had for all candidates at once."""
        return self.targets.shape[1] + len(self.products)

    @cached_property
    def linked(self) -> sp.csr_matrix:
        """Sources by targets, true where the pair has a past of its own: in the relation, or in another."""
        linked = self.past.repeats
        for signal in self.pair_signals:
            if signal.along not in (None, (self.past.relation, False)):
                linked = linked + self.past.links(*signal.along).astype(bool)
        return linked

    def pairs(self, source: Ints, target: Ints) -> Floats:
        """(pairs, pair columns) float32. It is quickest where each source's pairs lie together."""
        starts = np.append(np.flatnonzero(np.diff(source, prepend=-1)), len(source))
        columns = [product.entries(source[starts[:-1]], starts, target) for product in self.products]
        columns += [column for signal in self.pair_signals for column in signal.measure(source, target).values()]
        return np.hstack([self.targets[target], _stacked(columns, len(source))])


def _stacked(columns: list[Floats], count: int) -> Floats:
    return np.array(columns, np.float32).reshape(len(columns), count).T
