"""The links of one relation."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask, key_pairs, pair_keys


class Part(IntEnum):
    """The side of a split that a link is on."""

    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    WITHHELD = 3  # would give a held-out link away: neither trained on nor scored


@dataclass(frozen=True, eq=False)
class Links:
    """Distinct pairs of node rows, sorted by source and then target. Build them with `merge_links`.

    An undirected link, which exists only within one type, is stored once with `source <= target`.
    """

    source: Ints  # (E,) int32
    target: Ints  # (E,) int32
    directed: bool = True
    weight: Floats | None = None  # (E,) float32, finite
    time: Floats | None = None  # (E,) float64, finite; dates are seconds since 1970
    given_part: Ints | None = None  # (E,) int8 `Part`, where the source brings its own split

    def __len__(self) -> int:
        return len(self.source)

    def select(self, chosen: Mask | Ints) -> "Links":
        """The links under a mask, or at ascending positions."""
        columns = {name: getattr(self, name) for name in ("source", "target", "weight", "time", "given_part")}
        return replace(self, **{name: column[chosen] for name, column in columns.items() if column is not None})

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
    given_part: Ints | None = None,
) -> Links:
    """Links from rows in any order, with repeats merged.

    Repeats add their weights and keep the earliest time and the most held-out part. The two directions of an
    undirected link are one fact told twice, so they keep the larger weight. With `directed=None`, a relation
    within one type is undirected when every link is listed both ways.
    """
    keys, columns = _merge(pair_keys(source, target), [weight, time, given_part], np.add)
    source, target = key_pairs(keys)
    if within_type and directed is None:
        directed = not (np.any(source != target) and np.array_equal(keys, np.sort(pair_keys(target, source))))
    is_directed = bool(directed) or not within_type
    if not is_directed:
        keys, columns = _merge(pair_keys(source, target, unordered=True), columns, np.maximum)
        source, target = key_pairs(keys)
    weight, time, given_part = (
        None if column is None else column.astype(dtype)
        for column, dtype in zip(columns, (np.float32, np.float64, np.int8), strict=True)
    )
    return Links(source, target, is_directed, weight, time, given_part)


def _merge(keys: Ints, columns: list[Floats | None], join_weights: np.ufunc) -> tuple[Ints, list[Floats | None]]:
    has_columns = any(column is not None for column in columns)
    order = np.argsort(keys) if has_columns else None
    keys = keys[order] if has_columns else np.sort(keys)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    joins = (join_weights, np.minimum, np.maximum)
    merged = [
        None if column is None else join.reduceat(np.asarray(column, dtype=np.float64)[order], starts)
        for column, join in zip(columns, joins, strict=True)
    ]
    return keys[starts], merged
