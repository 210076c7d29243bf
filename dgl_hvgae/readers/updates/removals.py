"""The nodes and the links that an update removes."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.graph.lookalikes import near_miss, rows_as_seen
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.described import add_described
from dgl_hvgae.readers.description import Description, End
from dgl_hvgae.readers.edge_rows import EXTRAS
from dgl_hvgae.readers.edge_table import HEADER_WORDS, edge_columns, relation_rows
from dgl_hvgae.readers.formats.header import below_title
from dgl_hvgae.readers.table import Table, column_key, counted, distinct, listed, shown
from dgl_hvgae.readers.tables import is_frame
from dgl_hvgae.readers.typed_headers import find_column
from dgl_hvgae.readers.updates.additions import check_relation, with_types
from dgl_hvgae.readers.updates.matching import Matcher, Piece, pieces_of, stored_description

FORMS = "To remove nodes, give the columns type and id. To remove links, give their rows, or an edge table."


class Removals:
    """Rows of `data`. What is asked for and is not there gives a sentence in `warnings`."""

    def __init__(self, data: Dataset, sources: list[Any]) -> None:
        self.nodes: dict[str, list[Ints]] = defaultdict(list)
        self.pairs: dict[Relation, list[tuple[Ints, Ints]]] = defaultdict(list)
        self.warnings: list[str] = []
        self._data, self._description = data, stored_description(data, Path())
        pieces = []
        for source in sources:
            if isinstance(source, Mapping):
                for name, ids in source.items():
                    self._add_nodes(str(name), as_ids(ids), "remove")
            elif isinstance(source, str | os.PathLike) or is_frame(source):
                pieces += [piece for piece in pieces_of(source, self.warnings) if not self._lists_nodes(piece)]
            else:
                raise InputError(f"remove takes tables, or ids by type like {{'user': [7]}}; got {shown(source)}.")
        if pieces:
            self._add_links(pieces)

    def _lists_nodes(self, piece: Piece) -> bool:
        """Take the piece if it is a table of nodes."""
        entries = list(self._description.nodes.values()) if self._description else []
        names = [*self._id_columns(), *(name for entry in entries for name in entry.columns())]
        table = None
        with suppress(InputError):  # it is read again as a table of links, which says what is wrong
            table = piece.read(["type", "id", *HEADER_WORDS, *names])
            table = below_title(table, lambda cell: column_key(cell) in map(column_key, self._id_columns()))
        if table is None or edge_columns(table):
            return False
        for entry in entries:
            if len(entry.columns()) > 1 and all(find_column(table, name) for name in entry.columns()):
                types = [entry.key] if entry.type_column is None else list(self._data.nodes)
                self._add_ids(table, str(find_column(table, entry.id)), types)
                return True
        if table.find("type") and table.find("id") and not self._has_ends(table):
            types, codes = distinct(pc.utf8_trim_whitespace(table.filled("type")))
            for code, name in enumerate(types.to_pylist()):
                self._add_nodes(name, table.filled("id").filter(codes == code).combine_chunks(), table.label)
            return True
        if len(columns := [name for name in table.names if name]) > 1:
            return False
        by_column = {column_key(name): types for name, types in self._id_columns().items()}
        if not columns or column_key(columns[0]) not in by_column:
            raise InputError(f"{table.label}: the column {listed(columns)} is no id of the run. {FORMS}")
        self._add_ids(table, columns[0], by_column[column_key(columns[0])])
        return True

    def _ends(self) -> Iterator[End]:
        return (end for edge in (self._description.edges if self._description else ()) for end in edge.ends or ())

    def _has_ends(self, table: Table) -> bool:
        edges = self._description.edges if self._description else ()
        return any(edge.ends and all(find_column(table, end.column) for end in edge.ends) for edge in edges)

    def _id_columns(self) -> dict[str, list[str]]:
        """The types whose ids a column of each name can hold."""
        columns, types = defaultdict[str, list[str]](list), list(self._data.nodes)
        named = [(end.column, end.types) for end in self._ends() if not end.lookup]
        named += [(node.id, (node.key,)) for node in (self._description.nodes.values() if self._description else ())]
        for column, names in named:
            columns[column] += names if names and set(names) <= set(types) else types
        return {**columns, "id": types, **{name: [name] for name in types}}

    def _add_ids(self, table: Table, column: str, types: list[str]) -> None:
        """Ids of one of the `types`. One that several of them have is refused."""
        ids, types = table.filled(column).combine_chunks(), list(dict.fromkeys(types))
        has = np.array([self._data.nodes[name].rows(ids) >= 0 for name in types])
        table.refuse(
            has.sum(axis=0) > 1,
            lambda row: f"{shown(ids[row].as_py())} is an id of {listed(np.array(types)[has[:, row]].tolist())}",
            "Say which in a column `type`, beside the column `id`.",
        )
        for at, name in enumerate(types):
            self._add_nodes(name, ids.filter(has.argmax(axis=0) == at), table.label)

    def _add_nodes(self, node_type: str, ids: pa.Array, label: str) -> None:
        types = [name for name in self._data.nodes if name == node_type] or [
            name for name in self._data.nodes if name.casefold() == node_type.casefold()
        ]
        if len(types) != 1:
            raise InputError(f"{label}: {unknown('node type', node_type, self._data.nodes)}")
        nodes, rows = self._data.nodes[types[0]], self._rows(types[0], ids)
        self.nodes[types[0]].append(rows[rows >= 0])
        if missing := ids.filter(rows < 0).to_pylist():
            hint = near_miss(nodes, missing[0] or "") or ""
            count = counted(len(missing), "id")
            self.warnings.append(f"{label}: found no node to remove for {count}: {listed(missing, 3)}. {hint}".strip())

    def _rows(self, node_type: str, ids: pa.Array | pa.ChunkedArray) -> Ints:
        nodes = self._data.nodes[node_type]
        return rows_as_seen(nodes, ids, nodes.rows(ids))

    def _add_links(self, pieces: list[Piece]) -> None:
        data, builder = self._data, GraphBuilder.adding_to(self._data)
        matcher = Matcher(data, self._description and _only_ends(self._description), self.warnings)
        matcher.add(pieces)
        if description := matcher.description():
            add_described(description, builder)
        for table in matcher.edge_tables:
            unread = [name for name in map(table.find, EXTRAS) if name]
            for relation, rows in relation_rows(replace(table, cells=table.cells.drop_columns(unread)), []):
                builder.add_edges(with_types(relation, data), rows)
        for relation, tables in builder.edges.items():
            check_relation(relation, data, tables[0], "")
            links = data.links[relation]
            for rows in tables:
                source, target = map(self._rows, relation.ends(), (rows.source, rows.target))
                is_there = (links.find(source, target) >= 0) | (links.known_negatives().find(source, target) >= 0)
                is_there &= (source >= 0) & (target >= 0)
                self.pairs[relation].append((source[is_there], target[is_there]))
                if not is_there.all():
                    self.warnings.append(
                        f"{rows.table.label}: found no link of '{relation}' to remove for "
                        f"{counted(np.count_nonzero(~is_there), 'row')}, from "
                        f"{rows.table.locate(int(is_there.argmin()))} on."
                    )


def _only_ends(description: Description) -> Description:
    """A row names its link by its two ends. It needs no time or rating, and no table of nodes is read."""
    nodes = {
        key: replace(node, table=replace(node.table, source=None, identity=None), unknown_ids="add")
        for key, node in description.nodes.items()
    }
    edges = [
        replace(
            edge,
            ends=edge.ends and (replace(edge.ends[0], name=None), replace(edge.ends[1], name=None)),
            extras={},
            positive=None,
            time_lookup=None,
            skip_blank=tuple(end.column for end in edge.ends or ()),
        )
        for edge in description.edges
    ]
    return replace(description, nodes=nodes, edges=edges)
