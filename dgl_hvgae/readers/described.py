"""Reads the tables that a description names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import TEXT, is_rounded
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.inputs import record_input
from dgl_hvgae.readers import values
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.description import Description, EdgeEntry, End, Lookup, NodeEntry, TableEntry
from dgl_hvgae.readers.description_leaks import refuse_leaks
from dgl_hvgae.readers.edge_rows import EdgeRows, edge_rows, in_part
from dgl_hvgae.readers.edge_table import COLUMNS, edge_columns, read_edge_table, relation_rows
from dgl_hvgae.readers.listed_nodes import ListedNodes
from dgl_hvgae.readers.node_table import one_row_each
from dgl_hvgae.readers.table import Table, as_mask, counted, distinct, is_blank, shown
from dgl_hvgae.readers.tables import checked, read_table
from dgl_hvgae.readers.typed_headers import find_column

NEGATIVE = "(negative)"  # the column that is added for the rows that fail the `positive` rule


def read_described(description: Description, builder: GraphBuilder) -> Dataset:
    refuse_leaks(description)
    builder.name = description.name or builder.name
    add_described(description, builder)
    data = builder.build()
    targets = []
    for target in description.targets:
        name = target.text()
        try:
            targets.append(data.relation(name))
        except InputError as error:
            target.fail(error)
    return replace(data, default_targets=tuple(dict.fromkeys(targets)))


def add_described(description: Description, builder: GraphBuilder) -> None:
    """Give the builder the rows of each table that is there, and a record of how they were read."""

    def remembering(entry: TableEntry) -> TableEntry:
        return replace(entry, spelling=builder.spelling(entry.name, entry.spelling))

    reader = _Reader(description.with_tables(remembering), builder)
    reader.read()
    builder.reading |= {"description": description.to_json(), "types": reader.listed.types}


class _Reader:
    def __init__(self, description: Description, builder: GraphBuilder) -> None:
        self.description, self.builder, self.notes = description, builder, builder.notes
        self.listed = ListedNodes(builder)
        self.tables: dict[object, Table] = {}
        self.used: dict[object, set[str]] = defaultdict(set)

    def read(self) -> None:
        for node in self.description.nodes.values():
            self._add_nodes(node)
        for edge in self.description.edges:
            if edge.table.source is None:
                continue
            for relation, rows in self._edges(edge):
                rows = replace(in_part(rows, edge.part), directed=edge.directed)
                self.builder.add_edges(relation, self.listed.checked(relation, rows))
        for identity, table in self.tables.items():
            self.notes += [*table.notes, *table.unused_note(self.used[identity])]

    def _table(self, entry: TableEntry, columns: Sequence[str]) -> Table:
        """The entry's table. Each file is read once, however many entries name it."""
        identity = entry.identity, entry.columns
        table = self.tables.get(identity)
        # A workbook may hold the columns on another sheet.
        if table is None or not all(find_column(table, name) for name in columns):
            self.tables[identity] = table = read_entry(entry, columns)
        for name in columns:
            found = find_column(table, name)
            cells = table.column(found or name)
            self.used[identity].add(str(found))
            if table.find(name) is None:
                table = replace(table, cells=table.cells.append_column(name, cells))
        return table

    def _add_nodes(self, node: NodeEntry) -> None:
        if node.table.source is None:
            self.listed.add(node, None)
            return
        table = self._table(node.table, node.columns())
        for attribute in node.attributes:
            if "file" in attribute.options:
                table = _with_vectors(table, attribute.column, self.description.folder / attribute.options["file"])
        self.listed.add(node, table)

    def _edges(self, edge: EdgeEntry) -> Iterator[tuple[Relation, EdgeRows]]:
        if edge.ends is None:
            return self._edge_table_rows(edge)
        table = self._table(edge.table, edge.columns())
        table = replace(table, cells=table.cells.select(list(dict.fromkeys(map(table.find, edge.columns())))), notes=())
        table, edge = self._with_joined_time(table, edge)
        table = self._without_blanks(table, edge, [end.column for end in edge.ends or ()])
        # A cell may hold several ids or none, so each end in turn picks the rows that go on.
        ids: list[pa.ChunkedArray] = []
        for end in edge.ends or ():
            found, rows = self._ids(table, end, edge)
            if rows is not None:
                table, ids = table.taking(rows), [earlier.take(rows) for earlier in ids]
            ids.append(found)
        if not len(table):
            return iter(())
        types = [self._types(table, end, found) for end, found in zip(edge.ends or (), ids, strict=True)]
        for end, node_types, found in zip(edge.ends or (), types, ids, strict=True):
            if end.name:
                self._add_names(node_types, found, table.text(end.name))
        table, extras = self._with_negatives(table, edge)
        if edge.relation and all(isinstance(node_type, str) for node_type in types):
            rows_read = edge_rows(table, ids[0], ids[1], {**extras}, edge.table.spelling)
            return iter([(Relation(types[0], edge.relation, types[1]), rows_read)])
        cells = (types[0], ids[0], edge.relation or table.filled(str(edge.relation_column)), types[1], ids[1])
        columns = {name: _as_column(cell, len(table)) for name, cell in zip(COLUMNS, cells, strict=True)}
        columns |= {role: table.column(name) for role, name in extras.items()}
        roles = {role: role for role in extras}
        return relation_rows(replace(table, cells=pa.table(columns)), self.notes, edge.table.spelling, roles)

    def _edge_table_rows(self, edge: EdgeEntry) -> Iterator[tuple[Relation, EdgeRows]]:
        entry = edge.table
        if isinstance(entry.source, Path) and not entry.columns:
            table = read_edge_table(entry.source, entry.sheet, is_part=edge.part is not None, encoding=entry.encoding)
        else:
            table = self._table(entry, entry.columns)
            self.used[entry.identity, entry.columns].update(table.names)  # relation_rows notes the unused ones
        ends = [name for role, name in (edge_columns(table) or {}).items() if role in ("source", "target")]
        for name in edge.skip_blank:
            table.column(name)
        table = self._without_blanks(table, edge, ends)
        for name in ends:
            if (rows := self._ids(table, End((), name), edge)[1]) is not None:
                table = table.taking(rows)
        if not len(table):
            return iter(())
        table, extras = self._with_negatives(table, edge)
        extras |= {"positive": edge.positive.column} if edge.positive else {}  # so that it counts as used
        return relation_rows(table, self.notes, entry.spelling, extras)

    def _with_joined_time(self, table: Table, edge: EdgeEntry) -> tuple[Table, EdgeEntry]:
        """The table with the times that a lookup gives as one more column, and the entry that names that column."""
        if (lookup := edge.time_lookup) is None:
            return table, edge
        found = self._looked_up(lookup, _filled(table, edge.extras["time"]), table)
        times = pa.array(values.moments(found, lookup.column, lookup.table.spelling), from_pandas=True)
        others = table.cells.drop_columns([name] if (name := table.find(lookup.column)) else [])
        entry = replace(edge.table, spelling=replace(edge.table.spelling, date_format=values.PLAIN_NUMBERS))
        edge = replace(edge, table=entry, extras={**edge.extras, "time": lookup.column})
        return replace(table, cells=others.append_column(lookup.column, times)), edge

    def _without_blanks(self, table: Table, edge: EdgeEntry, ends: list[str]) -> Table:
        """Apply `skip_blank` to the columns that hold no ids, where `NULL` and the like are blank too."""
        for name in edge.skip_blank:
            if table.find(name) not in (None, *map(table.find, ends)):
                is_kept = as_mask(values.present_text(table, name, edge.table.spelling).is_valid())
                if skipped := np.count_nonzero(~is_kept):
                    self._note_blanks(table, name, skipped)
                    table = table.taking(np.flatnonzero(is_kept))
        return table

    def _note_blanks(self, table: Table, column: str, rows: int | np.integer) -> None:
        self.notes.append(f"{table.label}: made no link from {counted(rows, 'row')} in which {column!r} is empty.")

    def _with_negatives(self, table: Table, edge: EdgeEntry) -> tuple[Table, dict[str, str]]:
        """The table with the outcome of the `positive` rule as a column, and the columns as `edge_rows` takes them."""
        if edge.positive is None:
            return table, dict(edge.extras)
        negative = pa.array(edge.positive.negatives(table, edge.table.spelling, self.notes))
        table = replace(table, cells=table.cells.append_column(NEGATIVE, negative))
        return table, {**edge.extras, "negative": NEGATIVE}

    def _ids(self, table: Table, end: End, edge: EdgeEntry) -> tuple[pa.ChunkedArray, Ints | None]:
        """An end's ids and the row of each, or None where every row gives one."""
        may_be_blank = (
            edge.is_column or edge.skips_blank(end.column) or end.separator or values.is_list(table.column(end.column))
        )
        ids, rows = None if may_be_blank else _filled(table, end.column), None
        if may_be_blank or edge.table.spelling.missing:
            problem = f"{end.column!r} is a floating-point number too large to keep all its digits"
            table.refuse(is_rounded(table.column(end.column)), lambda _: problem, "Give the ids as text or integers.")
            items, rows = values.items(table, end.column, end.separator)
            missing = is_blank(items) | as_mask(pc.is_in(items, pa.array(edge.table.spelling.missing, TEXT)))
            if end.types and end.lookup is None and (is_marker := values.is_marker(items)).any():
                # NULL in a foreign key means no link, unless a node really has that id.
                missing |= is_marker & self.listed.lacks(end.types, items)
            ids, rows = pa.chunked_array([items.filter(~missing)]), rows[~missing]
            if linkless := len(table) - np.count_nonzero(np.diff(rows, prepend=-1)):
                self._note_blanks(table, end.column, linkless)
        if end.lookup is None:
            return ids, rows
        found = self._looked_up(end.lookup, ids, table if rows is None else table.taking(rows))
        ids, kept = self._ids(found, End(end.types, end.lookup.column), edge)
        return ids, kept if rows is None else rows if kept is None else rows[kept]

    def _looked_up(self, lookup: Lookup, keys: pa.ChunkedArray, table: Table) -> Table:
        """The row of the lookup's table for each of the `keys`, which are the cells of a column of `table`."""
        columns = [lookup.key, lookup.column]
        other = one_row_each(self._table(lookup.table, columns), lookup.key, columns, self.notes)
        found = pc.index_in(keys, other.text(lookup.key).combine_chunks())
        table.refuse(
            as_mask(found.is_null()),
            lambda row: f"{shown(keys[row].as_py())} is not in the column {lookup.key!r} of {other.label}",
            "Add it there, or remove the row.",
        )
        return other.taking(found.to_numpy())

    def _types(self, table: Table, end: End, ids: pa.ChunkedArray) -> str | pa.ChunkedArray:
        """The node type of an end: one for all rows, or one for each."""
        if end.type_column:
            return self.listed.row_types(table, end.type_column)
        types = self.listed.types_of(end.types)
        return types[0] if len(types) == 1 else self.listed.type_of_each(end.types, ids, table)

    def _add_names(self, node_types: str | pa.ChunkedArray, ids: pa.ChunkedArray, names: pa.ChunkedArray) -> None:
        rows, is_named = pa.table({"id": ids, "name": pc.utf8_trim_whitespace(names)}), ~is_blank(names)
        types, codes = distinct(_as_column(node_types, len(ids)))
        for code, node_type in enumerate(types.to_pylist()):
            self.builder.names.setdefault(node_type, []).append(rows.filter(is_named & (codes == code)))


def read_entry(entry: TableEntry, columns: Sequence[str]) -> Table:
    """The entry's table. `columns` tell its header from a title."""
    if entry.source is None:
        raise InputError(
            f"The new rows look up their ids or times in {entry.name or 'another table'}, which a run does not keep. "
            "Give a folder with the new rows of both tables."
        )
    if not isinstance(entry.source, Path):
        return checked(entry.source)
    return read_table(
        entry.source,
        entry.columns,
        likely_columns=() if entry.columns else columns,
        sheet=entry.sheet,
        has_header=not entry.columns,
        encoding=entry.encoding,
    )


def _filled(table: Table, name: str) -> pa.ChunkedArray:
    try:
        return table.filled(name)
    except InputError:
        remedy = f"Fill it in, or set `skip_blank: [{name}]` in this entry of `edges` to leave such rows out."
        table.refuse(is_blank(table.text(name)), lambda _: f"{name!r} is blank", remedy)
        raise


def _as_column(cells: str | pa.ChunkedArray, rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(pa.scalar(cells, TEXT), rows)]) if isinstance(cells, str) else cells


def _with_vectors(table: Table, name: str, path: Path) -> Table:
    record_input(path)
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
