"""Chooses the reader for a path or a Python object."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import scipy.sparse as sp

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.described import read_described
from dgl_hvgae.readers.description import parse_description
from dgl_hvgae.readers.edge_rows import PART_NAMES
from dgl_hvgae.readers.edge_table import add_edge_table, read_edge_table
from dgl_hvgae.readers.given_split import with_validation
from dgl_hvgae.readers.graphs import numbered
from dgl_hvgae.readers.graphs.dgl_csv import read_dgl_csv
from dgl_hvgae.readers.graphs.dgl_graph import read_dgl
from dgl_hvgae.readers.graphs.graphml import read_graphml
from dgl_hvgae.readers.graphs.hgb import read_hgb
from dgl_hvgae.readers.graphs.networkx import read_networkx
from dgl_hvgae.readers.settings import Setting, read_settings
from dgl_hvgae.readers.tables import frame_table, is_frame, is_table_folder, table_paths


def _read_yaml(path: Path, builder: GraphBuilder) -> Dataset:
    root = read_settings(path)
    if root.is_mapping and root["edge_data"]:
        return read_dgl_csv(root, path.parent, builder)
    return read_described(parse_description(root, path.parent), builder)


def _read_edges(path: Path, builder: GraphBuilder) -> Dataset:
    add_edge_table(builder, read_edge_table(path))
    return builder.build()


# By suffix. Any other file is an edge table.
READERS: dict[str, Callable[[Path, GraphBuilder], Dataset]] = {
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
    ".graphml": read_graphml,
    ".xml": read_graphml,
}
# A folder is read through the first of these that it holds.
FOLDER_FILES = ("graph.yaml", "graph.yml", "meta.yaml", "link.dat")
HGB_FILES = ("node.dat", "link.dat")


def read_source(source: Any, like: Dataset | None = None) -> Dataset:
    """The unsplit dataset in a file, a folder or a Python object. Attributes are encoded as they were in `like`."""
    if isinstance(source, str | os.PathLike):
        return with_validation(_read_path(Path(source), like))
    return with_validation(_read_object(source, GraphBuilder("graph", like)))


def _read_path(path: Path, like: Dataset | None) -> Dataset:
    if path.is_dir():
        file = next((path / name for name in FOLDER_FILES if (path / name).is_file()), None)
        if file is None and not is_table_folder(path):
            return _read_split_folder(path, GraphBuilder(path.resolve().name, like))
        path = file or path
    builder = GraphBuilder(path.resolve().parent.name if path.name in FOLDER_FILES else path.name.split(".")[0], like)
    if path.name in HGB_FILES:
        return read_hgb(path.parent, builder)
    return READERS.get(path.suffix.lower(), _read_edges)(path, builder)


def _read_split_folder(folder: Path, builder: GraphBuilder) -> Dataset:
    """A folder with train.txt, valid.txt and test.txt, in any format of table."""
    tables = table_paths(folder)
    files = sorted({*tables, *folder.glob("*.txt")})
    parts = {file: PART_NAMES[word] for file in files if (word := file.name.lower().split(".")[0]) in PART_NAMES}
    if len(set(parts.values())) < 2:
        raise InputError(f"{folder}: the folder has no graph.yaml. Draft one with `hvgae init`, or name a file in it.")
    for file, part in parts.items():
        add_edge_table(builder, read_edge_table(file, is_part=True), part)
    builder.notes += [f"{file}: did not use it." for file in tables if file not in parts]
    return builder.build()


def _read_object(source: Any, builder: GraphBuilder) -> Dataset:
    # By their methods, so that no library is imported only to ask for a type.
    if hasattr(source, "canonical_etypes"):
        return read_dgl(source)
    if hasattr(source, "is_multigraph"):
        return read_networkx(source, builder)
    if sp.issparse(source):
        return numbered.read_matrix(source)
    if is_frame(source):
        add_edge_table(builder, frame_table(source, "The DataFrame"))
        return builder.build()
    if isinstance(source, Mapping):
        if any(isinstance(key, tuple) for key in source):
            return numbered.read_matrices(source)
        return read_described(parse_description(Setting(source, "The description", "it"), Path()), builder)
    raise InputError(
        f"A {type(source).__name__} cannot be read as a graph. Pass a path, a DataFrame of edges, a DGL or networkx "
        f"graph, SciPy sparse matrices, or a dict laid out like graph.yaml."
    )
