"""Similar nodes as rows of output."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dgl_hvgae.api.answers import BLOCK_ROWS, asking_nodes
from dgl_hvgae.api.ids import Ids, node_rows, rows_by_type
from dgl_hvgae.config import check_choice
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints, slices
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.graph.lookalikes import rows_as_seen
from dgl_hvgae.graph.memo import remembered
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.models.similarity.index import SimilarityIndex
from dgl_hvgae.models.similarity.profiles import node_profiles


def similar_tables(data: Dataset, ids: Ids, node_type: str | None, top_k: int) -> Iterator[pa.Table]:
    """Columns: `id`, `similar`, `rank` and `score`, and `name` and `similar_name` where the type has names."""
    if top_k < 1:
        raise InputError(f"top_k must be 1 or more; got {top_k}.")
    if (wanted := as_ids(ids)).null_count:
        raise InputError(f"{wanted.null_count:,} of the ids are missing (None or NaN). Leave them out.")
    node_type = _type_of(data, wanted) if node_type is None else node_type
    check_choice("node type", node_type, list(data.nodes))
    nodes = data.nodes[node_type]
    rows, k = asking_nodes(node_rows(data, node_type, wanted), len(nodes)), min(top_k, len(nodes))
    index, blocks = _index(data, node_type), slices(len(rows), max(1, BLOCK_ROWS // max(k, 1)))
    return (_table(nodes, index, rows[block], k) for block in blocks)


@remembered
def _index(data: Dataset, node_type: str) -> SimilarityIndex:
    return SimilarityIndex(node_profiles(data, node_type))


def _type_of(data: Dataset, ids: pa.Array) -> str:
    """The one node type that has all of `ids`. Exact spellings come first, as finding others takes a search."""
    types = [name for name, nodes in data.nodes.items() if nodes.rows(ids).min(initial=0) >= 0] or _fitting(data, ids)
    if len(types) > 1 and len(ids):
        raise InputError(
            f"{ids[0].as_py()!r} is an id of several types: {', '.join(types)}. Name one with --type, or node_type=."
        )
    return types[0]


def _fitting(data: Dataset, ids: pa.Array) -> list[str]:
    """The types that have all of `ids` in some spelling. Raises InputError if there is none."""
    has = {name: rows_as_seen(nodes, ids, nodes.rows(ids)) >= 0 for name, nodes in data.nodes.items()}
    if types := [name for name, found in has.items() if found.all()]:
        return types
    stray = ids[max(int(found.argmin()) for found in has.values())].as_py()
    raise InputError(
        f"{stray!r} is an id of the type {next(iter(rows_by_type(data, stray)))}, and the ids before it are not. "
        "Ask about one type at a time."
    )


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
