"""The graph as it stood at a cut-off, in the forms that the blocks read."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.history import arrival_times, positive_events, until
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.kernels.products import largest_entries
from dgl_hvgae.models.evidence.graph import Shared, Value
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET, EventTimes, Occasions

LONGEST_PROFILE = 200  # targets of one source that a walk starts from


class Past(Shared):
    """`data` holds no row after `cutoff`, in any relation.

    It may hold nodes that have yet to appear. No block lets those change what it says of the others.
    `solved` is that of an earlier past of the same graph and cut-off.
    """

    def __init__(
        self,
        data: Dataset,
        relation: Relation,
        cutoff: float,
        horizon: Horizon,
        solved: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.data, self.solved = until(data, cutoff), dict(solved or {})
        self.relation, self.cutoff, self.horizon, self.shape = relation, cutoff, horizon, data.shape(relation)

    def stored(self, name: str, compute: Callable[[], Value]) -> Value:
        """A value that a run keeps, so it must be one that `pack` takes. A change to its meaning needs a new `name`."""
        if name not in self.solved:
            self.solved[name] = compute()
        return self.solved[name]

    @property
    def occasions(self) -> Occasions:
        return self.occasions_of(self.relation)

    def events_of(self, relation: Relation) -> EventTimes:
        return EventTimes(*self.stored(f"events of {tuple(relation)}", lambda: self.occasions_of(relation).events))

    def occasions_of(self, relation: Relation) -> Occasions:
        def collect() -> Occasions:
            events = positive_events(self.data.links[relation], relation)
            return Occasions(events, self.data.shape(relation), self.cutoff, self.horizon.length)

        return self.shared((Occasions, relation), collect)

    @cached_property
    def arrivals(self) -> dict[str, Floats]:
        return arrival_times(self.data)

    @property
    def known(self) -> list[Mask]:
        """The sources and the targets that have appeared, in any dated relation."""
        return self.stored("known", lambda: [self.arrivals[end] <= self.cutoff for end in self.relation.ends()])

    @property
    def seen(self) -> list[Mask]:
        """The sources and the targets that have had an event of the relation."""
        return self.stored("seen", lambda: [self.occasions.by_node(end) > 0 for end in (SOURCE, TARGET)])

    @property
    def repeats(self) -> sp.csr_matrix:
        """Sources by targets, true where the pair has had an event."""
        return self.stored("repeats", lambda: self.occasions.matrix(np.ones(len(self.occasions.keys))).astype(bool))

    def recent_sources(self, lag: int) -> Floats:
        """The number of each target's sources in the last horizon (1), or in the one before it (2)."""
        return self.stored(f"sources {lag}", lambda: self.occasions.by_node(TARGET, self.occasions.in_window(lag) > 0))

    def never_listed(self, new_only: bool = False, reverse: bool = False) -> sp.csr_matrix:
        """Sources by targets, or the transpose: known negatives, a node with itself, and with `new_only` repeats."""

        def build() -> sp.csr_matrix:
            excluded = self.data.links[self.relation].known_negatives().matrix(self.shape).astype(bool)
            if self.relation.within_type:
                excluded = excluded + sp.identity(self.shape[SOURCE], bool, "csr")
            if new_only:
                excluded = excluded + self.repeats
            return (excluded.T if reverse else excluded).tocsr()

        return self.shared(("never listed", new_only, reverse), build)

    def profiles(self, half_life: float) -> sp.csr_matrix:
        """Sources by targets: the square root of the decayed count, for each source's strongest targets."""
        occasions = self.occasions
        return self.shared(
            ("profiles", half_life),
            lambda: largest_entries(occasions.matrix(np.sqrt(occasions.decayed(half_life))), LONGEST_PROFILE),
        )

    def links(self, relation: Relation, reverse: bool) -> sp.csr_matrix:
        """Any relation as a matrix, or its transpose, with no column for a node that has yet to appear.

        A dated one has the square roots of its decayed counts.
        """

        def build() -> sp.csr_matrix:
            if self.data.links[relation].time is None:
                matrix = self.data.adjacency(relation)
            else:
                matrix = self.occasions_of(relation).matrix(np.sqrt(self.occasions_of(relation).decayed(4.0)))
            is_known = self.arrivals[relation.ends(reverse)[1]] <= self.cutoff
            return ((matrix.T if reverse else matrix) @ sp.diags(is_known.astype(np.float32))).tocsr().sorted_indices()

        return self.shared((relation, reverse), build)
