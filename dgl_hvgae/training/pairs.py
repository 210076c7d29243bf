"""The pairs that an inner-product decoder learns from, with the nodes of all types in one numbering."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Ints, key_pairs, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.negatives import Pairs
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.negatives import are_free, draw_negatives


class Numbering:
    """Node types one after another."""

    def __init__(self, data: Dataset) -> None:
        starts = np.cumsum([0, *map(len, data.nodes.values())]).tolist()
        self.ranges = {name: range(*starts[position : position + 2]) for position, name in enumerate(data.nodes)}
        self.size = starts[-1]

    def numbered(self, relation: Relation, source: Ints, target: Ints) -> Pairs:
        return source + self.ranges[relation.source_type].start, target + self.ranges[relation.target_type].start

    def joined(self, pairs: Mapping[Relation, Pairs]) -> Pairs:
        sources, targets = zip(*(self.numbered(relation, *ends) for relation, ends in pairs.items()), strict=True)
        return np.concatenate(sources, dtype=np.int32), np.concatenate(targets, dtype=np.int32)


class Region(NamedTuple):
    """The pairs of two ranges of nodes, and the span of `TrainingPairs.source` that holds its links."""

    rows: range
    columns: range
    links: slice


class TrainingPairs:
    """Distinct linked pairs, the lower number first: the decoder tells neither relations nor directions apart."""

    def __init__(self, data: Dataset, relations: Iterable[Relation], typed: bool) -> None:
        self.numbering = numbering = Numbering(data)
        keys_by_ends = defaultdict(list)
        for relation in relations:
            source, target = numbering.numbered(relation, data.links[relation].source, data.links[relation].target)
            ends = [numbering.ranges[name] if typed else range(numbering.size) for name in relation.ends()]
            ends.sort(key=lambda nodes: nodes.start)
            keys_by_ends[tuple(ends)].append(pair_keys(source, target, unordered=True)[source != target])
        keys = [_distinct(np.concatenate(parts)) for parts in keys_by_ends.values()]
        self._starts = np.cumsum([0, *map(len, keys)])
        self.regions = [
            Region(rows, columns, slice(*self._starts[position : position + 2]))
            for position, (rows, columns) in enumerate(keys_by_ends)
        ]
        self._bounds = np.array(
            [[rows.start, len(rows), columns.start, len(columns)] for rows, columns in keys_by_ends]
        )
        self.source, self.target = key_pairs(np.concatenate(keys))
        lower, self._higher = key_pairs(np.sort(np.concatenate(keys)))
        self._indptr = np.concatenate([[0], np.cumsum(np.bincount(lower, minlength=numbering.size))])

    def __len__(self) -> int:
        return len(self.source)

    @property
    def cells(self) -> int:
        """How many pairs the all-pairs loss visits."""
        return sum(len(rows) * len(columns) // (2 if rows == columns else 1) for rows, columns, _ in self.regions)

    def negatives(self, links: Ints, rng: np.random.Generator) -> Pairs:
        """For each position in `links`, a uniform pair of its region that is no training link.

        Held-out links are not avoided, as that would reveal them. A region that is nearly full gives fewer pairs.
        """
        pairs = np.empty((2, len(links)), np.int32)
        regions = np.searchsorted(self._starts, links, side="right") - 1
        draw_negatives(np.uint64(rng.integers(2**63)), regions, self._bounds, self._indptr, self._higher, pairs)
        found = pairs[0] >= 0
        return (pairs[0], pairs[1]) if found.all() else (pairs[0, found], pairs[1, found])

    def recombined(self, negatives: Pairs, times: int, rng: np.random.Generator) -> Pairs:
        """`times` as many negatives on the same nodes: each source also meets other pairs' targets of that type."""
        targets = np.sort(negatives[1])
        spans = np.searchsorted(targets, [0, *(nodes.stop for nodes in self.numbering.ranges.values())])
        span = np.searchsorted(spans, np.searchsorted(targets, negatives[1]), side="right").repeat(times - 1)
        source, target = negatives[0].repeat(times - 1), targets[rng.integers(spans[span - 1], spans[span])]
        free = are_free(self._indptr, self._higher, source, target)
        return np.append(negatives[0], source[free]), np.append(negatives[1], target[free])


def _distinct(keys: Ints) -> Ints:
    keys.sort()  # np.unique hashes in NumPy 2.3 and later, which is many times slower
    return keys[np.diff(keys, prepend=-1) != 0]
