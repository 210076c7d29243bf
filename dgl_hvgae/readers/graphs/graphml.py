"""GraphML files, read through networkx after their nested graphs have been flattened."""

import zlib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.graphs.networkx import TYPE_KEYS, first_key, read_networkx
from dgl_hvgae.readers.table import counted
from dgl_hvgae.readers.tables import check_file

NAMESPACE = "{http://graphml.graphdrawing.org/xmlns}"
GRAPH, NODE, EDGE, HYPEREDGE = (NAMESPACE + name for name in ("graph", "node", "edge", "hyperedge"))


def read_graphml(path: Path, builder: GraphBuilder) -> Dataset:
    import networkx as nx

    check_file(path, limits.DOCUMENT_BYTES)
    reader = nx.GraphMLReader(force_multigraph=True)
    try:
        root = ElementTree.parse(path).getroot()
        if not root.tag.startswith("{"):
            for element in root.iter():
                element.tag = element.tag if element.tag.startswith("{") else NAMESPACE + element.tag
        graphs = root.findall(GRAPH)
        if len(graphs) != 1:
            raise ValueError(f"it holds {len(graphs)} graphs, not one")
        groups = _flatten(graphs[0])
        graph = reader.make_graph(graphs[0], *reader.find_graphml_keys(root))
    except (ElementTree.ParseError, nx.NetworkXError, ValueError, LookupError, OSError, zlib.error) as error:
        raise InputError(f"{path}: not valid GraphML ({error}). Correct it there, or export it again.") from error
    if groups:
        builder.notes.append(f"{path}: read {counted(len(groups), 'nested graph')} as part of the outer graph.")
        _remove_bare_groups(graph, groups)
    return read_networkx(graph, builder, str(path))


def _flatten(outer: ElementTree.Element) -> list[str | None]:
    """Move every nested graph's nodes and edges into `outer`. Returns the id of the node that held each, if any."""
    nested = [(holder, inner) for holder in outer.iter() for inner in holder.findall(GRAPH)]
    for holder, inner in nested:
        holder.remove(inner)
        holder.attrib.pop("yfiles.foldertype", None)
        if default := inner.get("edgedefault"):
            for edge in inner.findall(EDGE):
                edge.attrib.setdefault("directed", str(default == "directed").lower())
        outer.extend(member for member in inner if member.tag in (NODE, EDGE, HYPEREDGE))
    return [holder.get("id") if holder.tag == NODE else None for holder, _ in nested]


def _remove_bare_groups(graph: Any, groups: list[str | None]) -> None:
    """In a typed graph, a group with neither a type nor an edge is only a frame around its members."""
    if type_key := first_key([fields for _, fields in graph.nodes(data=True)], TYPE_KEYS):
        graph.remove_nodes_from(
            [
                group
                for group in groups
                if group in graph and not (graph.degree(group) or type_key in graph.nodes[group])
            ]
        )
