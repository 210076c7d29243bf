"""Inner products with vectors that are kept as bytes and grouped into lists."""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.scratch import zeroed
from dgl_hvgae.kernels.top_k import offer, sort_heap

MOST_PROBES = 32
SCANNED_PER_FOUND = 8  # lists are read, nearest first, until this many vectors have been for each that is wanted
MOST_OF_A_LIST = 1024


class Lists(NamedTuple):
    """N vectors, list by list and the longest first. Vector i is `scales[i] * codes[i]`."""

    centres: Ints  # (lists, width) int8, all of one length
    starts: Ints  # (lists + 1,)
    codes: Ints  # (N, width) int8
    scales: Floats  # (N,)
    nodes: Ints  # (N,) the node of each vector
    places: Ints  # (N,) the vector of each node


class Found(NamedTuple):
    """About the n nodes of largest inner product with each of Q queries, in no order."""

    nodes: Ints  # (Q, n) int32, padded with -1
    heights: Floats  # (Q, n): from 0 for the lowest of them to 1 for the highest
    best: Floats  # (Q,) the highest product, or 0 if none is found


@kernel(fastmath=True, inline="always")
def dot(codes: Ints, row: int, query: Floats) -> np.float32:
    total = np.float32(0)
    for column in range(len(query)):
        total += np.float32(codes[row, column]) * query[column]
    return total


@kernel(fastmath=True)
def _scan(lists: Lists, query: Floats, slot: Ints, enough: int, met: Ints, dots: Floats) -> int:
    """Fill `met` and `dots` from the nearest lists, and count them. It skips the nodes whose `slot` is not 0."""
    centres, starts, codes, scales, nodes, _ = lists
    nearness = np.empty(len(centres), np.float32)
    for at in range(len(centres)):
        nearness[at] = dot(centres, at, query)
    probes, heap = np.full(MOST_PROBES, -1, np.int32), np.full(MOST_PROBES, -np.inf, np.float32)
    offer(nearness, np.int64(0), probes, heap)
    sort_heap(probes, heap)
    scanned = 0
    for probe in probes:
        if probe < 0 or scanned >= enough:
            break
        for at in range(starts[probe], min(starts[probe + 1], starts[probe] + MOST_OF_A_LIST)):
            met[scanned], dots[scanned] = nodes[at], scales[at] * dot(codes, at, query)
            scanned += slot[nodes[at]] == 0
    return scanned


@kernel(error_model="numpy")
def _search(
    lists: Lists, queries: Floats, skipped_at: Ints, skipped: Ints, out: Found, scratch: Floats, first: int, stride: int
) -> None:
    slot, enough = scratch[first].view(np.int32), SCANNED_PER_FOUND * out.nodes.shape[1]
    met, dots = np.empty(enough + MOST_OF_A_LIST, np.int32), np.empty(enough + MOST_OF_A_LIST, np.float32)
    for row in range(first, len(queries), stride):
        for node in skipped[skipped_at[row] : skipped_at[row + 1]]:
            slot[node] = 1
        scanned = _scan(lists, queries[row], slot, enough, met, dots)
        for node in skipped[skipped_at[row] : skipped_at[row + 1]]:
            slot[node] = 0
        nodes, heights = out.nodes[row, :scanned], out.heights[row, :scanned]
        for at in range(len(nodes)):
            heights[at] = -np.inf
        if len(nodes):
            offer(dots[:scanned], np.int64(0), nodes, heights)
            lowest, highest = heights[0], heights.max()
            out.best[row] = highest
            for at in range(len(nodes)):  # a query with no direction has equal products, and proposes nothing
                nodes[at] = met[nodes[at]] if highest > lowest and nodes[at] >= 0 else -1
                heights[at] = (heights[at] - lowest) / (highest - lowest) if nodes[at] >= 0 else 0


def search(lists: Lists, queries: Floats, skipped_at: Ints, skipped: Ints, count: int) -> Found:
    """For each query, `count` nodes that are not among its `skipped`."""
    shape = len(queries), count
    out = Found(np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.zeros(len(queries), np.float32))
    with zeroed(len(lists.nodes)) as scratch:
        run_strided(_search, lists, queries, skipped_at, skipped, out, scratch, rows=len(queries))
    return out


@kernel
def heights_of(found: Found, asked_at: Ints, asked: Ints) -> Floats:
    """(pairs, 2): 1 and its height for a candidate that was found for its query, and zeros for any other."""
    out = np.empty((len(asked), 2), np.float32)
    for row in range(len(found.nodes)):
        nodes = found.nodes[row]
        for pair in range(asked_at[row], asked_at[row + 1]):
            place = np.int32(0)
            for at in range(len(nodes)):  # vectorises
                place = np.int32(place | (np.int32(at + 1) if nodes[at] == asked[pair] else np.int32(0)))
            out[pair, 0], out[pair, 1] = place > 0, found.heights[row, place - 1] if place else 0
    return out
