import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.task import Task
from dgl_hvgae.training.pairs import TrainingPairs
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs


def negatives(data, relation):
    pairs = TrainingPairs(Task.of(data).data, [relation], typed=True)
    return set(zip(*pairs.negatives(np.arange(len(pairs)).repeat(300), np.random.default_rng(0)), strict=True))


@pytest.mark.parametrize(("users", "items"), [(50, 5), (5, 50)])
def test_negatives_are_all_pairs_of_the_right_types_but_the_training_links(users, items):
    data = hv.split_dataset(dataset({"user": users, "item": items}, {LIKES: random_pairs(users, items, 80)}))
    links = data.training.links[LIKES]
    every = {(user, users + item) for user in range(users) for item in range(items)}
    # Held-out links are among them: to avoid those would reveal them.
    assert len(data.held_out(LIKES, Part.TEST)) > 0
    assert negatives(data, LIKES) == every - set(zip(links.source, users + links.target, strict=True))


def test_within_a_type_a_negative_is_no_loop_and_no_link_either_way():
    data = hv.split_dataset(dataset({"user": 20}, {FOLLOWS: random_pairs(20, 20, 120)}))
    linked = data.training.adjacency(FOLLOWS).toarray() + np.eye(20)
    assert negatives(data, FOLLOWS) == set(zip(*np.nonzero(linked + linked.T == 0), strict=True))


def test_a_complete_relation_has_no_negatives():
    pairs = TrainingPairs(dataset({"user": 3, "item": 4}, {LIKES: random_pairs(3, 4, 12)}), [LIKES], typed=True)
    rng = np.random.default_rng(0)
    assert [len(ends) for ends in pairs.recombined(pairs.negatives(np.arange(12), rng), 4, rng)] == [0, 0]


def test_recombined_negatives_keep_their_nodes_and_types_and_are_no_links():
    data, rng = planted(), np.random.default_rng(0)
    pairs = TrainingPairs(data, data.links, typed=True)
    drawn = pairs.negatives(rng.integers(len(pairs), size=50), rng)
    source, target = pairs.recombined(drawn, 8, rng)
    assert 300 < len(source) <= 400 and (set(source), set(target)) == (set(drawn[0]), set(drawn[1]))
    found = set(zip(np.minimum(source, target), np.maximum(source, target), strict=True))
    assert found.isdisjoint(zip(pairs.source, pairs.target, strict=True)) and (source != target).all()
    assert all(any(low in rows and high in columns for rows, columns, _ in pairs.regions) for low, high in found)
