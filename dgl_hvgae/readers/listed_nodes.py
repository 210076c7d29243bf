"""The nodes that a description's tables list, and what becomes of the ids that edges name."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Mask
from dgl_hvgae.graph.ids import TEXT, as_text
from dgl_hvgae.graph.lookalikes import near_miss, rows_as_seen
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers import limits, values
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.description import NodeEntry, TypeColumn
from dgl_hvgae.readers.edge_rows import EdgeRows
from dgl_hvgae.readers.input_checks import refuse_misspelled_types
from dgl_hvgae.readers.node_table import add_node_table
from dgl_hvgae.readers.table import Table, counted, distinct, is_blank, joined, listed, shown


@dataclass
class ListedNodes:
    """An entry of `nodes` lists one type, which has the entry's name, or several types that a column tells apart."""

    builder: GraphBuilder
    types: dict[str, list[str]] = field(default_factory=dict)  # by the entry's name
    entries: dict[str, NodeEntry] = field(default_factory=dict)  # by type, and by the entry's name

    def add(self, node: NodeEntry, table: Table) -> None:
        tables = {node.key: table} if node.type_column is None else _tables_by_type(table, node.type_column)
        for node_type, rows in tables.items():
            if node_type in self.builder.nodes:
                raise InputError(
                    f"{table.label}: the type {node_type!r} is also listed in {self.entries[node_type].table.label}. "
                    "List each type in one table."
                )
            add_node_table(self.builder, node_type, rows, (node.id, node.name), node.attributes, node.table.spelling)
            self.entries[node_type] = node
        self.types[node.key] = list(tables)
        self.entries.setdefault(node.key, node)

    def types_of(self, names: Sequence[str]) -> list[str]:
        """The types that these names of types or of entries stand for."""
        return list(dict.fromkeys(node_type for name in names for node_type in self.types.get(name, [name])))

    def lacks(self, names: Sequence[str], ids: pa.Array) -> Mask:
        """(ids,) whether the named types have tables, and none of those lists the id."""
        tables = [self.builder.nodes.get(node_type) for node_type in self.types_of(names)]
        if not all(tables):
            return np.zeros(len(ids), bool)
        return _together(tables).rows(ids) < 0

    def type_of_each(self, names: Sequence[str], ids: pa.ChunkedArray, table: Table) -> pa.ChunkedArray:
        """(rows,) the one among the named types that lists each id. An id that none lists gets the first name."""
        types = self.types_of(names)
        tables = [self.builder.nodes[node_type] for node_type in types]
        nodes, codes = _together(tables), np.repeat(np.arange(len(types)), [len(listing) for listing in tables])
        rows = rows_as_seen(nodes, ids, nodes.rows(ids))
        last_rows = len(nodes) - 1 - Nodes(nodes.ids[::-1]).rows(nodes.ids)
        table.refuse(
            (rows >= 0) & (last_rows[rows] != rows),
            lambda row: (
                f"{shown(ids[row].as_py())} is the id of a {types[codes[rows[row]]]} and of a "
                f"{types[codes[last_rows[rows[row]]]]}"
            ),
            "Give this end one type, or take its type from a column.",
        )
        return pa.chunked_array([pa.array([*types, names[0]], TEXT).take(np.append(codes, len(types))[rows])])

    def checked(self, relation: Relation, rows: EdgeRows) -> EdgeRows:
        """The rows after `unknown_ids` has been applied to the ids that a type's table lacks."""
        for node_type, end in zip(relation.ends(), ("source", "target"), strict=True):
            if node_type in self.entries:
                nodes = self.builder.nodes.get(node_type) or _together(
                    [self.builder.nodes[member] for member in self.types[node_type]]
                )
                rows, absent = self._spelled_as_listed(node_type, nodes, rows, end)
                if absent.any():
                    rows = self._with_unknown(node_type, nodes, rows, getattr(rows, end), absent)
        return rows

    def _spelled_as_listed(self, node_type: str, nodes: Nodes, rows: EdgeRows, end: str) -> tuple[EdgeRows, Mask]:
        """`rows` with the node table's spelling of ids that only look different, and which rows' ids it lacks."""
        ids = getattr(rows, end)
        exact = nodes.rows(ids)
        found = rows_as_seen(nodes, ids, exact)
        if (respelled := found != exact).any():
            self.builder.notes.append(
                f"{rows.table.label}: matched the {node_type} of {counted(int(respelled.sum()), 'row')} to a listed id "
                "that differs only in spaces or in how an accent is stored. "
                f"The first is on {rows.table.locate(int(respelled.argmax()))}."
            )
            rows = replace(rows, **{end: pc.if_else(respelled, as_text(nodes.ids.take(found.clip(0))), ids)})
        return rows, found < 0

    def _with_unknown(
        self, node_type: str, nodes: Nodes, rows: EdgeRows, ids: pa.ChunkedArray, absent: Mask
    ) -> EdgeRows:
        node, first = self.entries[node_type], int(absent.argmax())
        if node.unknown_ids == "refuse":
            rows.table.refuse(
                absent,
                lambda row: f"the {node_type} {shown(ids[row].as_py())} is not in {node.table.label}",
                near_miss(nodes, ids[first].as_py())
                or f"Add it there, or set `unknown_ids: add` or `skip` under `{node.key}`.",
            )
        examples = listed(ids.filter(absent).unique()[:4].to_pylist(), 3)
        did = "kept" if node.unknown_ids == "add" else "skipped"
        self.builder.notes.append(
            f"{rows.table.label}: {did} {counted(int(absent.sum()), 'row')} whose {node_type} is not in "
            f"{node.table.label}, from {rows.table.locate(first)} on: {examples}."
        )
        return rows.taking(np.flatnonzero(~absent)) if node.unknown_ids == "skip" else rows


def _together(tables: Sequence[Nodes | None]) -> Nodes:
    return Nodes(joined(pa.chunked_array([as_text(nodes.ids)]) for nodes in tables if nodes).combine_chunks())


def row_types(table: Table, column: TypeColumn) -> pa.ChunkedArray:
    """(rows,) each row's type. Of several labels in a cell it is the first that some other row lacks."""
    labels, rows = values.items(table, column.name, column.separator)
    is_filled = ~is_blank(labels)
    spellings, codes = distinct(pa.chunked_array([labels.filter(is_filled)]))
    limits.check_limit(
        table.label, len(spellings), limits.NODE_TYPES, "node types", f"Check the column {column.name!r}."
    )
    tidy = [unicodedata.normalize("NFC", label.strip()) for label in spellings.to_pylist()]
    labels, rows = pa.array(tidy, TEXT).take(codes), rows[is_filled]
    counts = np.bincount(rows, minlength=len(table))
    table.refuse(counts == 0, lambda _: f"{column.name!r} is blank", "Give the row a type.")
    codes = distinct(pa.chunked_array([labels]))[1]
    order = np.lexsort((np.bincount(codes)[codes] >= len(table), rows))
    return pa.chunked_array([labels.take(order[counts.cumsum() - counts])])


def _tables_by_type(table: Table, column: TypeColumn) -> dict[str, Table]:
    types, codes = distinct(row_types(table, column))
    refuse_misspelled_types(types.to_pylist(), table, codes)
    return {name: table.taking(np.flatnonzero(codes == code)) for code, name in enumerate(types.to_pylist())}
