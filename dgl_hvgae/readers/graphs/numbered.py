"""DGL graphs and SciPy matrices, whose nodes keep their numbers as ids and their order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Features, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.attributes.numeric import finite_features
from dgl_hvgae.readers.builder import checked_links, link_notes
from dgl_hvgae.readers.edge_table import UNNAMED_RELATION, UNTYPED_NODE
from dgl_hvgae.readers.table import listed

MASKS = {"val_mask": Part.VALIDATION, "valid_mask": Part.VALIDATION, "test_mask": Part.TEST}


def read_dgl(graph: Any) -> Dataset:
    """`feat` on nodes, and `weight`, `time` and DGL's usual masks on edges. Reverse relations stay as they are."""
    if graph.is_block:
        raise InputError("This DGL graph is a sampled block. Pass the whole graph.")
    notes: list[str] = []
    nodes, links = {}, {}
    for node_type in graph.ntypes:
        fields = graph.nodes[node_type].data
        features = _features(fields["feat"], f"The feat of {node_type!r}", notes) if "feat" in fields else None
        nodes[node_type] = Nodes(numbered_ids(graph.num_nodes(node_type)), features=features)
        notes += _unused(node_type, fields, ["feat"])
    for triple in graph.canonical_etypes:
        relation, fields = Relation(*triple), graph.edges[triple].data
        source, target = (end.cpu().numpy() for end in graph.edges(etype=triple))
        columns = {name: _column(fields[name], name, relation) for name in ("weight", "time") if name in fields}
        if masks := [
            part * (_column(fields[name], name, relation) != 0) for name, part in MASKS.items() if name in fields
        ]:
            columns["given_part"] = np.max(masks, axis=0)
        links[relation] = _links(relation, source, target, notes, **columns)
        notes += _unused(relation, fields, ["weight", "time", "train_mask", *MASKS])
    return _dataset(nodes, links, notes)


def read_matrix(matrix: Any) -> Dataset:
    """A square matrix links nodes of one type; any other links its rows to its columns."""
    ends = (UNTYPED_NODE, UNTYPED_NODE) if matrix.shape[0] == matrix.shape[-1] else ("row", "column")
    return read_matrices({(ends[0], UNNAMED_RELATION, ends[1]): matrix})


def read_matrices(matrices: Mapping[Any, Any]) -> Dataset:
    """Every entry other than zero is a link, with the entry as its weight unless all are 1."""
    sizes: dict[str, int] = {}
    notes: list[str] = []
    links = {}
    for triple, matrix in matrices.items():
        if not (isinstance(triple, tuple) and len(triple) == 3 and sp.issparse(matrix) and matrix.ndim == 2):
            raise InputError(f"{triple!r}: map each (source_type, relation, target_type) to a SciPy sparse matrix.")
        relation = Relation(*map(str, triple))
        for node_type, size in zip(relation.ends(), matrix.shape, strict=True):
            limits.check_limit(f"'{relation}'", size, limits.ROWS, "nodes", "Number the nodes from 0, without gaps.")
            if sizes.setdefault(node_type, size) != size:
                raise InputError(f"'{relation}' has {size:,} of {node_type!r}, not {sizes[node_type]:,}. Use one size.")
        entries = sp.coo_matrix(matrix, dtype=np.float64, copy=True)
        entries.eliminate_zeros()
        weight = None if np.all(entries.data == 1) else entries.data
        links[relation] = _links(relation, entries.row, entries.col, notes, weight=weight)
    return _dataset({node_type: Nodes(numbered_ids(size)) for node_type, size in sizes.items()}, links, notes)


def _links(relation: Relation, source: Ints, target: Ints, notes: list[str], **columns: Any) -> Links:
    links = checked_links(relation, source, target, **columns)
    notes += link_notes(relation, len(source), links)
    return links


def _dataset(nodes: dict[str, Nodes], links: dict[Relation, Links], notes: list[str]) -> Dataset:
    if not any(map(len, links.values())):
        raise InputError("The graph has no links. Add at least one.")
    return Dataset(dict(sorted(nodes.items())), dict(sorted(links.items())), "graph", tuple(notes))


def _features(tensor: Any, where: str, notes: list[str]) -> Features | None:
    tensor = tensor.detach().cpu().float()
    if not tensor.numel():
        return None
    is_dense = str(tensor.layout) == "torch.strided"
    entries = tensor if is_dense else tensor.to_sparse_coo().coalesce()
    numbers = entries.numpy().reshape(len(tensor), -1) if is_dense else entries.values().numpy()
    if missing := np.count_nonzero(np.isnan(numbers)):
        notes.append(f"{where}: took {missing:,} NaN as missing, and put 0 there.")
    numbers = finite_features(numbers, where)
    return numbers if is_dense else sp.csr_matrix((numbers, entries.indices().numpy()), shape=tuple(tensor.shape))


def _column(tensor: Any, name: str, relation: Relation) -> Ints:
    if tensor.numel() != len(tensor):
        raise InputError(f"The {name} of '{relation}' has the shape {tuple(tensor.shape)}. Give one number an edge.")
    return tensor.detach().cpu().double().numpy().ravel()


def _unused(owner: object, fields: Mapping[str, Any], used: list[str]) -> list[str]:
    others = [name for name in fields if name not in used]
    return [f"{owner}: did not use the data {listed(others)}."] if others else []
