"""The nodes of one type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Features, Ints
from dgl_hvgae.graph.schema import Relation


@dataclass(frozen=True, eq=False)
class Nodes:
    """Row i of every field describes the node whose id is `ids[i]`."""

    ids: pa.Array  # (N,) distinct strings, exactly as the user wrote them
    names: pa.Array | None = None  # (N,) strings for display; may hold nulls
    features: Features | None = None  # (N, F) float32, finite; CSR where sparse
    # JSON that turns a newer table's columns into the same features.
    encoding: Mapping[str, Any] | None = None
    # In place of `features`: the mean of the neighbours' features along this relation. `Dataset.features`
    # computes it from the links that the dataset holds, so a held-out link never reaches it.
    derived_from: Relation | None = None

    def __post_init__(self) -> None:
        # SciPy sorts a matrix in place when it first needs to, which would change the checksum that resuming compares.
        if isinstance(self.features, sp.csr_matrix) and not self.features.has_canonical_format:
            canonical = self.features.copy()
            canonical.sum_duplicates()
            object.__setattr__(self, "features", canonical)

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, ids: Any) -> Ints:
        """The row of each id, or -1. `ids` is anything that `as_ids` takes."""
        from dgl_hvgae.graph.id_index import id_index
        from dgl_hvgae.graph.ids import as_ids, as_text

        return id_index(self).rows(as_text(ids) if isinstance(ids, pa.ChunkedArray) else as_ids(ids))


def numbered_ids(count: int) -> pa.Array:
    """The ids "0", "1", ... for nodes that have none of their own."""
    return pa.array(np.arange(count)).cast(pa.string())
