"""The pairs that test links are told apart from, for AUC and AP. None is a link of any split."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Ints, Mask, find_sorted, pair_keys
from dgl_hvgae.graph.candidates import is_candidate
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.negatives import MOST_ROUNDS, Pairs, typed_negatives
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.queries import HeldOut


class Negatives:
    """Draws depend on the split alone, so every model and baseline meets the same pairs."""

    def __init__(self, held: HeldOut) -> None:
        self.held, self.data = held, held.data
        self.node_types = list(self.data.nodes)
        self.bounds = np.cumsum([0, *(len(nodes) for nodes in self.data.nodes.values())])
        self.first_row = dict(zip(self.node_types, self.bounds.tolist(), strict=False))

    def typed(self, relation: Relation) -> Pairs:
        return typed_negatives(self.data, relation, self.held.part)

    def degree(self, relation: Relation, source: Ints, target: Ints) -> Pairs:
        """Each link's source, with another target of the same training degree, or of the nearest one."""
        other = self._same_degree(relation, source, target)
        return source[other >= 0], other[other >= 0]

    def hard(self, relation: Relation, source: Ints, target: Ints) -> Pairs:
        """Each link's source, with a target two or three steps away; degree-matched where no walk finds one."""
        rng, first = self.held.rng("hard", relation), self.first_row[relation.target_type]

        def walk(pending: Ints, attempt: int) -> Ints:
            at = source[pending] + self.first_row[relation.source_type]
            for _ in range(2 + attempt % 2):
                at = _step(self._training_graph, at, rng)
            return np.where(at < first + self.data.shape(relation)[1], at - first, -1)

        other = self._corrupt(relation, source, walk)
        lost = other < 0
        other[lost] = self._same_degree(relation, source[lost], target[lost])
        return source[other >= 0], other[other >= 0]

    def any(self, relation: Relation, count: int) -> dict[tuple[str, str], Pairs]:
        """Pairs of any two nodes that no relation joins, by the types of their ends."""
        rng = self.held.rng("any", relation)
        ends = np.empty((2, 0), np.int64)
        for _ in range(MOST_ROUNDS):
            drawn = rng.integers(self.bounds[-1], size=(2, 2 * count))
            is_free = (drawn[0] != drawn[1]) & (find_sorted(self._all_links, pair_keys(drawn[0], drawn[1], True)) < 0)
            ends = np.hstack([ends, drawn[:, is_free]])[:, :count]
            if ends.shape[1] == count:
                break
        types = np.searchsorted(self.bounds, ends, side="right") - 1
        rows = ends - self.bounds[types]
        found = {}
        for left, right in np.unique(types, axis=1).T:
            chosen = (types[0] == left) & (types[1] == right)
            found[self.node_types[left], self.node_types[right]] = rows[0, chosen], rows[1, chosen]
        return found

    def _same_degree(self, relation: Relation, source: Ints, target: Ints) -> Ints:
        rng = self.held.rng("degree", relation)
        degree = np.bincount(self.held.evidence.links[relation].both_ways()[1], minlength=self.data.shape(relation)[1])
        level = np.where(self.held.warm[relation.target_type], degree, -1)
        order = np.argsort(level, kind="stable")
        low, high = np.searchsorted(level[order], level[target]), np.searchsorted(level[order], level[target], "right")

        def nearby(pending: Ints, attempt: int) -> Ints:
            slack = 2 ** (attempt // 2) // 4  # equal degrees first, then ever wider
            return order[
                rng.integers(np.maximum(low[pending] - slack, 0), np.minimum(high[pending] + slack, len(order)))
            ]

        return self._corrupt(relation, source, nearby)

    def _corrupt(self, relation: Relation, source: Ints, propose: Callable[[Ints, int], Ints]) -> Ints:
        """For each source, the first proposed target that it is not linked to, or -1."""
        links = self.data.links[relation]
        other = np.full(len(source), -1)
        for attempt in range(MOST_ROUNDS):
            pending = np.flatnonzero(other < 0)
            if not len(pending):
                break
            proposed = propose(pending, attempt)
            usable: Mask = (proposed >= 0) & is_candidate(relation, links, source[pending], np.maximum(proposed, 0))
            other[pending[usable]] = proposed[usable]
        return other

    def _untyped(self, data: Dataset) -> Pairs:
        source = [links.source + self.first_row[relation.source_type] for relation, links in data.links.items()]
        target = [links.target + self.first_row[relation.target_type] for relation, links in data.links.items()]
        return np.concatenate(source), np.concatenate(target)

    @cached_property
    def _all_links(self) -> Ints:
        return np.sort(pair_keys(*self._untyped(self.data), unordered=True))

    @cached_property
    def _training_graph(self) -> sp.csr_matrix:
        source, target = self._untyped(self.held.evidence)
        links = sp.csr_matrix((np.ones(len(source), bool), (source, target)), shape=(self.bounds[-1],) * 2)
        return (links + links.T).tocsr()


def _step(graph: sp.csr_matrix, at: Ints, rng: np.random.Generator) -> Ints:
    """A random neighbour of each node; a node with none stays."""
    first, degree = graph.indptr[at], graph.indptr[at + 1] - graph.indptr[at]
    return np.where(degree > 0, graph.indices.take(first + rng.integers(np.maximum(degree, 1)), mode="clip"), at)
