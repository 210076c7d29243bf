"""A table with one row for each node."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.readers.attributes.encoding import Attribute, encode_attributes, saved_attributes
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.table import Table, as_mask, counted, listed, shown
from dgl_hvgae.readers.values import Spelling, is_list


def add_node_table(
    builder: GraphBuilder,
    node_type: str,
    table: Table,
    columns: tuple[str, str | None],
    attributes: Sequence[Attribute],
    spelling: Spelling,
) -> None:
    """Give the builder the nodes of one type. `columns` are those of the id and of the display name."""
    id_column, name_column = columns
    saved = None
    if builder.like is not None and node_type in builder.like.nodes:
        trained = builder.like.nodes[node_type]
        saved = trained.encoding if trained.encoding and "columns" in trained.encoding else None
        if saved is not None or trained.features is None:
            wanted = saved_attributes(saved, attributes) if saved else []
            new = [given.column for given in attributes if given.column not in {kept.column for kept in wanted}]
            if new:
                builder.notes.append(f"{table.label}: did not use {listed(new)}, which the run was trained without.")
            attributes = wanted
    used = [id_column, *filter(None, [name_column]), *(attribute.column for attribute in attributes)]
    table = one_row_each(table, id_column, used, builder.notes)
    features, encoding, notes = encode_attributes(table, attributes, spelling, saved)
    names = None if name_column is None else table.text(name_column).combine_chunks().cast(pa.string())
    builder.nodes[node_type] = Nodes(table.text(id_column).combine_chunks(), names, features, encoding)
    builder.notes += notes


def one_row_each(table: Table, id_column: str, used: Sequence[str], notes: list[str]) -> Table:
    """The rows sorted by id. Rows with one id are merged if they agree in every `used` column, and else refused."""
    for name in used:
        table.column(name)
    kept = list(dict.fromkeys(table.find(name) for name in used))
    table = replace(table, cells=table.cells.select(kept))
    table = table.taking(pc.sort_indices(table.filled(id_column)).to_numpy())
    ids = table.text(id_column)
    repeats = 1 + np.flatnonzero(as_mask(pc.equal(ids[1:], ids[:-1])))
    if not len(repeats):
        return table
    for name in table.names:
        later, earlier = (_comparable(table.column(name).take(rows)) for rows in (repeats, repeats - 1))
        table.taking(repeats).refuse(
            np.array([one != other for one, other in zip(later, earlier, strict=True)]),
            lambda row, name=name: (  # type: ignore[misc]
                f"the id {shown(ids[repeats[row]].as_py())} is also on {table.locate(int(repeats[row]) - 1)}, "
                f"with another {name!r}"
            ),
            "Keep one row for each id.",
        )
    notes.append(f"{table.label}: merged {counted(len(repeats), 'row')} whose id another row has too.")
    return table.taking(np.delete(np.arange(len(table)), repeats))


def _comparable(column: pa.ChunkedArray) -> list[object]:
    # NaN differs from itself, but its spelling does not.
    cells = column.to_pylist()
    return list(map(repr, cells)) if is_list(column) or pa.types.is_floating(column.type) else cells
