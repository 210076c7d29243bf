"""Graphs whose nodes are numbered, and keep their numbers as ids and their order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.builder import checked_links, link_notes
from dgl_hvgae.readers.edge_table import UNNAMED_RELATION, UNTYPED_NODE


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
        links[relation] = noted_links(relation, entries.row, entries.col, notes, weight=weight)
    return numbered_dataset({node_type: Nodes(numbered_ids(size)) for node_type, size in sizes.items()}, links, notes)


def noted_links(relation: Relation, source: Ints, target: Ints, notes: list[str], **columns: Any) -> Links:
    """The links of these rows. What was merged or became a known negative is added to `notes`."""
    links = checked_links(relation, source, target, **columns)
    notes += link_notes(relation, len(source), links, columns.get("weight"))
    return links


def numbered_dataset(nodes: dict[str, Nodes], links: dict[Relation, Links], notes: list[str]) -> Dataset:
    if not any(map(len, links.values())):
        raise InputError("The graph has no links. Add at least one.")
    return Dataset(dict(sorted(nodes.items())), dict(sorted(links.items())), "graph", tuple(notes))
