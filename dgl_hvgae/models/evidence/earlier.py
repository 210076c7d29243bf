"""The graph and the index from before an update, from which the slow parts of the new index are patched."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Index, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation

# A patch leaves what is far from the change as it was. Once this share of the links has changed since a part was built,
# it is built again. On a generated graph, patches for 8% of the links cost 1% of NDCG, and for 20% they cost 3%.
MOST_DRIFT = 0.05


class ChangedLinks(NamedTuple):
    """The links that came or went. Their ends are distinct rows of the new graph."""

    sources: Ints
    targets: Ints
    total: int


class Earlier:
    """`rows[type][i]` is the row that node i of `now` had in `before`, or -1. New nodes come after all others."""

    def __init__(self, before: Dataset, now: Dataset, rows: Mapping[str, Ints], index: Index) -> None:
        self.before, self.now, self.rows, self.index = before, now, rows, index
        self._changed: dict[Relation, ChangedLinks] = {}

    def drift(self, relation: Relation | None) -> float:
        """The share of the links that have changed: of a relation, or with None of the whole graph."""
        relations = self.now.links if relation is None else [relation]
        size = sum(len(self.before.links[each]) for each in relations)
        return sum(self.changed(each).total for each in relations) / max(size, 1)

    def changed(self, relation: Relation) -> ChangedLinks:
        if relation not in self._changed:
            self._changed[relation] = self._compare(relation)
        return self._changed[relation]

    def touched(self, node_type: str) -> Ints:
        """The nodes of a type that are new, have gained or lost a link, or have other attributes."""
        ends = [np.flatnonzero(self.rows[node_type] < 0)]
        old, new = (each.nodes[node_type].features for each in (self.before, self.now))
        if old is not None and new is not None and old is not new:
            stayed = self.rows[node_type][self.rows[node_type] >= 0]
            ends.append((old[stayed] != new[: len(stayed)]).nonzero()[0])
        for relation in self.now.links:
            changed = self.changed(relation)
            both = zip(relation.ends(), (changed.sources, changed.targets), strict=True)
            ends += [rows for name, rows in both if name == node_type]
        return np.unique(np.concatenate(ends))

    def carried(self, values: Floats, node_type: str) -> Floats:
        """A copy of an array with a row for each earlier node, in the new rows. A new node has zeros."""
        rows = self.rows[node_type]
        result = values.take(rows, axis=0)
        result[rows < 0] = 0
        return result

    def carried_columns(self, matrix: sp.csr_matrix, node_type: str) -> sp.csr_matrix:
        """A matrix with a column for each earlier node, with the new columns."""
        rows = self.rows[node_type]
        if self._has_lost(node_type):
            matrix = matrix[:, rows[rows >= 0]]
        return sp.csr_matrix((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], len(rows)))

    def later_rows(self, node_type: str) -> Ints:
        """The new row of each earlier node, or -1."""
        rows, later = self.rows[node_type], np.full(len(self.before.nodes[node_type]), -1, np.int32)
        later[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        return later

    def _has_lost(self, node_type: str) -> bool:
        return int(np.count_nonzero(self.rows[node_type] >= 0)) < len(self.before.nodes[node_type])

    def _compare(self, relation: Relation) -> ChangedLinks:
        old, new, shape = self.before.links[relation], self.now.links[relation], self.now.shape(relation)
        source, target = old.ends()
        lost = np.empty((2, 0), np.int32)
        if old is new:
            return ChangedLinks(lost[0], lost[1], 0)
        if any(map(self._has_lost, relation.ends())):
            source, target = (
                self.later_rows(relation.source_type)[source],
                self.later_rows(relation.target_type)[target],
            )
            is_lost = (source < 0) | (target < 0)
            lost, source, target = np.array([source[is_lost], target[is_lost]]), source[~is_lost], target[~is_lost]
        differs = (Links(source, target).pattern(shape) != Links(*new.ends()).pattern(shape)).nonzero()
        ends = np.hstack([lost, differs])
        sources, targets = (np.unique(end[end >= 0]) for end in (ends if new.directed else [ends.ravel()] * 2))
        return ChangedLinks(sources, targets, ends.shape[1])
