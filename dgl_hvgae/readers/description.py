"""What a graph.yaml says, checked before any table is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dgl_hvgae.errors import unknown
from dgl_hvgae.graph.links import Part
from dgl_hvgae.readers.attributes.encoding import ENCODERS, Attribute
from dgl_hvgae.readers.edge_rows import EXTRAS, PART_NAMES
from dgl_hvgae.readers.positive import PositiveRule, parse_positive, scalar_text
from dgl_hvgae.readers.settings import Setting
from dgl_hvgae.readers.table import Table, column_key
from dgl_hvgae.readers.tables import frame_table, is_frame, table_exists
from dgl_hvgae.readers.values import Spelling

TABLE_KEYS = ("table", "sheet", "columns", "encoding", "decimal", "date_format", "missing")
NODE_KEYS = (*TABLE_KEYS, "id", "name", "type", "attributes", "links", "unknown_ids")
EDGE_KEYS = (*TABLE_KEYS, "relation", "source", "target", *EXTRAS, "positive", "skip_blank", "directed")
LINK_KEYS = ("relation", "column", "type", "separator", "directed")
END_KEYS = ("type", "column", "name", "separator", "lookup")
UNKNOWN_IDS = ("refuse", "add", "skip")
FRAME = "(DataFrame "  # how a stored description begins the name of a table that was no file


@dataclass(frozen=True, eq=False)
class TableEntry:
    """A file, a folder of parts, a glob or a DataFrame, and how to read it."""

    source: Path | Table | None  # None in additions that leave this table out
    identity: object  # the same for two entries that name one table
    sheet: str | None
    columns: tuple[str, ...]  # names for a file that has no header
    spelling: Spelling
    encoding: str | None = None
    name: str = ""  # of its file, without the folders

    @property
    def label(self) -> str:
        return self.source.label if isinstance(self.source, Table) else str(self.source or "the run")


@dataclass(frozen=True)
class Lookup:
    """Replaces a cell by `column` of the row of `table` whose `key` equals it."""

    table: TableEntry
    key: str
    column: str


@dataclass(frozen=True)
class TypeColumn:
    """A column that names each row's node type. With a `separator`, a cell may list several labels."""

    name: str
    separator: str | None = None


@dataclass(frozen=True)
class End:
    """The source or the target of an entry of `edges`."""

    types: tuple[str, ...]  # with several, each id has the one that lists it; empty beside a `type_column`
    column: str
    separator: str | None = None
    lookup: Lookup | None = None
    type_column: TypeColumn | None = None
    name: str | None = None  # the column of display names


@dataclass(frozen=True)
class EdgeEntry:
    """One table of edges. It has no `ends` where it is an edge table, whose header says what its columns are."""

    setting: Setting
    table: TableEntry
    relation: str | None
    ends: tuple[End, End] | None
    extras: dict[str, str]
    directed: bool | None
    part: Part | None = None
    is_column: bool = False  # a column of a node table, where a blank cell means no link
    relation_column: str | None = None  # in place of `relation`
    positive: PositiveRule | None = None
    skip_blank: tuple[str, ...] = ()  # a row that is blank in one of these columns is left out
    time_lookup: Lookup | None = None  # applies to the column of the time

    def skips_blank(self, column: str) -> bool:
        return column_key(column) in map(column_key, self.skip_blank)

    def columns(self) -> list[str]:
        """Every column of `table` that the entry names."""
        named = [self.relation_column, *self.extras.values(), self.positive and self.positive.column]
        ends = [(end.column, end.name, end.type_column and end.type_column.name) for end in self.ends or ()]
        return [name for names in (*ends, named) for name in names if isinstance(name, str)]

    def lookups(self) -> list[Lookup]:
        return [lookup for lookup in (self.time_lookup, *(end.lookup for end in self.ends or ())) if lookup]


@dataclass(frozen=True)
class NodeEntry:
    """One table of nodes. Their type is `key`, the entry's name, unless a `type_column` gives it."""

    key: str
    table: TableEntry
    id: str
    name: str | None
    attributes: tuple[Attribute, ...]
    unknown_ids: str | None
    type_column: TypeColumn | None = None

    def columns(self) -> list[str]:
        """Every column of `table` that the entry names."""
        attributes = [attribute.column for attribute in self.attributes if "file" not in attribute.options]
        return [
            self.id,
            *filter(None, [self.name]),
            *attributes,
            *([self.type_column.name] if self.type_column else []),
        ]


@dataclass(frozen=True)
class Description:
    name: str | None
    folder: Path
    nodes: dict[str, NodeEntry]
    edges: list[EdgeEntry]
    targets: list[Setting]
    root: Setting

    def with_tables(self, changed: Callable[[TableEntry], TableEntry]) -> "Description":
        """The description with each of its tables `changed`."""

        def moved(holder: Any) -> Any:
            return holder and replace(holder, table=changed(holder.table))

        edges = [
            replace(
                moved(edge),
                ends=edge.ends and tuple(replace(end, lookup=moved(end.lookup)) for end in edge.ends),
                time_lookup=moved(edge.time_lookup),
            )
            for edge in self.edges
        ]
        return replace(self, nodes={key: moved(node) for key, node in self.nodes.items()}, edges=edges)

    def to_json(self) -> Any:
        """What was parsed, as it would stand in a graph.yaml. Tables that were given as objects get a name."""
        frames: dict[int, str] = {}

        def plain(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {str(key): plain(member) for key, member in value.items()}
            if isinstance(value, list | tuple):
                return list(map(plain, value))
            if isinstance(value, Table):
                return Path(value.label).name
            if is_frame(value):
                return frames.setdefault(id(value), f"{FRAME}{len(frames) + 1})")
            if value is None or isinstance(value, str | Path):
                return value and str(value)
            return scalar_text(replace(self.root, value=value))

        return plain(self.root.value)


@dataclass(frozen=True)
class _Folder:
    """Where a description's paths start, and whether each of its tables has to be there."""

    path: Path
    has_all: bool


def parse_description(root: Setting, path: Path, has_all_tables: bool = True) -> Description:
    """The checked description. Paths in it are relative to the folder `path`."""
    folder = _Folder(path, has_all_tables)
    root.entries(("name", "nodes", "edges", "targets"))
    nodes, edges = {}, []
    for node_type, setting in root["nodes"].entries().items():
        nodes[node_type] = _node(node_type, setting, folder)
        edges += [_link(link, nodes[node_type]) for link in setting["links"].each()]
    for setting in root["edges"].each():
        edges += _edges(setting, folder)
    for edge in edges:
        _check_types(edge, nodes)
        _check_skipped(edge)
    if not edges:
        root.fail("it describes no links. Add `edges`, or `links` under a node type.")
    return Description(root["name"].optional(), path, nodes, edges, root["targets"].each(), root)


def _table(setting: Setting, source: Setting, folder: _Folder) -> TableEntry:
    decimal = setting["decimal"].choice((".", ",")) if setting["decimal"] else None
    missing = tuple(scalar_text(marker) for marker in setting["missing"].each())
    columns = tuple(map(scalar_text, setting["columns"].each()))
    spelling = Spelling(decimal, setting["date_format"].optional(), missing)
    if isinstance(source.value, Table):
        return TableEntry(source.value, id(source.value), None, (), spelling, name=Path(source.value.label).name)
    if is_frame(source.value):
        table = frame_table(source.value, f"The DataFrame of {setting.key}")
        return TableEntry(table, id(source.value), None, (), spelling)
    path = folder.path / Path(source.value if isinstance(source.value, Path) else source.text()).expanduser()
    if folder.has_all and not table_exists(path):
        source.fail(f"there is no file {str(path)!r}. Paths start from the folder of this file.")
    sheet, name = setting["sheet"].optional(), "" if path.name.startswith(FRAME) else path.name
    return TableEntry(path, (path.resolve(), sheet), sheet, columns, spelling, setting["encoding"].optional(), name)


def _node(key: str, setting: Setting, folder: _Folder) -> NodeEntry:
    setting.entries(NODE_KEYS, ("table", "id"))
    attributes = tuple(
        _attribute(column, kind, folder.path) for column, kind in setting["attributes"].entries().items()
    )
    unknown_ids = setting["unknown_ids"].choice(UNKNOWN_IDS) if setting["unknown_ids"] else None
    table = _table(setting, setting["table"], folder)
    type_column = _type_column(setting["type"]) if setting["type"] else None
    return NodeEntry(key, table, setting["id"].text(), setting["name"].optional(), attributes, unknown_ids, type_column)


def _type_column(setting: Setting) -> TypeColumn:
    setting.entries(("column", "separator"), ("column",))
    return TypeColumn(setting["column"].text(), setting["separator"].optional())


def _attribute(column: str, setting: Setting, folder: Path) -> Attribute:
    if not setting.is_mapping:
        return Attribute(column, setting.choice(ENCODERS))
    setting.entries(required=("kind",))
    kind = setting["kind"].choice(ENCODERS)
    options = setting.entries(("kind", *ENCODERS[kind].options))
    texts = {key: option.text() for key, option in options.items() if key != "kind"}
    if "model" in texts:
        texts["model"] = _model(options["model"], folder)
    return Attribute(column, kind, texts)


def _model(setting: Setting, folder: Path) -> str:
    """The full path of a model's folder, or else the model's name on the hub."""
    written = Path(setting.text()).expanduser()
    if (folder / written).is_dir():
        return str((folder / written).resolve())
    if written.exists():  # the library would load this one, from the working directory
        setting.fail(f"there is no folder {str(folder / written)!r}. Paths start from the folder of this file.")
    return setting.text()


def _link(setting: Setting, node: NodeEntry) -> EdgeEntry:
    setting.entries(LINK_KEYS, ("column", "type"))
    column = setting["column"].text()
    ends = End((node.key,), node.id), End(_types(setting["type"]), column, setting["separator"].optional())
    relation = setting["relation"].optional() or column
    return EdgeEntry(setting, node.table, relation, ends, {}, _directed(setting["directed"]), is_column=True)


def _edges(setting: Setting, folder: _Folder) -> list[EdgeEntry]:
    has_ends = setting.is_mapping and any(setting[key] for key in ("relation", "source", "target"))
    setting.entries(EDGE_KEYS, ("table", "relation", "source", "target") if has_ends else ("table",))
    ends = (_end(setting["source"], folder), _end(setting["target"], folder)) if has_ends else None
    columns, time_lookup = {name: setting[name] for name in EXTRAS}, None
    if has_ends and setting["time"].is_mapping:
        columns["time"] = setting["time"].entries(("column", "lookup"), ("column", "lookup"))["column"]
        time_lookup = _lookup(setting["time"]["lookup"], columns["time"].text(), folder)
    extras = {name: column.text() for name, column in columns.items() if column}
    sources: list[tuple[Setting, Part | None]] = [(source, None) for source in setting["table"].each()]
    if setting["table"].is_mapping:
        if "split" in extras:
            setting["split"].fail("the split is given twice, by files and by a column. Keep one.")
        sources = [(source, PART_NAMES[name]) for name, source in setting["table"].entries(PART_NAMES).items()]
    relation, relation_column = setting["relation"], None
    if relation.is_mapping:
        relation_column = relation.entries(("column",), ("column",))["column"].text()
    return [
        EdgeEntry(
            setting,
            _table(setting, source, folder),
            None if relation_column else relation.optional(),
            ends,
            extras,
            _directed(setting["directed"]),
            part,
            relation_column=relation_column,
            positive=parse_positive(setting["positive"]) if setting["positive"] else None,
            skip_blank=tuple(column.text() for column in setting["skip_blank"].each()),
            time_lookup=time_lookup,
        )
        for source, part in sources
    ]


def _end(setting: Setting, folder: _Folder) -> End:
    setting.entries(END_KEYS, ("type", "column"))
    column, lookup = setting["column"].text(), None
    if setting["lookup"]:
        lookup = _lookup(setting["lookup"], column, folder)
    if setting["name"] and setting["separator"]:
        setting["name"].fail("one name cannot stand for the several ids of a cell. Remove `name` or `separator`.")
    type_column = _type_column(setting["type"]) if setting["type"].is_mapping else None
    types = () if type_column else _types(setting["type"])
    return End(types, column, setting["separator"].optional(), lookup, type_column, setting["name"].optional())


def _lookup(setting: Setting, default_key: str, folder: _Folder) -> Lookup:
    setting.entries((*TABLE_KEYS, "key", "column"), ("table", "column"))
    table = _table(setting, setting["table"], folder)
    return Lookup(table, setting["key"].optional() or default_key, setting["column"].text())


def _directed(setting: Setting) -> bool | None:
    return replace(setting, value=scalar_text(setting)).flag() if setting else None


def _types(setting: Setting) -> tuple[str, ...]:
    return tuple(name.text() for name in setting.each()) or (setting.text(),)


def _check_skipped(edge: EdgeEntry) -> None:
    used = [*edge.columns(), *(lookup.column for lookup in edge.lookups())]
    for column in edge.skip_blank if edge.ends else ():
        if column_key(column) not in map(column_key, used):
            edge.setting["skip_blank"].fail(unknown("column", column, used))


def _check_types(edge: EdgeEntry, nodes: dict[str, NodeEntry]) -> None:
    for end in edge.ends or ():
        if len(end.types) > 1 and (unlisted := [name for name in end.types if name not in nodes]):
            edge.setting.fail(f"an end with several types needs a table for each. Add {unlisted[0]!r} to `nodes`.")
