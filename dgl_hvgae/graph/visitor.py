"""A node that is not in the graph, known by its links of one relation and by its attributes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, one_row
from dgl_hvgae.graph.changes import extended
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.events import Events
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation

# The visitor's row. It equals no node's, and it picks the only row of an array that holds the visitor alone.
VISITOR = -1


class Visitor(NamedTuple):
    """A source of `relation`, or with `reverse` a target. Its links have the median weight and the latest time."""

    id: str
    relation: Relation
    liked: Ints  # (n,) int32, ascending and distinct rows of the other end
    features: Floats | None  # (1, F) where its type has features, with zeros for what is unknown
    reverse: bool = False

    @property
    def has_attributes(self) -> bool:
        return self.features is not None and bool(self.features.any())

    def links(self, candidates: int) -> sp.csr_matrix:
        """(1, candidates) float32, with a 1 for each link."""
        return one_row(self.liked, np.ones(len(self.liked), np.float32), candidates)


def with_visitor(data: Dataset, visitor: Visitor) -> Dataset:
    """`data`, unsplit, with the visitor as the last node of its type."""
    node_type, links = visitor.relation.ends(visitor.reverse)[0], data.links[visitor.relation]
    ends = np.full(len(visitor.liked), len(data.nodes[node_type])), visitor.liked
    weight = None if links.weight is None or not len(links) else np.full(len(visitor.liked), np.median(links.weight))
    rows = Events.sorted(ends[visitor.reverse], ends[not visitor.reverse], weight)
    node = Nodes(pa.array([visitor.id]), features=visitor.features)
    return extended(data, {node_type: node}, {visitor.relation: rows})
