"""The signals of all blocks on one past, joined into named columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.forecast.blocks import BLOCKS
from dgl_hvgae.models.forecast.measures import MEASURES, Columns
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.models.forecast.signals import NodeSignal, PairSignal, ProductSignal


class Column(NamedTuple):
    name: str
    reason: str


class ForecastFeatures:
    """A source has the `source_columns`. A pair has the `pair_columns`: its target's, the products, and its own."""

    def __init__(self, past: Past, blocks: Sequence[str]) -> None:
        self.past = past
        joined = past.stored(f"signals of {', '.join(blocks)}", lambda: _joined(past, blocks))
        self.products = [ProductSignal(**each) for each in joined["products"]]
        self.pair_signals = [
            PairSignal(reason, measure, arguments, along and (Relation(*along[0]), along[1]))
            for reason, measure, arguments, along in joined["of pairs"]
        ]
        self.source_columns, self.pair_columns = ([Column(*each) for each in part] for part in joined["columns"])
        self.sources, self.targets = joined["of nodes"]
        # Sources by targets, true where the pair has a past of its own: in the relation, or in another.
        self.linked: sp.csr_matrix = joined["linked"]

    @property
    def names(self) -> list[str]:
        return [column.name for column in (*self.source_columns, *self.pair_columns)]

    @property
    def retrieving(self) -> int:
        """How many of the pair columns, from the first on, can be had for all candidates at once."""
        return self.targets.shape[1] + len(self.products)

    def pairs(self, source: Ints, target: Ints) -> Floats:
        """(pairs, pair columns) float32. It is quickest where each source's pairs lie together."""
        starts = np.append(np.flatnonzero(np.diff(source, prepend=-1)), len(source))
        columns = [product.entries(source[starts[:-1]], starts, target) for product in self.products]
        columns += [
            column for signal in self.pair_signals for column in _measured(self.past, signal, source, target).values()
        ]
        return np.hstack([self.targets[target], _stacked(columns, len(source))])


def _joined(past: Past, blocks: Sequence[str]) -> dict[str, Any]:
    """What `ForecastFeatures` holds, in the plain values that a run can store."""
    by_end: tuple[dict[Column, Floats], ...] = {}, {}
    products, of_pairs, linked, nothing = [], [], past.repeats, np.empty(0, np.int32)
    pair_columns: list[Column] = []
    for block in blocks:
        for signal in BLOCKS[block](past):
            if isinstance(signal, NodeSignal):
                prefix = f"{block}: {('source', 'target')[signal.end]}"
                for name, values in signal.columns.items():
                    by_end[signal.end][Column(f"{prefix}, {name}", signal.reason)] = values
            elif isinstance(signal, ProductSignal):
                products.append((Column(f"{block}: {signal.name}", signal.reason), signal.to_dict()))
            else:
                of_pairs.append(signal)
                names = _measured(past, signal, nothing, nothing)
                pair_columns += [Column(f"{block}: {name}", signal.reason) for name in names]
                if signal.along not in (None, (past.relation, False)):
                    linked = linked + past.links(*signal.along).astype(bool)
    return {
        "columns": [list(by_end[SOURCE]), [*by_end[TARGET], *(column for column, _ in products), *pair_columns]],
        "of nodes": [
            np.ascontiguousarray(_stacked(list(columns.values()), count))
            for columns, count in zip(by_end, past.shape, strict=True)
        ],
        "products": [product for _, product in products],
        "of pairs": of_pairs,
        "linked": linked,
    }


def _measured(past: Past, signal: PairSignal, source: Ints, target: Ints) -> Columns:
    return MEASURES[signal.measure](past, source, target, **signal.arguments)


def _stacked(columns: list[Floats], count: int) -> Floats:
    return np.array(columns, np.float32).reshape(len(columns), count).T
