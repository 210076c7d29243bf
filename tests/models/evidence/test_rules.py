"""Rules and subgraphs beside plain counts on small random graphs."""

from collections import defaultdict

import numpy as np
import pytest

from dgl_hvgae.graph.multigraph import Multigraph
from dgl_hvgae.kernels import rules as kernels
from dgl_hvgae.kernels.adjacency import keep_best
from dgl_hvgae.models.evidence.propagation.subgraphs import Neighbourhoods, Shape, Subgraphs
from dgl_hvgae.models.evidence.rules import count_path_rules, joined_rules, match_rules
from tests.graphs import dataset, random_pairs


def random_graph(seed):
    edges = {("a", f"r{at}", "a"): random_pairs(14, 14, 22, seed + at) for at in range(3)}
    edges["b", "s", "a"] = random_pairs(5, 14, 15, seed)
    source, target = random_pairs(14, 14, 8, seed + 9)
    edges["a", "both ways", "a"] = np.append(source, target), np.append(target, source)
    return Multigraph(dataset({"a": 14, "b": 5}, edges))


def neighbours_of(graph):
    found = defaultdict(set)
    for node, kind, other in zip(graph.nodes(), graph.kinds, graph.neighbours, strict=True):
        found[node, kind].add(other)
    return found


@pytest.mark.parametrize("seed", range(3))
def test_every_edge_has_its_twin_also_after_masking(seed):
    whole = random_graph(seed)
    for graph in (whole.adjacency, whole.adjacency.keeping(whole.links % 3 > 0)):
        for node, kind, other, twin in zip(graph.nodes(), graph.kinds, graph.neighbours, graph.twins, strict=True):
            assert graph.group_starts[other] <= twin < graph.group_starts[other + 1]
            assert graph.group_kinds[twin] == graph.inverse[kind]
            assert node in graph.neighbours[graph.group_edges[twin] : graph.group_edges[twin + 1]]
            assert whole.answer_spans[kind, 0] <= other < whole.answer_spans[kind, 1]


@pytest.mark.parametrize("seed", range(3))
def test_confidences_are_those_of_a_plain_count(seed):
    graph = random_graph(seed).adjacency
    linked, kinds, rules = neighbours_of(graph), range(len(graph.inverse)), count_path_rules(graph, 0)
    nodes, asked = np.arange(14), 2
    matches = match_rules(graph, rules, nodes, np.full(14, asked))
    for node, listed, measures in zip(nodes, *matches, strict=True):
        known, expected = linked[node, asked], defaultdict(lambda: np.zeros(3))
        for kind in kinds:
            for constant in linked[node, kind]:
                peers = [each for each in linked[constant, graph.inverse[kind]] - {node} if linked[each, asked]]
                for answer in nodes:
                    hits = sum(answer in linked[peer, asked] for peer in peers)
                    expected[answer][0] = max(expected[answer][0], hits / (len(peers) + kernels.UNSEEN))
        for holders in list(linked.values()):
            for answer in holders:
                expected[answer][1] = max(expected[answer][1], len(holders & known) / (len(holders) + kernels.UNSEEN))
        for key, first, last in zip(rules.keys, rules.starts, rules.starts[1:], strict=False):
            for second, confidence in zip(rules.seconds[first:last], rules.confidences[first:last], strict=True):
                for middle in linked[node, key % len(kinds)] if key // len(kinds) == asked else ():
                    for answer in linked[middle, second] if second in kinds else [middle]:
                        expected[answer][2] = max(expected[answer][2], confidence)
        wanted = {answer: best for answer, best in expected.items() if best.any() and answer not in {node, *known}}
        columns = [kernels.QUERY_BEST, kernels.CANDIDATE_BEST, kernels.PATH_BEST]
        found = {answer: best[columns] ** 2 for answer, best in zip(listed, measures, strict=True) if answer >= 0}
        assert found.keys() == wanted.keys()
        np.testing.assert_allclose([found[answer] for answer in wanted], list(wanted.values()), atol=1e-5)


def test_a_planted_path_is_found_with_its_confidence():
    middle = np.arange(20)
    edges = {("n", "first", "n"): (middle + 20, middle), ("n", "second", "n"): (middle, middle + 40)}
    graph = Multigraph(
        dataset({"n": 60}, {**edges, ("n", "both", "n"): (middle[:15] + 20, middle[:15] + 40)})
    ).adjacency
    matches = match_rules(graph, count_path_rules(graph, 0), np.array([39]), np.array([4]))
    assert matches.nodes[0, 0] == 59 and matches.nodes[0, 1] == -1
    assert matches.measures[0, 0, kernels.PATH_BEST] ** 2 == pytest.approx(14 / (15 + kernels.UNSEEN))


@pytest.mark.parametrize("seed", range(3))
def test_a_subgraph_has_the_edges_among_its_members_and_no_others(seed):
    whole = random_graph(seed)
    graph, nodes, kinds = whole.adjacency, np.arange(14), np.full(14, 0)
    matches = match_rules(graph, count_path_rules(graph, 0), nodes, kinds)
    subgraphs = Subgraphs.of(
        graph, whole.answer_spans, Neighbourhoods.around(graph, Shape(7, 2, 3), nodes, kinds, matches)
    )
    edges, members, linked = subgraphs.edges, subgraphs.members, neighbours_of(graph)
    receivers = np.repeat(np.arange(members.size), np.diff(edges.indptr))
    for node, chosen in enumerate(members):
        assert chosen[0] == node and len(set(chosen)) == 7 and set(matches.strongest(2)[node]) <= {*chosen, -1}
        mine = receivers // 7 == node
        found = set(zip(chosen[edges.senders[mine]], edges.relations[mine], chosen[receivers[mine] % 7], strict=True))
        assert found == {(u, kind, v) for (u, kind), ends in linked.items() for v in ends if {u, v} <= set(chosen)}
        assert subgraphs.is_excluded[node, 1:].tolist() == [
            each >= 14 or each in linked[node, 0] for each in chosen[1:]
        ]


def test_a_hub_whose_edges_are_sampled_keeps_the_edge_from_the_asking_node():
    whole = Multigraph(dataset({"n": 25_001}, {("n", "r", "n"): (np.arange(1, 25_001), np.zeros(25_000))}))
    graph, nodes, kinds = whole.adjacency, np.arange(1, 5), np.full(4, 0)
    near = Neighbourhoods.around(
        graph, Shape(2, 0, 1), nodes, kinds, match_rules(graph, joined_rules([]), nodes, kinds)
    )
    assert Subgraphs.of(graph, whole.answer_spans, near).edges.senders.tolist() == [1, 0] * 4


def test_the_best_are_kept_in_order_whatever_the_ties():
    rng = np.random.default_rng(0)
    for _ in range(200):
        scores, most = rng.integers(5, size=rng.integers(1, 30)).astype(np.float32), int(rng.integers(30))
        expected = np.sort(np.argsort(-scores, kind="stable")[:most])
        np.testing.assert_array_equal(keep_best(np.arange(len(scores), dtype=np.int32), scores, most), expected)
