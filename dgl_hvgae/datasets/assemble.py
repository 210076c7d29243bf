"""What the loaders share: columns of text, and a dataset from columns of ids."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from pyarrow import csv

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.graph.links import Links, merge_links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation

Ids = Sequence[Any] | Ints


def read_columns(path: Path, *names: str) -> list[list[str]]:
    """The named columns of a CSV or TSV file with a header, as text."""
    table = csv.read_csv(
        path,
        parse_options=csv.ParseOptions(delimiter="\t" if path.suffix == ".tsv" else ","),
        convert_options=csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
    )
    return [table[name].to_pylist() for name in names]


def read_numbers(path: Path, delimiter: str | None = None) -> Ints:
    """The columns of a file of integers with no header."""
    return np.loadtxt(path, np.int64, delimiter=delimiter).T


def text(values: Ids) -> pa.Array:
    """Ids or names as strings."""
    return as_ids(values).cast(pa.string())


def matrix_links(relation: Relation, matrix: Any, directed: bool = True) -> Links:
    """The entries of an adjacency matrix, without self loops."""
    entries = sp.coo_matrix(matrix)
    kept = (entries.data != 0) & ((entries.row != entries.col) | (not relation.within_type))
    return merge_links(entries.row[kept], entries.col[kept], within_type=relation.within_type, directed=directed)


def from_ids(
    ends: Mapping[Relation, tuple[Ids, Ids]],
    names: Mapping[str, Mapping[Any, str]] | None = None,
    options: Mapping[Relation, Mapping[str, Any]] | None = None,
) -> Dataset:
    """The nodes that some link names, in the order of their ids. `options` go to `merge_links`."""
    columns: dict[str, list[Ids]] = {}
    for relation, pair in ends.items():
        for node_type, column in zip(relation.ends(), pair, strict=True):
            columns.setdefault(node_type, []).append(column)
    ids = {node_type: np.unique(np.concatenate(ends_of_type)) for node_type, ends_of_type in columns.items()}
    shown = {node_type: text([by_id[node] for node in ids[node_type]]) for node_type, by_id in (names or {}).items()}
    links = {
        relation: merge_links(
            np.searchsorted(ids[relation.source_type], source),
            np.searchsorted(ids[relation.target_type], target),
            within_type=relation.within_type,
            **(options or {}).get(relation, {}),
        )
        for relation, (source, target) in ends.items()
    }
    return Dataset({node_type: Nodes(text(members), shown.get(node_type)) for node_type, members in ids.items()}, links)
