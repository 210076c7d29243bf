"""A folder of the Heterogeneous Graph Benchmark: node.dat, link.dat, and perhaps link.dat.test and info.dat."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.attributes.encoding import Attribute
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.edge_table import COLUMNS, add_edge_table
from dgl_hvgae.readers.formats.records import Layout
from dgl_hvgae.readers.formats.rows import read_rows
from dgl_hvgae.readers.node_table import add_node_table, one_row_each
from dgl_hvgae.readers.table import TEXT, Table, as_mask, counted, distinct, is_blank, shown
from dgl_hvgae.readers.tables import check_file, checked
from dgl_hvgae.readers.values import Spelling

NO_SEPARATOR = "\x1f"


def read_hgb(folder: Path, builder: GraphBuilder) -> Dataset:
    type_names, relation_names = _names(folder / "info.dat", builder.notes)
    nodes = _fields(folder / "node.dat", ("id", "name", "type", "features"))
    builder.notes += nodes.notes
    nodes = one_row_each(nodes, "id", nodes.names, builder.notes)
    types = _renamed(nodes.filled("type"), type_names)
    names, codes = distinct(types)
    limits.check_limit(nodes.label, len(names), limits.NODE_TYPES, "node types", "Put the type third.")
    for code, node_type in enumerate(names.to_pylist()):
        members = nodes.taking(np.flatnonzero(codes == code))
        attributes = [] if is_blank(members.text("features")).all() else [Attribute("features", "vector")]
        add_node_table(builder, node_type, members, ("id", "name"), attributes, Spelling())

    def type_of(links: Table, end: str) -> pa.ChunkedArray:
        ids = links.filled(end)
        rows = pc.index_in(ids, nodes.text("id").combine_chunks())
        links.refuse(
            as_mask(rows.is_null()), lambda row: f"{shown(ids[row].as_py())} is not in {nodes.label}", "Add it."
        )
        return types.take(rows)

    for file, part in (("link.dat", None), ("link.dat.test", Part.TEST)):
        if part is None or (folder / file).exists():
            links = _fields(folder / file, ("source", "target", "type", "weight"))
            columns = [type_of(links, "source"), links.text("source"), _renamed(links.filled("type"), relation_names)]
            columns += [type_of(links, "target"), links.text("target"), links.text("weight")]
            typed = replace(links, cells=pa.table(columns, names=[*COLUMNS, "weight"]))
            add_edge_table(builder, typed, part)
    return builder.build()


def _fields(path: Path, names: tuple[str, ...]) -> Table:
    """Lines of fields between tabs, whose last is optional, so that they are not all of one width."""
    check_file(path, limits.TABLE_BYTES)
    lines = checked(read_rows(Layout(path, NO_SEPARATOR, ["line"], quoted=False)))
    fields = pc.split_pattern(pc.utf8_rtrim_whitespace(lines.text("line")), "\t")
    widths = pc.list_value_length(fields).to_numpy()
    lines.refuse(
        (widths < len(names) - 1) | (widths > len(names)),
        lambda row: counted(widths[row], "field"),
        f"Write {', '.join(names[:-1])} and optionally {names[-1]}, with tabs between them.",
    )
    padded = pc.list_slice(fields, 0, len(names), return_fixed_size_list=True)
    return replace(lines, cells=pa.table({name: pc.list_element(padded, at) for at, name in enumerate(names)}))


def _renamed(numbers: pa.ChunkedArray, names: dict[str, str]) -> pa.ChunkedArray:
    seen, codes = distinct(numbers)
    return pa.chunked_array([pa.array([names.get(number, number) for number in seen.to_pylist()], TEXT).take(codes)])


def _names(path: Path, notes: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The names of node types and of relations, by number."""
    if not path.exists():
        return {}, {}
    check_file(path, limits.DESCRIPTION_BYTES)
    try:
        info: Any = json.loads(path.read_bytes())
        # The link prediction sets leave out the middle level.
        types = info["node.dat"].get("node type", info["node.dat"])
        relations = info["link.dat"].get("link type", info["link.dat"])
        meanings = {number: entry["meaning"] for number, entry in relations.items()}
        return _told_apart(types), _told_apart(meanings)
    except (ValueError, LookupError, TypeError, AttributeError):
        notes.append(
            f"{path}: did not use it, as it is not the benchmark's JSON; types and relations keep their numbers."
        )
        return {}, {}


def _told_apart(names: dict[str, str]) -> dict[str, str]:
    taken = [name.casefold() for name in names.values()]
    return {number: name if taken.count(name.casefold()) == 1 else f"{name} {number}" for number, name in names.items()}
