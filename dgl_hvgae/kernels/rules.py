"""Rules that answer a query (x, q, ?), in the manner of AnyBURL.

    q(X, c) ← s(X, d)               a constant of the asking node, as in "born in Lyon, so speaks French"
    q(x, Y) ← s(Y, d)               a constant of the candidate
    q(X, Y) ← s(X, Z), t(Z, Y)      a path of one or two steps

The confidence of a rule with constants is counted on the graph at hand when a query needs it, so none is stored. The
work for one query is bounded: past `WORK` steps, a hub's edges are sampled.
"""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.multigraph import Adjacency
from dgl_hvgae.kernels.adjacency import edges_of, keep_best, scattered, search
from dgl_hvgae.kernels.backend import kernel, tight_kernel

QUERY_BEST, QUERY_SUM, VOTES, CANDIDATE_BEST, CANDIDATE_SUM, PATH_BEST, PATH_SUM, MEASURES = range(8)
STRENGTH = QUERY_BEST, VOTES, CANDIDATE_BEST, PATH_BEST  # their sum ranks the candidates
WORK = 12_000
COUNTING_WORK = 1_000_000  # for the paths of one asked kind
MOST_PEERS = 96  # of the nodes that share one constant
MOST_BRANCHES = 24  # of a group, along a path
UNSEEN = 3.0  # cases that count against every rule, so that a rare one is not trusted
LEAST_CONFIDENCE = 0.01


class PathRules(NamedTuple):
    """For K kinds of edge. The second step K stands for none."""

    keys: Ints  # (P,) int64, ascending: the asked kind times K, plus the first step's
    starts: Ints  # (P + 1,) int64: each key's first rule
    seconds: Ints  # (rules,) int32
    confidences: Floats  # (rules,) float32


class Tally(NamedTuple):
    """Room for one query's work. `touched[0]` counts the nodes that follow it."""

    values: Floats  # (N, MEASURES + 1); the last column marks a touched node
    touched: Ints  # (N + 1,)
    counts: Floats  # (max(N, G),)
    counted: Ints  # (max(N, G),)
    likeness: Floats  # (N,)
    peers: Ints  # (N,)


def empty_tally(nodes: int, groups: int) -> Tally:
    most = max(nodes, groups)
    floats = (np.zeros(shape, np.float32) for shape in ((nodes, MEASURES + 1), most, nodes))
    return Tally(*(part for each in floats for part in (each, np.zeros(len(each) + 1, np.int32))))


@kernel(inline="always")
def _add(values: Floats, touched: Ints, node: int, column: int, amount: float) -> None:
    if values[node, MEASURES] == 0:
        values[node, MEASURES] = 1
        touched[0] += 1
        touched[touched[0]] = node
    values[node, column] += amount


@kernel(inline="always")
def _fire(values: Floats, touched: Ints, node: int, column: int, confidence: float) -> None:
    """Keep the best confidence in `column`, and the sum of their squares in the next."""
    _add(values, touched, node, column + 1, confidence * confidence)
    values[node, column] = max(values[node, column], confidence)


@kernel(error_model="numpy")
def apply_rules(
    graph: Adjacency, rules: PathRules, tally: Tally, nodes: Ints, kinds: Ints, best: Ints, measures: Floats
) -> None:
    """Fill `best` (Q, T), which starts as -1, with each query's best candidates, and `measures` (Q, T, MEASURES)."""
    values, touched = tally.values, tally.touched
    for query in range(len(nodes)):
        node, kind = nodes[query], kinds[query]
        _query_constants(graph, tally, node, kind)
        _candidate_constants(graph, tally, node, kind)
        _paths(graph, rules, tally, node, kind)
        found = touched[1 : touched[0] + 1]
        first, last = edges_of(graph.group_starts, graph.group_kinds, graph.group_edges, node, kind)
        for known in graph.neighbours[first:last]:
            values[known, MEASURES] = 0
        values[node, MEASURES] = 0
        strengths = np.zeros(len(found), np.float32)
        for at, each in enumerate(found):
            for measure in STRENGTH:
                strengths[at] += values[each, measure] * values[each, MEASURES]
        place = 0
        for each in keep_best(found, strengths, best.shape[1]):
            if values[each, MEASURES]:
                best[query, place] = each
                for measure in range(MEASURES):
                    measures[query, place, measure] = values[each, measure]
                place += 1
        for each in found:
            for measure in range(MEASURES + 1):
                values[each, measure] = 0
        touched[0] = 0


@tight_kernel
def _query_constants(graph: Adjacency, tally: Tally, node: int, kind: int) -> None:
    """A rule's cases are the node's peers: those that share the constant and have some answer. They also vote."""
    starts, group_kinds, edges, node_edges, neighbours, _, twins, _ = graph
    values, touched, counts, counted, likeness, peers = tally
    degree, work, peer_count = node_edges[node + 1] - node_edges[node], 0, 0
    for step in range(degree):
        group = twins[scattered(node_edges[node], degree, step)]
        size, cases, found = edges[group + 1] - edges[group], 0, 0
        rarity, limit = 1 / np.log(1.0 + size), work + WORK // 4
        for at in range(edges[group], edges[group + 1], 1 + (size - 1) // MOST_PEERS):
            peer = neighbours[at]
            first, last = edges_of(starts, group_kinds, edges, peer, kind)
            work += 2
            if peer != node and first < last and work < limit:
                cases, work = cases + 1, work + last - first
                peers[peer_count] = peer
                peer_count += likeness[peer] == 0
                likeness[peer] += rarity
                for edge in range(np.uint64(first), np.uint64(last)):
                    answer = np.uint32(neighbours[edge])
                    counted[found] = answer
                    found += counts[answer] == 0
                    counts[answer] += 1
        for answer in counted[:found]:
            _fire(values, touched, answer, QUERY_BEST, counts[answer] / (cases + UNSEEN))
            counts[answer] = 0
        if work > WORK:
            break
    whole = 1e-9
    for peer in peers[:peer_count]:
        likeness[peer] = likeness[peer] ** 4 / (node_edges[peer + 1] - node_edges[peer])
        whole += likeness[peer]
    for peer in peers[:peer_count]:
        first, last = edges_of(starts, group_kinds, edges, peer, kind)
        for answer in neighbours[first:last]:
            values[answer, VOTES] += likeness[peer] / whole
        likeness[peer] = 0


@tight_kernel
def _candidate_constants(graph: Adjacency, tally: Tally, node: int, kind: int) -> None:
    """A constant's confidence is the share of the nodes with it that are known answers."""
    starts, group_kinds, edges, node_edges, neighbours, _, twins, _ = graph
    values, touched, counts, counted, _, _ = tally
    first, last = edges_of(starts, group_kinds, edges, node, kind)
    visited = found = work = 0
    while visited < last - first and work < 2 * WORK:
        answer = neighbours[scattered(first, last - first, visited)]
        degree = node_edges[answer + 1] - node_edges[answer]
        for edge in range(node_edges[answer], node_edges[answer + 1], 1 + degree // WORK):
            group = np.uint32(twins[edge])
            counted[found] = group
            found += counts[group] == 0
            counts[group] += 1
        visited, work = visited + 1, work + degree
    scale, work = (last - first) / max(visited, 1), 0
    for group in counted[:found]:
        size, hits = edges[group + 1] - edges[group], 1 + (counts[group] - 1) * scale
        confidence = min(hits, size) / (size + UNSEEN)
        # The more has been spent, the more confident a rule must be.
        if size > counts[group] and confidence > LEAST_CONFIDENCE * (1 + 4 * (work + size) / WORK):
            work += size
            for candidate in neighbours[edges[group] : edges[group + 1]]:
                _fire(values, touched, candidate, CANDIDATE_BEST, confidence)
        counts[group] = 0


@tight_kernel
def _paths(graph: Adjacency, rules: PathRules, tally: Tally, node: int, kind: int) -> None:
    starts, group_kinds, edges, _, neighbours, _, _, inverse = graph
    keys, rule_starts, seconds, confidences = rules
    values, touched = tally.values, tally.touched
    for group in range(starts[node], starts[node + 1]):
        key, size = (
            search(keys, 0, len(keys), kind * len(inverse) + group_kinds[group]),
            edges[group + 1] - edges[group],
        )
        work = 0
        for rule in range(rule_starts[key], rule_starts[key + 1] if key >= 0 else 0):
            for step in range(size):
                at = scattered(edges[group], size, step)
                first, last = at, at + 1
                if seconds[rule] < len(inverse):
                    first, last = edges_of(starts, group_kinds, edges, neighbours[at], seconds[rule])
                if last - first > WORK // 2:  # so many ends tell nothing apart, and would use up the other rules' work
                    last = first
                work += 2 + last - first
                if work > WORK // 2:
                    break
                for answer in neighbours[first:last]:
                    _fire(values, touched, answer, PATH_BEST, confidences[rule])


@tight_kernel
def count_paths(graph: Adjacency, kind: int, nodes: Ints, hits: Floats, cases: Floats) -> None:
    """Add the paths from `nodes` to `cases` (K, K + 1), and those that end at an answer of `kind` to `hits` too."""
    starts, group_kinds, edges, _, neighbours, _, _, inverse = graph
    work = 0
    for node in nodes:
        answers = edges_of(starts, group_kinds, edges, node, kind)
        for group in range(starts[node], starts[node + 1]):
            first, size = group_kinds[group], edges[group + 1] - edges[group]
            for middle in neighbours[edges[group] : edges[group + 1] : 1 + max(size - 1, 0) // MOST_BRANCHES]:
                if work > COUNTING_WORK:
                    return
                if middle == node:
                    continue
                if first != kind:
                    cases[first, len(inverse)] += 1
                    hits[first, len(inverse)] += search(neighbours, answers[0], answers[1], middle) >= 0
                for second in range(starts[middle], starts[middle + 1]):
                    ends, step = (edges[second], edges[second + 1]), group_kinds[second]
                    cases[first, step] += ends[1] - ends[0] - (step == inverse[first])
                    short, long = (ends, answers) if ends[1] - ends[0] < answers[1] - answers[0] else (answers, ends)
                    stride = 1 + max(short[1] - short[0] - 1, 0) // MOST_BRANCHES
                    for edge in range(short[0], short[1], stride):
                        end, work = neighbours[edge], work + 1
                        if end != node and end != middle and search(neighbours, long[0], long[1], end) >= 0:
                            hits[first, step] += stride
