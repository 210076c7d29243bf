"""The small subgraph around an asking node, on which `nn.SourcePropagation` runs."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.multigraph import Adjacency
from dgl_hvgae.kernels.adjacency import keep_best, search
from dgl_hvgae.kernels.backend import kernel, tight_kernel
from dgl_hvgae.kernels.scratch import borrowed
from dgl_hvgae.kernels.vectors import add_to, put, row, zeros

RESTART = 0.15
PUSHES_PER_NODE = 10  # a node is pushed while it holds more than 1 / (this × the subgraph's size) for each edge
MOST_SCANNED = 20_000  # of a hub's edges
ROUNDS = 12
SOURCE_SHARES, SLACK = 4, 4  # of `fan_in`: the asking node's share, and the most that any node may go past its share


class Room(NamedTuple):
    """Room for one query's work, with a place for each of N nodes. Between queries it is all 0."""

    rank: Floats
    residual: Floats
    ties: Floats
    place: Ints
    touched: Ints


def room_for(graph: Adjacency) -> AbstractContextManager[Room]:
    return borrowed(_empty_room, len(graph.node_edges))


def _empty_room(size: int) -> Room:
    return Room(*(np.zeros(size, kind) for kind in 3 * (np.float32,) + 2 * (np.int32,)))


@kernel(error_model="numpy")
def choose_nodes(graph: Adjacency, room: Room, nodes: Ints, seeds: Ints, members: Ints, ranks: Floats) -> None:
    """Fill `members` (Q, M), which starts as -1, with the asking node, its `seeds` and the nodes nearest to it.

    Nearness is personalised PageRank by local pushes, which goes to `ranks`, times a node's ties to the seeds.
    """
    _, _, _, node_edges, neighbours, _, _, _ = graph
    rank, residual, ties, place, touched = room
    for query in range(len(nodes)):
        count, size = _push(graph, room, nodes[query], 1 / (PUSHES_PER_NODE * members.shape[1])), 1
        members[query, 0], place[nodes[query]] = nodes[query], 1
        for seed in seeds[query]:
            if seed >= 0:
                members[query, size], place[seed], size = seed, 1, size + 1
                degree = node_edges[seed + 1] - node_edges[seed]
                if degree < members.shape[1]:
                    for other in neighbours[node_edges[seed] : node_edges[seed + 1]]:
                        ties[other] += rank[other] + residual[other] > 0
        nearness = np.empty(count, np.float32)
        for at, node in enumerate(touched[:count]):
            nearness[at] = (rank[node] + residual[node]) * (1 + ties[node]) * (1 - place[node])
        for node in keep_best(touched[:count], nearness, members.shape[1] - size):
            if not place[node]:
                members[query, size], size = node, size + 1
        for at, node in enumerate(members[query, :size]):
            ranks[query, at], place[node] = rank[node] + residual[node], 0
        for node in touched[:count]:
            rank[node] = residual[node] = ties[node] = 0


@tight_kernel
def _push(graph: Adjacency, room: Room, source: int, tolerance: float) -> int:
    """Returns how many nodes it touched. A group's share grows with the root of its size, so rare kinds count more."""
    starts, _, edges, node_edges, neighbours, _, _, _ = graph
    rank, residual, _, _, touched = room
    residual[source], touched[0], count = 1, source, 1
    for _ in range(ROUNDS):
        at = pushed = 0
        while at < count:
            node = touched[at]
            mass, degree, at = residual[node], node_edges[node + 1] - node_edges[node], at + 1
            if degree == 0 or (mass < tolerance * degree and (node != source or rank[node] > 0)):
                continue
            rank[node], residual[node], whole, pushed = rank[node] + mass, 0, 0.0, pushed + 1
            for group in range(starts[node], starts[node + 1]):
                whole += np.sqrt(edges[group + 1] - edges[group])
            for group in range(starts[node], starts[node + 1]):
                size = edges[group + 1] - edges[group]
                share = np.float32((1 - RESTART) * mass / (whole * np.sqrt(size)))
                for edge in range(edges[group], edges[group + 1], 1 + size // MOST_SCANNED):
                    other = np.uint32(neighbours[edge])
                    touched[count] = other
                    count += rank[other] + residual[other] == 0
                    residual[other] += share
        if not pushed:
            break
    return count


@kernel(error_model="numpy")
def induce_edges(
    graph: Adjacency, place: Ints, members: Ints, fan_in: int, counts: Ints, senders: Ints, kinds: Ints
) -> int:
    """List the edges among each row of `members` by receiver, and return how many there are.

    A receiver keeps its edges from the asking node, one of each kind, and about `fan_in` others, up to SLACK times
    as many. `counts` (Q, M) gets each receiver's number.
    `senders` and `kinds` need room for SLACK · fan_in · Q · (M + SOURCE_SHARES).
    """
    starts, _, edges, node_edges, neighbours, edge_kinds, _, inverse = graph
    found, filled = np.empty(MOST_SCANNED + len(inverse) + 1, np.int64), 0
    for query in range(len(members)):
        nodes = members[query][members[query] >= 0]
        for at, node in enumerate(nodes):
            place[node] = at + 1
        for at, node in enumerate(nodes):
            count, first, last = 0, node_edges[node], node_edges[node + 1]
            skip = 1 + (last - first) // MOST_SCANNED
            for group in range(starts[node], starts[node + 1] if skip > 1 else 0):  # a sample may miss the asking node
                found[count] = search(neighbours, edges[group], edges[group + 1], nodes[0])
                count += found[count] >= 0 and (found[count] - first) % skip > 0
            for edge in range(np.uint64(first), np.uint64(last), np.uint64(skip)):
                found[np.uint64(count)] = edge
                count += place[np.uint32(neighbours[edge])] > 0
            share = fan_in * (SOURCE_SHARES if at == 0 else 1)
            stride, before, most = 1 + max(count - 1, 0) // share, filled, SLACK * share
            for step in range(count):
                sender, kind = place[neighbours[found[step]]] - 1, inverse[edge_kinds[found[step]]]
                is_new = step == 0 or edge_kinds[found[step]] != edge_kinds[found[step - 1]]
                if (step % stride == 0 or sender == 0 or is_new) and filled - before < most:
                    senders[filled], kinds[filled], filled = sender, kind, filled + 1
            counts[query, at] = filled - before
        for node in nodes:
            place[node] = 0
    return filled


@tight_kernel
def sum_profiles(graph: Adjacency, nodes: Ints, table: Floats, out: Floats, is_gradient: bool) -> None:
    """out[i] = Σ (table[2k] + (d - 1) / (d + 3) table[2k + 1]) / √(1 + n) over the n kinds k with d > 0 edges.

    With `is_gradient` it is the transpose, and adds `out` to `table`.
    """
    starts, kinds, edges = graph.group_starts, graph.group_kinds, graph.group_edges
    for at in range(len(nodes)):
        node = nodes[at]
        if node < 0:
            continue
        present, profile = 1, zeros()
        for group in range(starts[node], starts[node + 1]):
            present += edges[group + 1] > edges[group]
        scale = np.float32(1 / np.sqrt(present))
        for group in range(starts[node], starts[node + 1]):
            size = edges[group + 1] - edges[group]
            if size > 0:
                many, kind = scale * np.float32(size - 1) / np.float32(size + 3), 2 * kinds[group]
                if is_gradient:
                    add_to(table, kind, row(out, at) * scale)
                    add_to(table, kind + 1, row(out, at) * many)
                else:
                    profile += row(table, kind) * scale + row(table, kind + 1) * many
        if not is_gradient:
            put(out, at, profile)
