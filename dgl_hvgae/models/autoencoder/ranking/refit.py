"""What a model learns for prediction after it has been trained for evaluation.

An id embedding holds a node's links, so a link that training never saw helps far less than one that it did.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Ints, Mask, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task

MOST_WITNESSES = 500  # of the targets that are split by time, and as many of the others


def refit_task(data: Dataset, task: Task) -> Task:
    """`task` with the test links among its training links, and under a split by time the validation links too.

    Other validation links stay out, because the probabilities of prediction are calibrated on them.
    """
    assert data.split is not None

    def kept(sides: Mapping[Relation, Ints]) -> dict[Relation, Mask]:
        undated = (relation for relation in sides if relation not in task.by_time)
        return {relation: np.isin(sides[relation], (Part.TRAIN, Part.TEST)) for relation in undated}

    return replace(task, data=data.keeping(kept(data.split.parts), kept(data.split.negative_parts)))


class Witnesses(NamedTuple):
    """A sample of the test links, by which a graph shows that the refitted weights know no more than it does."""

    targets: tuple[Relation, ...]
    links: Ints  # (4, n): whether split by time, the position in `targets`, the source and the target

    @classmethod
    def of(cls, data: Dataset, task: Task) -> "Witnesses":
        parts = []
        for position, relation in enumerate(task.targets):
            links = data.held_out(relation, Part.TEST)
            parts.append(np.stack(np.broadcast_arrays(relation in task.by_time, position, links.source, links.target)))
        found = seeded(0, "witnesses").permutation(np.concatenate(parts, axis=1), axis=1)
        return cls(task.targets, np.hstack([found[:, found[0] == kind][:, :MOST_WITNESSES] for kind in (0, 1)]).copy())

    def are_in(self, data: Dataset, trained_rows: Mapping[str, Ints] | None) -> bool:
        """Whether `data` has most of the test links, of the targets that are split by time and of the others."""
        kinds = self.links[0]
        is_there = np.zeros(len(kinds), bool)
        for relation, chosen, source, target in self._current(trained_rows):
            is_there[chosen] = (source >= 0) & (target >= 0) & (data.links[relation].find(source, target) >= 0)
        return len(kinds) > 0 and all(is_there[kinds == kind].mean() > 0.5 for kind in np.unique(kinds))

    def without_removed(self, trained_rows: Mapping[str, Ints] | None) -> Ints:
        """`links`, with -1 at both ends of those that have lost a node. They still count as missing."""
        links = self.links.copy()
        for _, chosen, source, target in self._current(trained_rows):
            links[2:, np.flatnonzero(chosen)[(source < 0) | (target < 0)]] = -1
        return links

    def _current(self, trained_rows: Mapping[str, Ints] | None) -> Iterator[tuple[Relation, Mask, Ints, Ints]]:
        """Each relation, which links are its own, and the rows that their ends have now."""
        _, positions, *ends = self.links
        for position in np.unique(positions):
            relation, chosen = self.targets[position], positions == position
            source, target = (
                _current_rows(trained_rows, name, rows[chosen])
                for name, rows in zip(relation.ends(), ends, strict=True)
            )
            yield relation, chosen, source, target


def _current_rows(trained_rows: Mapping[str, Ints] | None, node_type: str, rows: Ints) -> Ints:
    """Where the training graph's `rows` are now, or -1."""
    if trained_rows is None:
        return rows
    before = trained_rows[node_type]
    current = np.full(max(before.max(initial=0), rows.max()) + 2, -1)  # the last place is for the row -1
    current[before[before >= 0]] = np.flatnonzero(before >= 0)
    return current[rows]
