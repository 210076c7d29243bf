"""The folder of DGL's CSVDataset, read as the graph.yaml that says the same."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.described import read_described
from dgl_hvgae.readers.description import parse_description
from dgl_hvgae.readers.edge_rows import EXTRAS
from dgl_hvgae.readers.graphs.dgl_graph import EDGE_TYPE_FIELDS, MASKS, mask_parts
from dgl_hvgae.readers.settings import Setting
from dgl_hvgae.readers.table import TEXT, Table, as_mask
from dgl_hvgae.readers.tables import read_table

DEFAULT_RELATION = ("_V", "_E", "_V")


def read_dgl_csv(meta: Setting, folder: Path, builder: GraphBuilder) -> Dataset:
    """The dataset, with `feat` on nodes, and `etype`, `weight`, `time`, `split` and DGL's masks on edges."""
    meta.entries(required=("node_data", "edge_data"))
    nodes, edges, separator = {}, [], meta["separator"].optional()
    for entry in meta["node_data"].each():
        table, (id_column,) = _table(entry, folder, separator, {"node_id_field": "node_id"})
        node: dict[str, Any] = {"table": table, "id": id_column, "name": table.find("name")}
        node["attributes"] = {"feat": "vector"} if table.find("feat") else None
        nodes[entry["ntype"].optional() or DEFAULT_RELATION[0]] = node
    for entry in meta["edge_data"].each():
        table, (source, target) = _table(entry, folder, separator, {"src_id_field": "src_id", "dst_id_field": "dst_id"})
        triple = [part.text() for part in entry["etype"].each()] or DEFAULT_RELATION
        if len(triple) != len(DEFAULT_RELATION):
            entry["etype"].fail("`etype` must be [source type, relation, target type].")
        table = _split_from_masks(table)
        ends = {"source": {"type": triple[0], "column": source}, "target": {"type": triple[2], "column": target}}
        type_column = next(filter(None, map(table.find, EDGE_TYPE_FIELDS[1:])), None)
        relation = {"column": type_column} if type_column and not entry["etype"] else triple[1]
        edges.append({"table": table, "relation": relation, **ends, **{name: table.find(name) for name in EXTRAS}})
    described = Setting({"name": meta["dataset_name"].optional(), "nodes": nodes, "edges": edges}, meta.file)
    return read_described(parse_description(described, folder), builder)


def _table(entry: Setting, folder: Path, separator: str | None, id_fields: dict[str, str]) -> tuple[Table, list[str]]:
    entry.entries(required=("file_name",))
    columns = [entry[key].optional() or default for key, default in id_fields.items()]
    path = folder / entry["file_name"].text()
    # DGL hands the separator to pandas, which takes the two characters `\t` for a tab.
    table = read_table(path, columns, separator=separator and separator.replace("\\t", "\t"))
    graph_column = table.find(entry["graph_id_field"].optional() or "graph_id")
    if graph_column and len(table.text(graph_column).unique()) > 1:
        entry.fail(f"{table.label} holds several graphs, by {graph_column!r}. Keep one.")
    return table, columns


def _split_from_masks(table: Table) -> Table:
    columns = {name: column for name in MASKS if (column := table.find(name))}
    is_true = r"(?i)^\s*(true|1(\.0*)?)\s*$"
    parts = mask_parts({name: as_mask(pc.match_substring_regex(table.text(name), is_true)) for name in columns})
    if parts is None or table.find("split"):
        return table
    words = pa.array([part.name.lower() for part in Part], TEXT).take(parts)
    return replace(table, cells=table.cells.drop_columns(list(columns.values())).append_column("split", words))
