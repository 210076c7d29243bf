"""Similar nodes as rows of output."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from dgl_hvgae.api.answers import BLOCK_ROWS, asking_nodes, row_blocks
from dgl_hvgae.api.ids import Ids, node_rows, rows_by_type
from dgl_hvgae.config import check_choice
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.models.similarity.index import SimilarityIndex
from dgl_hvgae.models.similarity.profiles import node_profiles

# A dataset never changes, so an index of one of its types holds for as long as it lives.
_indexes: WeakKeyDictionary[Dataset, dict[str, SimilarityIndex]] = WeakKeyDictionary()


def similar_tables(data: Dataset, ids: Ids, node_type: str | None, top_k: int) -> Iterator[pa.Table]:
    """Columns: `id`, `similar`, `rank` and `score`, and `name` and `similar_name` where the type has names."""
    if top_k < 1:
        raise InputError(f"top_k must be 1 or more; got {top_k}.")
    wanted = as_ids(ids)
    node_type = _type_of(data, wanted) if node_type is None else node_type
    check_choice("node type", node_type, list(data.nodes))
    nodes, indexes = data.nodes[node_type], _indexes.setdefault(data, {})
    rows, k = asking_nodes(node_rows(data, node_type, wanted), len(nodes)), min(top_k, len(nodes))
    if node_type not in indexes:
        indexes[node_type] = SimilarityIndex(node_profiles(data, node_type))
    blocks = row_blocks(len(rows), max(1, BLOCK_ROWS // max(k, 1)))
    return (_table(nodes, indexes[node_type], rows[block], k) for block in blocks)


def _type_of(data: Dataset, ids: pa.Array) -> str:
    """The one node type that has all of `ids`."""
    types = list(data.nodes)
    for node in ids:
        having = rows_by_type(data, node.as_py())
        if not (types := [name for name in types if name in having]):
            raise InputError(
                f"{node.as_py()!r} is an id of the type {next(iter(having))}, and the ids before it are not. "
                "Ask about one type at a time."
            )
        if len(types) == 1 and len(ids) > len(data.nodes):  # `node_rows` checks the many others at once
            break
    if len(types) > 1 and len(ids):
        raise InputError(
            f"{ids[0].as_py()!r} is an id of several types: {', '.join(types)}. Name one with --type, or node_type=."
        )
    return types[0]


def _table(nodes: Nodes, index: SimilarityIndex, rows: Ints, k: int) -> pa.Table:
    lists = [index.nearest(row, k) for row in rows]
    counts = np.array([len(found) for found, _ in lists], np.int64)
    asking = np.repeat(rows, counts)
    similar = np.concatenate([np.empty(0, np.int32), *(found for found, _ in lists)])
    columns = {
        "id": nodes.ids.take(asking),
        "similar": nodes.ids.take(similar),
        "rank": np.arange(1, len(asking) + 1) - np.repeat(np.cumsum(counts) - counts, counts),
        "score": np.concatenate([np.empty(0, np.float32), *(scores for _, scores in lists)]),
    }
    if nodes.names is not None:
        columns |= {"name": nodes.names.take(asking), "similar_name": nodes.names.take(similar)}
    return pa.table(columns)
