"""One table of typed edges."""

import numpy as np
import pyarrow as pa

from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.builder import EdgeRows, GraphBuilder
from dgl_hvgae.readers.table import Table

COLUMNS = ("source_type", "source", "relation", "target_type", "target")


def add_edge_table(builder: GraphBuilder, table: Table) -> None:
    rows = EdgeRows(table.filled("source"), table.filled("target"))
    builder.notes += [*table.notes, *table.unused_note(COLUMNS)]
    kinds = [table.filled(name) for name in ("source_type", "relation", "target_type")]
    groups = (
        pa.table([*kinds, np.arange(len(table))], names=["a", "b", "c", "row"])
        .group_by(["a", "b", "c"], use_threads=False)
        .aggregate([("row", "list")])
    )
    limits.check_limit(table.label, len(groups), limits.RELATIONS, "relations", "Check that no column holds ids.")
    for a, b, c, own in zip(*(groups[name] for name in ("a", "b", "c", "row_list")), strict=True):
        builder.edges[Relation(a.as_py(), b.as_py(), c.as_py())] = rows.taking(own.values.to_numpy())
