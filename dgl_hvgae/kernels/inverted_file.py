"""Inner products with vectors that are kept as bytes and grouped into lists."""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.scratch import zeroed
from dgl_hvgae.kernels.top_k import offer, sort_heap

MOST_PROBES = 8
SCANNED = 512  # lists are read, nearest first, until this many vectors have been
MOST_OF_A_LIST = 1024


class Lists(NamedTuple):
    """N vectors, list by list and the longest first. Vector i is `scales[i] * codes[i]`."""

    centres: Ints  # (lists, width) int8, all of one length
    starts: Ints  # (lists + 1,)
    codes: Ints  # (N, width) int8
    scales: Floats  # (N,)
    nodes: Ints  # (N,) the node of each vector
    places: Ints  # (N,) the vector of each node


@kernel(fastmath=True, inline="always")
def dot(codes: Ints, row: int, query: Floats) -> np.float32:
    total = np.float32(0)
    for column in range(len(query)):
        total += np.float32(codes[row, column]) * query[column]
    return total


@kernel(fastmath=True)
def search_one(lists: Lists, query: Floats, slot: Ints, best: Ints, dots: Floats) -> None:
    """Fill `best` and `dots`, which start as -1 and -inf, best first. It skips the nodes whose `slot` is not 0."""
    centres, starts, codes, scales, nodes, _ = lists
    nearness = np.empty(len(centres), np.float32)
    for at in range(len(centres)):
        nearness[at] = dot(centres, at, query)
    probes, heap = np.full(MOST_PROBES, -1, np.int32), np.full(MOST_PROBES, -np.inf, np.float32)
    offer(nearness, 0, probes, heap)
    sort_heap(probes, heap)
    found, scanned = np.empty(SCANNED + MOST_OF_A_LIST, np.float32), np.int64(0)
    met = np.empty(len(found), np.int32)
    for probe in probes:
        if probe < 0 or scanned >= SCANNED:
            break
        for at in range(starts[probe], min(starts[probe + 1], starts[probe] + MOST_OF_A_LIST)):
            met[scanned], found[scanned] = nodes[at], scales[at] * dot(codes, at, query)
            scanned += slot[nodes[at]] == 0
    offer(found[:scanned], 0, best, dots)
    sort_heap(best, dots)
    for at in range(min(scanned, len(best))):
        best[at] = met[best[at]] if best[at] >= 0 else -1


@kernel
def _search(
    lists: Lists,
    queries: Floats,
    at: Ints,
    skipped: Ints,
    best: Ints,
    dots: Floats,
    scratch: Floats,
    first: int,
    stride: int,
) -> None:
    slot = scratch[first].view(np.int32)
    for row in range(first, len(queries), stride):
        for node in skipped[at[row] : at[row + 1]]:
            slot[node] = 1
        search_one(lists, queries[row], slot, best[row], dots[row])
        for node in skipped[at[row] : at[row + 1]]:
            slot[node] = 0


def search(lists: Lists, queries: Floats, skipped_at: Ints, skipped: Ints, count: int) -> tuple[Ints, Floats]:
    """For each query, about the `count` nodes of largest inner product but for its `skipped`, and those products.

    Both come best first, padded with -1 and -inf.
    """
    best, dots = np.full((len(queries), count), -1, np.int32), np.full((len(queries), count), -np.inf, np.float32)
    with zeroed(len(lists.nodes)) as scratch:
        run_strided(_search, lists, queries, skipped_at, skipped, best, dots, scratch, rows=len(queries))
    return best, dots
