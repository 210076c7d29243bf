"""networkx graphs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.readers.attributes.encoding import Attribute
from dgl_hvgae.readers.attributes.guess import guess_attribute
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.edge_table import COLUMNS, UNNAMED_RELATION, UNTYPED_NODE, add_edge_table
from dgl_hvgae.readers.node_table import add_node_table
from dgl_hvgae.readers.table import Table, column_key, shown
from dgl_hvgae.readers.tables import arrow_column, checked
from dgl_hvgae.readers.values import Spelling

TYPE_KEYS = ("node_type", "ntype", "type", "kind", "labels", "labelV", "bipartite")
RELATION_KEYS = ("relation", "edge_type", "etype", "type", "kind", "label", "labelE")
NAME_KEYS = ("name", "label", "title")
# Layouts and network statistics were computed from all links, so they would give the held-out ones away.
CENTRALITY = re.compile(
    r"betweenness|closeness|eccentricity|pageranks?|.*centrality|weighted(in|out)?degree|(in|out)degree"
)
COMPUTED = re.compile(
    r"[xyzrgb]|pos|size|colou?r|community|cluster(ing)?|modularityclass|componentnumber|triangles|hub|authority|degree"
    rf"|{CENTRALITY.pattern}"
)
ID = "(id)"


def read_networkx(graph: Any, builder: GraphBuilder, label: str = "The graph") -> Dataset:
    """Attributes named in TYPE_KEYS, RELATION_KEYS and NAME_KEYS give types, relations and names."""
    defaults = graph.graph.get("node_default", {})
    nodes = {node: defaults | fields for node, fields in graph.nodes(data=True)}
    type_key = first_key(list(nodes.values()), TYPE_KEYS)
    ids = dict(zip(nodes, as_ids(list(nodes)).to_pylist(), strict=True))
    types, by_type = {}, defaultdict(list)
    for node, fields in nodes.items():
        if type_key is not None and fields.get(type_key) is None:
            raise InputError(f"{label}: the node {shown(node)} has no {type_key!r}, though others do. Give it one.")
        types[node] = UNTYPED_NODE if type_key is None else str(fields.pop(type_key)).strip()
        by_type[types[node]].append(node)
    for node_type, members in by_type.items():
        if len({ids[node] for node in members}) < len(members):
            raise InputError(f"{label}: two {node_type!r} nodes read the same as text, like 1 and '1'. Rename one.")
        fields = [{**nodes[node], ID: ids[node]} for node in members]
        _add_nodes(builder, node_type, _table(fields, f"{label}, {node_type!r}", [f"node {shown(n)}" for n in members]))
    _add_edges(graph, builder, ids, types, label)
    return builder.build()


def _add_nodes(builder: GraphBuilder, node_type: str, table: Table) -> None:
    name = next(filter(None, map(table.find, NAME_KEYS)), None)
    candidates = [column for column in table.names if column != ID and not COMPUTED.fullmatch(column_key(column))]
    attributes: list[Attribute] = [guess for column in sorted(candidates) if (guess := guess_attribute(table, column))]
    if attributes and builder.like is None:
        kinds = ", ".join(f"{attribute.column!r} as {attribute.kind}" for attribute in attributes)
        builder.notes.append(f"{table.label}: read {kinds}.")
    builder.notes += table.unused_note([ID, name, *(attribute.column for attribute in attributes)])
    add_node_table(builder, node_type, table, (ID, name), attributes, Spelling())


def _add_edges(graph: Any, builder: GraphBuilder, ids: Mapping[Any, str], types: Mapping[Any, str], label: str) -> None:
    defaults = graph.graph.get("edge_default", {})
    edges = [(source, target, defaults | fields) for source, target, fields in graph.edges(data=True)]
    if not edges:
        return
    relation_key = first_key([fields for _, _, fields in edges], RELATION_KEYS)
    # An undirected edge between two types starts at the type that the graph lists first, or as the run had it.
    order = list(dict.fromkeys(types.values()))
    trained = builder.like.links if builder.like else {}
    rows = []
    for source, target, fields in edges:
        relation = UNNAMED_RELATION if relation_key is None else fields.pop(relation_key, None)
        if not graph.is_directed():
            source, target = sorted((source, target), key=lambda node: order.index(types[node]))
            if (types[target], relation, types[source]) in trained:
                source, target = target, source
        ends = (types[source], ids[source], relation, types[target], ids[target])
        rows.append({**fields, **dict(zip(COLUMNS, ends, strict=True))})
    table = _table(rows, label, [f"edge {shown(source)} to {shown(target)}" for source, target, _ in edges])
    add_edge_table(builder, table, directed=None if graph.is_directed() else False)


def first_key(records: Sequence[Mapping[Any, Any]], wanted: Sequence[str]) -> Any:
    """The first of the `wanted` attributes that any record has, as the records spell it."""
    keys = {column_key(str(key)): key for record in records for key in record}
    return next((keys[column_key(name)] for name in wanted if column_key(name) in keys), None)


def _table(records: Sequence[Mapping[Any, Any]], label: str, places: Sequence[str]) -> Table:
    keys = list(dict.fromkeys(key for record in records for key in record))
    columns = [arrow_column([_plain(record.get(key)) for record in records]) for key in keys]
    return checked(Table(pa.table(columns, names=list(map(str, keys))), label, places.__getitem__))


def _plain(value: Any) -> Any:
    """Arrays and tensors as lists."""
    return value.tolist() if hasattr(value, "tolist") else value
