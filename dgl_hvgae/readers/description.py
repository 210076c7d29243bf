"""What a graph.yaml says, checked before any table is read."""

from dataclasses import dataclass
from pathlib import Path

from dgl_hvgae.graph.links import Part
from dgl_hvgae.readers.attributes.encoding import ENCODERS, Attribute
from dgl_hvgae.readers.edge_rows import EXTRAS, PART_NAMES
from dgl_hvgae.readers.settings import Setting
from dgl_hvgae.readers.table import Table
from dgl_hvgae.readers.tables import frame_table, is_frame
from dgl_hvgae.readers.values import Spelling

TABLE_KEYS = ("table", "sheet", "columns", "decimal", "date_format", "missing")
NODE_KEYS = (*TABLE_KEYS, "id", "name", "attributes", "links", "unknown_ids")
EDGE_KEYS = (*TABLE_KEYS, "relation", "source", "target", *EXTRAS, "directed")
LINK_KEYS = ("relation", "column", "type", "separator", "directed")
END_KEYS = ("type", "column", "separator", "lookup")
UNKNOWN_IDS = ("refuse", "add", "skip")


@dataclass(frozen=True, eq=False)
class TableEntry:
    source: Path | Table
    identity: object  # the same for two entries that name one table
    sheet: str | None
    columns: tuple[str, ...]  # names for a file that has no header
    spelling: Spelling

    @property
    def label(self) -> str:
        return self.source.label if isinstance(self.source, Table) else str(self.source)


@dataclass(frozen=True)
class Lookup:
    """Replaces a cell by `column` of the row of `table` whose `key` equals it."""

    table: TableEntry
    key: str
    column: str


@dataclass(frozen=True)
class End:
    node_type: str
    column: str
    separator: str | None = None
    lookup: Lookup | None = None


@dataclass(frozen=True)
class EdgeEntry:
    setting: Setting
    table: TableEntry
    relation: str | None  # None, as `ends` is, where the table's own columns name types and relations
    ends: tuple[End, End] | None
    extras: dict[str, str]
    directed: bool | None
    part: Part | None = None
    is_column: bool = False  # a column of a node table, where a blank cell means no link


@dataclass(frozen=True)
class NodeEntry:
    table: TableEntry
    id: str
    name: str | None
    attributes: tuple[Attribute, ...]
    unknown_ids: str


@dataclass(frozen=True)
class Description:
    name: str | None
    folder: Path
    nodes: dict[str, NodeEntry]
    edges: list[EdgeEntry]
    targets: list[Setting]


def parse_description(root: Setting, folder: Path) -> Description:
    """Paths in it are relative to `folder`."""
    root.entries(("name", "nodes", "edges", "targets"))
    nodes, edges = {}, []
    for node_type, setting in root["nodes"].entries().items():
        nodes[node_type] = _node(setting, folder)
        edges += [_link(link, node_type, nodes[node_type]) for link in setting["links"].each()]
    for setting in root["edges"].each():
        edges += _edges(setting, folder)
    if not edges:
        root.fail("it describes no links. Add `edges`, or `links` under a node type.")
    return Description(root["name"].optional(), folder, nodes, edges, root["targets"].each())


def _table(setting: Setting, source: Setting, folder: Path) -> TableEntry:
    decimal = setting["decimal"].choice((".", ",")) if setting["decimal"] else None
    missing = tuple(marker.text() for marker in setting["missing"].each())
    columns = tuple(column.text() for column in setting["columns"].each())
    spelling = Spelling(decimal, setting["date_format"].optional(), missing)
    if isinstance(source.value, Table):
        return TableEntry(source.value, id(source.value), None, (), spelling)
    if is_frame(source.value):
        table = frame_table(source.value, f"The DataFrame of {setting.key}")
        return TableEntry(table, id(source.value), None, (), spelling)
    path = folder / Path(source.value if isinstance(source.value, Path) else source.text()).expanduser()
    if not path.is_file():
        source.fail(f"there is no file {str(path)!r}. Paths start from the folder of this file.")
    sheet = setting["sheet"].optional()
    return TableEntry(path, (path.resolve(), sheet), sheet, columns, spelling)


def _node(setting: Setting, folder: Path) -> NodeEntry:
    setting.entries(NODE_KEYS, ("table", "id"))
    attributes = tuple(_attribute(column, kind) for column, kind in setting["attributes"].entries().items())
    unknown_ids = setting["unknown_ids"].choice(UNKNOWN_IDS) if setting["unknown_ids"] else UNKNOWN_IDS[0]
    table = _table(setting, setting["table"], folder)
    return NodeEntry(table, setting["id"].text(), setting["name"].optional(), attributes, unknown_ids)


def _attribute(column: str, setting: Setting) -> Attribute:
    if not setting.is_mapping:
        return Attribute(column, setting.choice(ENCODERS))
    setting.entries(required=("kind",))
    kind = setting["kind"].choice(ENCODERS)
    options = setting.entries(("kind", *ENCODERS[kind].options))
    return Attribute(column, kind, {key: option.text() for key, option in options.items() if key != "kind"})


def _link(setting: Setting, node_type: str, node: NodeEntry) -> EdgeEntry:
    setting.entries(LINK_KEYS, ("column", "type"))
    column = setting["column"].text()
    ends = End(node_type, node.id), End(setting["type"].text(), column, setting["separator"].optional())
    relation = setting["relation"].optional() or column
    return EdgeEntry(setting, node.table, relation, ends, {}, setting["directed"].flag(), is_column=True)


def _edges(setting: Setting, folder: Path) -> list[EdgeEntry]:
    has_ends = setting.is_mapping and any(setting[key] for key in ("relation", "source", "target"))
    setting.entries(EDGE_KEYS, ("table", "relation", "source", "target") if has_ends else ("table",))
    ends = (_end(setting["source"], folder), _end(setting["target"], folder)) if has_ends else None
    extras = {name: setting[name].text() for name in EXTRAS if setting[name]}
    sources: list[tuple[Setting, Part | None]] = [(source, None) for source in setting["table"].each()]
    if setting["table"].is_mapping:
        if "split" in extras:
            setting["split"].fail("the split is given twice, by files and by a column. Keep one.")
        sources = [(source, PART_NAMES[name]) for name, source in setting["table"].entries(PART_NAMES).items()]
    relation, directed = setting["relation"].optional(), setting["directed"].flag()
    return [
        EdgeEntry(setting, _table(setting, source, folder), relation, ends, extras, directed, part)
        for source, part in sources
    ]


def _end(setting: Setting, folder: Path) -> End:
    setting.entries(END_KEYS, ("type", "column"))
    column, lookup, through = setting["column"].text(), None, setting["lookup"]
    if through:
        through.entries((*TABLE_KEYS, "key", "column"), ("table", "column"))
        table = _table(through, through["table"], folder)
        lookup = Lookup(table, through["key"].optional() or column, through["column"].text())
    return End(setting["type"].text(), column, setting["separator"].optional(), lookup)
