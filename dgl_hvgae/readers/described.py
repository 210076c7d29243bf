"""Reads the tables that a description names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.lookalikes import near_miss, rows_as_seen
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers import values
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.description import Description, EdgeEntry, End, NodeEntry, TableEntry
from dgl_hvgae.readers.description_leaks import refuse_leaks
from dgl_hvgae.readers.edge_rows import EdgeRows, edge_rows, in_part
from dgl_hvgae.readers.edge_table import read_edge_table, relation_rows
from dgl_hvgae.readers.node_table import add_node_table, one_row_each
from dgl_hvgae.readers.table import TEXT, Table, as_mask, counted, is_blank, listed, shown
from dgl_hvgae.readers.tables import checked, read_table


def read_described(description: Description, builder: GraphBuilder) -> Dataset:
    refuse_leaks(description)
    builder.name = description.name or builder.name
    _Reader(description, builder).read()
    data = builder.build()
    targets = []
    for target in description.targets:
        name = target.text()
        try:
            targets.append(data.relation(name))
        except InputError as error:
            target.fail(error)
    return replace(data, default_targets=tuple(dict.fromkeys(targets)))


class _Reader:
    def __init__(self, description: Description, builder: GraphBuilder) -> None:
        self.description, self.builder, self.notes = description, builder, builder.notes
        self.tables: dict[object, Table] = {}
        self.used: dict[object, set[str]] = defaultdict(set)

    def read(self) -> None:
        for node_type, node in self.description.nodes.items():
            self._add_nodes(node_type, node)
        for edge in self.description.edges:
            for relation, rows in self._edges(edge):
                rows = replace(in_part(rows, edge.part), directed=edge.directed)
                self.builder.add_edges(relation, self._among_known(relation, rows))
        for identity, table in self.tables.items():
            self.notes += [*table.notes, *table.unused_note(self.used[identity])]

    def _table(self, entry: TableEntry, columns: Sequence[str]) -> Table:
        """Each file is read once, however many entries name it."""
        identity = entry.identity, entry.columns
        table = self.tables.get(identity)
        if table is None or not all(map(table.find, columns)):  # a workbook may hold them on another sheet
            if isinstance(entry.source, Path):
                table = read_table(
                    entry.source, entry.columns or columns, sheet=entry.sheet, has_header=not entry.columns
                )
            else:
                table = checked(entry.source, columns)
            self.tables[identity] = table
        self.used[identity].update(columns)
        return table

    def _add_nodes(self, node_type: str, node: NodeEntry) -> None:
        in_table = [attribute.column for attribute in node.attributes if "file" not in attribute.options]
        table = self._table(node.table, [node.id, *filter(None, [node.name]), *in_table])
        for attribute in node.attributes:
            if "file" in attribute.options:
                table = _with_vectors(table, attribute.column, self.description.folder / attribute.options["file"])
        add_node_table(self.builder, node_type, table, (node.id, node.name), node.attributes, node.table.spelling)

    def _edges(self, edge: EdgeEntry) -> Iterator[tuple[Relation, EdgeRows]]:
        entry = edge.table
        if edge.ends is None:
            if isinstance(entry.source, Path) and not entry.columns:
                table = read_edge_table(entry.source, entry.sheet, is_part=edge.part is not None)
            else:
                table = self._table(entry, entry.columns)
                self.used[entry.identity, entry.columns].update(table.names)  # relation_rows notes the unused ones
            yield from relation_rows(table, self.notes, entry.spelling, edge.extras)
            return
        source, target = edge.ends
        table = self._table(entry, [source.column, target.column, *edge.extras.values()])
        # A cell may hold several ids or none, so each end in turn picks the rows that go on.
        kept = dict.fromkeys(table.find(name) for name in (source.column, target.column, *edge.extras.values()))
        table = replace(table, cells=table.cells.select(list(kept)))
        sources, rows = self._ids(table, source, entry.spelling, may_be_blank=False)
        table = table if rows is None else table.taking(rows)
        targets, rows = self._ids(table, target, entry.spelling, may_be_blank=edge.is_column)
        if rows is not None:
            table, sources = table.taking(rows), sources.take(rows)
        relation = Relation(source.node_type, str(edge.relation), target.node_type)
        yield relation, edge_rows(table, sources, targets, dict(edge.extras), entry.spelling)

    def _ids(
        self, table: Table, end: End, spelling: values.Spelling, may_be_blank: bool
    ) -> tuple[pa.ChunkedArray, Ints | None]:
        """An end's ids and the row of each, or None where every row gives one."""
        rows = None
        if may_be_blank or end.separator or spelling.missing or values.is_list(table.column(end.column)):
            if not (may_be_blank or end.separator or values.is_list(table.column(end.column))):
                table.filled(end.column)
            items, rows = values.items(table, end.column, end.separator)
            present = ~self._is_missing(items, end, spelling)
            ids, rows = pa.chunked_array([items.filter(present)]), rows[present]
            if linkless := len(table) - np.count_nonzero(np.diff(rows, prepend=-1)):
                self.notes.append(f"{table.label}: {end.column!r} is empty in {counted(linkless, 'row')}, so no link.")
        else:
            ids = table.filled(end.column)
        if end.lookup is None:
            return ids, rows
        entry, key, column = end.lookup.table, end.lookup.key, end.lookup.column
        other = one_row_each(self._table(entry, [key, column]), key, [key, column], self.notes)
        found = pc.index_in(ids, other.text(key).combine_chunks())
        (table if rows is None else table.taking(rows)).refuse(
            as_mask(found.is_null()),
            lambda row: f"{shown(ids[row].as_py())} is not in the column {key!r} of {other.label}",
            "Add it there, or remove the row.",
        )
        return other.taking(found.to_numpy()).filled(column), rows

    def _is_missing(self, items: pa.Array, end: End, spelling: values.Spelling) -> Mask:
        missing = is_blank(items) | as_mask(pc.is_in(items, pa.array(spelling.missing, TEXT)))
        if end.node_type in self.builder.nodes and end.lookup is None:
            # NULL in a foreign key means no link, unless a node really has that id.
            missing |= values.is_marker(items) & (self.builder.nodes[end.node_type].rows(items) < 0)
        return missing

    def _among_known(self, relation: Relation, rows: EdgeRows) -> EdgeRows:
        """Applies `unknown_ids` to the ids that a type's node table lacks."""
        for node_type, end in zip(relation.ends(), ("source", "target"), strict=True):
            if node_type in self.description.nodes:
                rows, absent = self._spelled_as_listed(node_type, rows, end)
                if absent.any():
                    rows = self._with_unknown(node_type, rows, getattr(rows, end), absent)
        return rows

    def _spelled_as_listed(self, node_type: str, rows: EdgeRows, end: str) -> tuple[EdgeRows, Mask]:
        """`rows` with the node table's spelling of ids that only look different, and which rows' ids it lacks."""
        nodes, ids = self.builder.nodes[node_type], getattr(rows, end)
        exact = nodes.rows(ids)
        found = rows_as_seen(nodes, ids, exact)
        if (respelled := found != exact).any():
            self.notes.append(
                f"{rows.table.label}: in {counted(int(respelled.sum()), 'row')}, from "
                f"{rows.table.locate(int(respelled.argmax()))} on, took the listed {node_type} whose id differs only "
                "in spaces or the encoding of an accent."
            )
            rows = replace(rows, **{end: pc.if_else(respelled, nodes.ids.take(found.clip(0)).cast(TEXT), ids)})
        return rows, found < 0

    def _with_unknown(self, node_type: str, rows: EdgeRows, ids: pa.ChunkedArray, absent: Mask) -> EdgeRows:
        node, first = self.description.nodes[node_type], int(absent.argmax())
        if node.unknown_ids == "refuse":
            rows.table.refuse(
                absent,
                lambda row: f"the {node_type} {shown(ids[row].as_py())} is not in {node.table.label}",
                near_miss(self.builder.nodes[node_type], ids[first].as_py())
                or f"Add it there, or set `unknown_ids: add` or `skip` under `{node_type}`.",
            )
        examples = listed(ids.filter(absent).unique()[:4].to_pylist(), 3)
        did = "kept" if node.unknown_ids == "add" else "skipped"
        self.notes.append(
            f"{rows.table.label}: {did} {counted(int(absent.sum()), 'row')} whose {node_type} is not in "
            f"{node.table.label}, from {rows.table.locate(first)} on: {examples}."
        )
        return rows.taking(np.flatnonzero(~absent)) if node.unknown_ids == "skip" else rows


def _with_vectors(table: Table, name: str, path: Path) -> Table:
    try:
        vectors = np.asarray(np.load(path, allow_pickle=False), np.float64)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"{path}: not an array of numbers ({error}). Write it with numpy.save.") from error
    if vectors.ndim != 2 or len(vectors) != len(table) or not vectors.size:
        raise InputError(
            f"{path}: its shape is {vectors.shape}. It needs one row for each of {table.label}'s {len(table):,}."
        )
    others = table.cells.drop_columns([found] if (found := table.find(name)) else [])
    return replace(
        table, cells=others.append_column(name, pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]))
    )
