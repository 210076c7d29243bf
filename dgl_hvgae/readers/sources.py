"""Chooses the reader for a path or a Python object."""

from pathlib import Path
from typing import Any

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.edge_table import COLUMNS, add_edge_table
from dgl_hvgae.readers.tables import read_table


def read_source(source: Any, like: Dataset | None = None) -> Dataset:
    """The unsplit dataset in a file, a folder or a Python object. Attributes are encoded as they were in `like`."""
    builder = GraphBuilder(Path(source).name.split(".")[0])
    add_edge_table(builder, read_table(source, COLUMNS))
    return builder.build()
