"""Which of a description's tables a file of new rows continues: by its name, or else by its columns."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.description import Description, TableEntry, parse_description
from dgl_hvgae.readers.edge_table import COLUMNS, HEADER_WORDS, TRIPLES, UNTYPED_NODE, edge_columns
from dgl_hvgae.readers.formats.parts import joined_parts
from dgl_hvgae.readers.formats.text import read_head
from dgl_hvgae.readers.settings import Setting
from dgl_hvgae.readers.table import TEXT, Table, listed
from dgl_hvgae.readers.tables import (
    NoRowsError,
    check_file,
    format_of,
    frame_table,
    is_frame,
    is_table_folder,
    read_table,
    table_exists,
    table_paths,
)
from dgl_hvgae.readers.typed_headers import find_column

NO_ROWS = (b"", b"[]")  # what an export writes for no rows, when it writes no header


class Piece(NamedTuple):
    """One table among the new rows."""

    source: Path | Table
    sheet: str | None = None
    is_optional: bool = False  # it may hold something else, as one of several sheets does

    def read(self, likely: Sequence[str], columns: Sequence[str] = (), encoding: str | None = None) -> Table:
        """With `columns`, a file has no header."""
        if isinstance(self.source, Table):
            return self.source
        return read_table(
            self.source, columns, likely_columns=likely, sheet=self.sheet, has_header=not columns, encoding=encoding
        )

    def is_named_as(self, entry: TableEntry) -> bool:
        if isinstance(self.source, Table):
            return False
        if self.sheet and entry.sheet:
            return self.sheet == entry.sheet
        names = self.source.name.lower(), entry.name.lower()
        return fnmatchcase(*names) or names[0].split(".")[0] == names[1].split(".")[0]


@dataclass(eq=False)
class _Role:
    """A table of the description, or with no `entry`, any edge table."""

    entry: TableEntry | None = None
    columns: list[str] = field(default_factory=list)
    is_edge_table: bool = False
    readers: set[int] = field(default_factory=set)  # the same for the tables of one entry, which are interchangeable
    is_held_out: bool = False

    def needs(self, table: Table) -> list[str]:
        named = (edge_columns(table) or dict(zip(COLUMNS, COLUMNS, strict=True))) if self.is_edge_table else {}
        return list(dict.fromkeys([*named.values(), *self.columns]))

    def fit(self, table: Table) -> tuple[int, bool]:
        """How many of its columns the table has, and whether those are all."""
        found = [find_column(table, name) is not None for name in self.needs(table)]
        return sum(found), all(found)


def stored_description(data: Dataset, folder: Path) -> Description | None:
    """The graph.yaml that `data` was read by, if it keeps one."""
    stored = (data.reading or {}).get("description")
    return stored and parse_description(Setting(stored, "The run's graph.yaml"), folder, has_all_tables=False)


def pieces_of(source: Any, notes: list[str]) -> list[Piece]:
    """The tables in a DataFrame, a file, or a folder. `notes` is told of those with no rows."""
    if is_frame(source):
        try:
            return [Piece(frame_table(source, "The DataFrame"))]
        except NoRowsError:
            notes.append("The DataFrame has no rows.")
            return []
    path = Path(os.fspath(source))
    is_folder = path.is_dir() and not is_table_folder(path)
    paths = table_paths(path) if is_folder else [path]
    if is_folder:
        others = sorted(file for file in path.glob("*.txt") if file not in paths)
        paths += [file for file in others if b"\t" in read_head(file)]  # too few triples to look like a table
    if not paths:
        notes.append(f"{path} holds no table.")
    return [piece for each in paths for piece in _pieces_of_file(each, notes)]


def _pieces_of_file(path: Path, notes: list[str]) -> list[Piece]:
    if path.is_file():
        check_file(path, limits.TABLE_BYTES)
        if read_head(path).removeprefix(b"\xef\xbb\xbf").strip() in NO_ROWS:
            notes.append(f"{path} has no rows.")
            return []
        if format_of(path) == "workbook":
            from dgl_hvgae.readers.formats.workbook import read_sheets

            if len(sheets := read_sheets(path)) > 1:
                return [Piece(path, sheet, is_optional=True) for sheet in sheets]
    return [Piece(path)]


class Matcher:
    """Sorts tables into those of a description, and edge tables, which name their own relations."""

    def __init__(self, data: Dataset, description: Description | None, notes: list[str]) -> None:
        self._data, self._description, self._notes = data, description, notes
        self._roles = [*_roles(description), _Role(is_edge_table=True)] if description else [_Role(is_edge_table=True)]
        self._tables: dict[object, list[Table]] = defaultdict(list)
        self.edge_tables: list[Table] = []

    def add_described(self) -> list[Path | Table]:
        """Take the description's own tables, as far as they are there, and return their sources."""
        sources = []
        for role in self._roles:
            entry = role.entry
            if entry and entry.source is not None and (isinstance(entry.source, Table) or table_exists(entry.source)):
                sources.append(entry.source)
                self._add(Piece(entry.source, entry.sheet), [role])
        return sources

    def add(self, pieces: Sequence[Piece]) -> None:
        """An optional piece may be none of the run's tables, as long as not all are."""
        problems = []
        for piece in pieces:
            try:
                self._add(piece, [role for role in self._roles if role.entry and piece.is_named_as(role.entry)])
            except _UnknownTableError as error:
                if not piece.is_optional:
                    raise
                problems.append(error)
                self._notes.append(f"{piece.source}: did not use the sheet {piece.sheet!r}.")
        if problems and len(problems) == len(pieces):
            raise problems[0]

    def description(self) -> Description | None:
        """The description with the new rows in place of its tables. The others have no source."""
        tables = {
            identity: parts[0] if len(parts) == 1 else joined_parts(parts[0].label, parts, may_lack_columns=False)
            for identity, parts in self._tables.items()
        }
        if self._description is None:
            return None
        described = self._description.with_tables(lambda entry: replace(entry, source=tables.get(entry.identity)))
        edges = []
        for edge in described.edges:
            table, split = edge.table.source, edge.extras.get("split")
            if split and isinstance(table, Table) and not find_column(table, split):  # new rows are for training
                edge = replace(edge, extras={role: name for role, name in edge.extras.items() if role != "split"})
            edges.append(edge)
        return replace(described, edges=edges)

    def _add(self, piece: Piece, named: list[_Role]) -> None:
        try:
            role, table = self._matched(piece, named)
        except NoRowsError:
            self._notes.append(f"{piece.source} has no rows.")
        else:
            (self._tables[role.entry.identity] if role.entry else self.edge_tables).append(table)

    def _matched(self, piece: Piece, named: list[_Role]) -> tuple[_Role, Table]:
        problems: list[InputError] = []
        for read in self._ways_to_read(piece, named):
            try:
                table, roles = read()
                return self._role_of(table, roles, named), table
            except _AmbiguousTableError:
                raise
            except InputError as error:
                problems.append(error)
        raise problems[0]

    def _ways_to_read(self, piece: Piece, named: list[_Role]) -> Iterator[Callable[[], tuple[Table, list[_Role]]]]:
        """Each gives a table and the roles that it could then have. The first one's error is the one to show."""
        roles = named or self._roles
        likely = [*HEADER_WORDS, *(name for role in roles for name in role.columns)]
        headerless = [role for role in roles if role.entry and role.entry.columns]

        def without_header(role: _Role) -> tuple[Table, list[_Role]]:
            assert role.entry is not None
            alike = [each for each in headerless if each.entry and len(each.entry.columns) == len(role.entry.columns)]
            if len({frozenset(each.readers) for each in alike}) > 1:
                piece.read((), role.entry.columns, role.entry.encoding)
                raise _ambiguous(str(piece.source), alike)
            return piece.read((), role.entry.columns, role.entry.encoding), [role]

        if isinstance(piece.source, Path) and named:
            yield from (lambda role=role: without_header(role) for role in headerless)  # type: ignore[misc]
        for encoding in dict.fromkeys(role.entry and role.entry.encoding for role in roles):
            yield lambda encoding=encoding: (piece.read(likely, (), encoding), self._roles)  # type: ignore[misc]
        if isinstance(piece.source, Path):
            yield lambda: (self._triples(piece), [role for role in self._roles if role.is_edge_table])
            yield from (lambda role=role: without_header(role) for role in headerless)  # type: ignore[misc]

    def _triples(self, piece: Piece) -> Table:
        """A few rows cannot show that they are triples with no header. The names of the run's relations can."""
        table, names = piece.read((), TRIPLES[0]), pa.array([relation.name for relation in self._data.links], TEXT)
        if not pc.any(pc.is_in(table.text("relation"), names)).as_py():
            raise InputError(f"{table.label}: it names no relation of the run.")
        return table

    def _role_of(self, table: Table, roles: list[_Role], named: list[_Role]) -> _Role:
        fitting = [role for role in named if role in roles and role.fit(table)[1]]
        if not fitting and named and not edge_columns(table):
            roles = [role for role in roles if role in named] or roles
        # A table that lacks one column of the ratings must not pass for a table of users.
        most = max(role.fit(table) for role in fitting or roles)
        best = [role for role in fitting or roles if role.fit(table) == most]
        if not most[1]:
            if most[0] > 1 or (named and best[0].entry):
                for name in best[0].needs(table):
                    table.column(find_column(table, name) or name)
            raise self._unknown(table)
        if len({frozenset(role.readers) for role in best if role.entry}) > 1:
            raise _ambiguous(table.label, best)
        if UNTYPED_NODE not in self._data.nodes and not table.find("source_type"):
            # A described edge table names its types, so one without them is read as any other, and gets the run's.
            best = [role for role in best if not (role.entry and role.is_edge_table)] or best
        return min(best, key=lambda role: (role.entry is None, role.is_held_out))

    def _unknown(self, table: Table) -> InputError:
        tables = [role for role in self._roles if role.entry and not role.is_edge_table]
        remedy = "Put the tables into a folder with a graph.yaml, as the run keeps none"
        if tables:
            shown = dict.fromkeys(", ".join(role.columns) for role in tables)
            remedy = f"Give the columns of one of the run's tables: {'; '.join(list(shown)[:5])}"
        return _UnknownTableError(
            f"{table.label}: no table of the run has the columns {listed(table.names)}. {remedy}. "
            f"An edge table with {', '.join(COLUMNS)} works too."
        )


class _UnknownTableError(InputError):
    """A table that is none of the run's."""


class _AmbiguousTableError(InputError):
    """A table that could be several of the run's."""


def _ambiguous(label: str, roles: Sequence[_Role]) -> InputError:
    names = [role.entry.name for role in roles if role.entry and role.entry.name]
    remedy = f"Name its file as one of {listed(names)}, or give" if names else "Give"
    return _AmbiguousTableError(
        f"{label}: several tables of the run have its columns. {remedy} an edge table, which names its relation."
    )


def _roles(description: Description) -> Iterator[_Role]:
    roles: dict[object, _Role] = {}

    def role(entry: TableEntry, columns: Sequence[str], reader: object) -> _Role:
        found = roles.setdefault(entry.identity, _Role(entry))
        found.columns += [name for name in dict.fromkeys(columns) if name not in found.columns]
        found.readers.add(id(reader))
        return found

    for node in description.nodes.values():
        if node.table.source is not None:
            role(node.table, node.columns(), node)
    for edge in description.edges:
        found = role(edge.table, [name for name in edge.columns() if name != edge.extras.get("split")], edge.setting)
        found.is_edge_table |= edge.ends is None
        found.is_held_out |= edge.part not in (None, Part.TRAIN)
        for lookup in edge.lookups():
            role(lookup.table, [lookup.key, lookup.column], edge.setting)
    return iter(roles.values())
