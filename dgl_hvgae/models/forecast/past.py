"""The graph as it stood at a cut-off, in the forms that the blocks read."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.history import arrival_times, positive_events, until
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.kernels.products import largest_entries
from dgl_hvgae.models.evidence.graph import Shared
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET, Occasions

LONGEST_PROFILE = 200  # targets of one source that a walk starts from


class Past(Shared):
    """`data` holds no row after `cutoff`, in any relation.

    It may hold nodes that have yet to appear. No block lets those change what it says of the others.
    """

    def __init__(self, data: Dataset, relation: Relation, cutoff: float, horizon: Horizon) -> None:
        super().__init__()
        self.data = until(data, cutoff)
        self.relation, self.cutoff, self.horizon, self.shape = relation, cutoff, horizon, data.shape(relation)
        self.occasions = self.occasions_of(relation)

    def occasions_of(self, relation: Relation) -> Occasions:
        def collect() -> Occasions:
            events = positive_events(self.data.links[relation], relation)
            return Occasions(events, self.data.shape(relation), self.cutoff, self.horizon.length)

        return self.shared((Occasions, relation), collect)

    @cached_property
    def arrivals(self) -> dict[str, Floats]:
        return arrival_times(self.data)

    @cached_property
    def known(self) -> list[Mask]:
        """The sources and the targets that have appeared, in any dated relation."""
        return [self.arrivals[node_type] <= self.cutoff for node_type in self.relation.ends()]

    @cached_property
    def seen(self) -> list[Mask]:
        """The sources and the targets that have had an event of the relation."""
        return [self.occasions.by_node(end) > 0 for end in (SOURCE, TARGET)]

    @cached_property
    def repeats(self) -> sp.csr_matrix:
        """Sources by targets, true where the pair has had an event."""
        return self.occasions.matrix(np.ones(len(self.occasions.keys))).astype(bool)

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
