"""Look-ups in a `graph.multigraph.Adjacency`, and in lists of nodes, for the kernels that answer queries."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.multigraph import Adjacency
from dgl_hvgae.kernels.backend import kernel, tight_kernel

STRIDE = 1_000_003  # a prime, so that `scattered` visits every place once


@kernel(inline="always")
def search(values: Ints, low: int, high: int, wanted: int) -> int:
    """The position of `wanted` in the ascending `values[low:high]`, or -1."""
    count = high - low
    while count > 1:
        half = count >> 1
        low += half * (values[np.uint64(low + half)] <= wanted)
        count -= half
    return low if count == 1 and values[np.uint64(low)] == wanted else -1


@kernel(inline="always")
def edges_of(starts: Ints, kinds: Ints, edges: Ints, node: int, kind: int) -> tuple[int, int]:
    """The span of a node's edges of one kind, given the adjacency's three arrays of groups."""
    group = search(kinds, starts[node], starts[node + 1], kind)
    return (0, 0) if group < 0 else (edges[group], edges[group + 1])


@kernel(inline="always")
def scattered(first: int, count: int, step: int) -> int:
    """The places from `first` on in an order of which every head is a fair sample, for loops that may stop early."""
    return first + step * STRIDE % count


@kernel
def keep_best(nodes: Ints, scores: Floats, most: int) -> Ints:
    """The `most` of `nodes` with the highest scores, in their order. Of equal scores, the earlier stay."""
    if len(nodes) <= most or most == 0:
        return nodes[:most].copy()
    cut = _largest(scores.copy(), most - 1)
    kept, count, ties = np.empty(most, nodes.dtype), 0, most
    for score in scores:
        ties -= score > cut
    for at in range(len(nodes)):
        if scores[at] > cut or (scores[at] == cut and ties > 0):
            kept[count] = nodes[at]
            count, ties = count + 1, ties - (scores[at] == cut)
    return kept


@kernel
def _largest(values: Floats, place: int) -> float:
    """Hoare's selection, which reorders `values`. Numba's own takes seconds to compile, and is slow on ties."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[(low + high) // 2], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if place <= right:
            high = right
        elif place >= left:
            low = left
        else:
            break
    return values[place]


@kernel
def values_at(lists: Ints, values: Floats, row: Ints, nodes: Ints, place: Ints) -> Floats:
    """(n, V): the `values` (Q, M, V) of each of `nodes` in its row of `lists` (Q, M), or 0 if it is not listed.

    Equal rows are best kept together. `place` (N + 1,) is room that starts and ends as 0, and -1 is no node.
    """
    found, current = np.zeros((len(nodes), values.shape[2]), np.float32), -1
    for at in range(len(nodes)):
        if row[at] != current:
            for position in range(lists.shape[1] * (current >= 0)):
                place[lists[current, position]] = 0
            current = row[at]
            for position in range(lists.shape[1]):
                place[lists[current, position]] = (position + 1) * (lists[current, position] >= 0)
        for column in range(values.shape[2] * (place[nodes[at]] > 0)):
            found[at, column] = values[current, place[nodes[at]] - 1, column]
    for position in range(lists.shape[1] * (current >= 0)):
        place[lists[current, position]] = 0
    return found


@tight_kernel
def mark_answers(graph: Adjacency, nodes: Ints, kinds: Ints, members: Ints, is_answer: Mask) -> None:
    """Mark in `is_answer` those of `members` (Q, M) that their row's node has an edge of its kind to."""
    for query in range(len(nodes)):
        first, last = edges_of(graph.group_starts, graph.group_kinds, graph.group_edges, nodes[query], kinds[query])
        for at in range(members.shape[1] if first < last else 0):
            is_answer[query, at] = search(graph.neighbours, first, last, members[query, at]) >= 0


@tight_kernel
def count_edges(graph: Adjacency, nodes: Ints, kinds: Ints, degrees: Floats) -> None:
    """Set `degrees` to the numbers of edges that `nodes` (Q, M) have of their row's kind. -1 is no node."""
    starts, group_kinds, edges = graph.group_starts, graph.group_kinds, graph.group_edges
    for query in range(len(nodes)):
        for at in range(nodes.shape[1]):
            if nodes[query, at] >= 0:
                first, last = edges_of(starts, group_kinds, edges, nodes[query, at], kinds[query])
                degrees[query, at] = last - first
