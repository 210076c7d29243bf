"""The nodes that a description's tables list, and what becomes of the ids that edges name."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Mask
from dgl_hvgae.graph.changes import with_nodes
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

    def add(self, node: NodeEntry, table: Table | None) -> None:
        """Only additions may lack the `table`. Their entry also lists the nodes that the run has."""
        tables = {} if table is None else self._tables_by_type(table, node)
        for node_type, rows in tables.items():
            if node_type in self.builder.nodes:
                raise InputError(
                    f"{rows.label}: the type {node_type!r} is also listed in {self.entries[node_type].table.label}. "
                    "List each type in one table."
                )
            add_node_table(self.builder, node_type, rows, (node.id, node.name), node.attributes, node.table.spelling)
            self.entries[node_type] = node
        earlier = self._earlier_types(node)
        self.types[node.key] = list(dict.fromkeys([*tables, *earlier]))
        for name in (node.key, *earlier):
            self.entries.setdefault(name, node)

    def _earlier_types(self, node: NodeEntry) -> list[str]:
        if (run := self.builder.added_to) is None:
            return []
        stored = (run.reading or {}).get("types", {}).get(node.key, run.nodes)
        return [name for name in (stored if node.type_column else [node.key]) if name in run.nodes]

    def _listing(self, node_type: str) -> Nodes | None:
        """The ids of a type that has a table."""
        listed, run = self.builder.nodes.get(node_type), self.builder.added_to
        if run is None or node_type not in self.entries or node_type not in run.nodes:
            return listed
        return with_nodes(Nodes(run.nodes[node_type].ids), Nodes(listed.ids)) if listed else run.nodes[node_type]

    def row_types(self, table: Table, column: TypeColumn) -> pa.ChunkedArray:
        return _row_types(table, column, self.builder.added_to.nodes if self.builder.added_to else None)

    def _tables_by_type(self, table: Table, node: NodeEntry) -> dict[str, Table]:
        if node.type_column is None:
            return {node.key: table}
        types, codes = distinct(self.row_types(table, node.type_column))
        refuse_misspelled_types(types.to_pylist(), table, codes)
        return {name: table.taking(np.flatnonzero(codes == code)) for code, name in enumerate(types.to_pylist())}

    def types_of(self, names: Sequence[str]) -> list[str]:
        """The types that these names of types or of entries stand for."""
        return list(dict.fromkeys(node_type for name in names for node_type in self.types.get(name, [name])))

    def lacks(self, names: Sequence[str], ids: pa.Array) -> Mask:
        """(ids,) whether the named types have tables, and none of those lists the id."""
        tables = [self._listing(node_type) for node_type in self.types_of(names)]
        if not all(tables):
            return np.zeros(len(ids), bool)
        return _together(tables).rows(ids) < 0

    def type_of_each(self, names: Sequence[str], ids: pa.ChunkedArray, table: Table) -> pa.ChunkedArray:
        """(rows,) the one among the named types that lists each id. An id that none lists gets the first name."""
        types = self.types_of(names)
        tables = [self._listing(node_type) for node_type in types]
        nodes, codes = _together(tables), np.repeat(np.arange(len(types)), [len(listing or ()) for listing in tables])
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
                nodes = self._listing(node_type) or _together(list(map(self._listing, self.types[node_type])))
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
        # A node's first link often comes before its row in the table of nodes does.
        policy = node.unknown_ids or ("add" if self.builder.added_to else "refuse")
        if policy == "refuse":
            rows.table.refuse(
                absent,
                lambda row: f"the {node_type} {shown(ids[row].as_py())} is not in {node.table.label}",
                near_miss(nodes, ids[first].as_py())
                or f"Add it there, or set `unknown_ids: add` or `skip` under `{node.key}`.",
            )
        examples = listed(ids.filter(absent).unique()[:4].to_pylist(), 3)
        did = "kept" if policy == "add" else "skipped"
        self.builder.notes.append(
            f"{rows.table.label}: {did} {counted(int(absent.sum()), 'row')} whose {node_type} is not in "
            f"{node.table.label}, from {rows.table.locate(first)} on: {examples}."
        )
        return rows.taking(np.flatnonzero(~absent)) if policy == "skip" else rows


def _together(tables: Sequence[Nodes | None]) -> Nodes:
    return Nodes(joined(pa.chunked_array([as_text(nodes.ids)]) for nodes in tables if nodes).combine_chunks())


def _row_types(table: Table, column: TypeColumn, known: Collection[str] | None) -> pa.ChunkedArray:
    """(rows,) each row's type. Of several labels it is the first that is `known`, or else that another row lacks."""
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
    names, codes = distinct(pa.chunked_array([labels]))
    is_passed = np.bincount(codes) >= len(table) if known is None else ~np.isin(names.to_pylist(), list(known))
    order = np.lexsort((is_passed[codes], rows))
    return pa.chunked_array([labels.take(order[counts.cumsum() - counts])])
