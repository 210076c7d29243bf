from dgl_hvgae.graph.candidates import excluded_pairs
from tests.graphs import FOLLOWS, LIKES, dataset


def excluded(data, relation, reverse=False):
    return excluded_pairs(data, relation, reverse).toarray().astype(int).tolist()


def test_known_links_are_excluded_from_either_end():
    data = dataset({"user": 2, "item": 3}, {LIKES: ([0, 1], [2, 1])})
    assert excluded(data, LIKES) == [[0, 0, 1], [0, 1, 0]]
    assert excluded(data, LIKES, reverse=True) == [[0, 0], [0, 1], [1, 0]]


def test_a_known_link_never_rules_out_its_reverse():
    assert excluded(dataset({"user": 3}, {FOLLOWS: ([0, 1], [1, 2])}), FOLLOWS) == [[1, 1, 0], [0, 1, 1], [0, 0, 1]]


def test_a_directed_relation_is_asked_from_either_end():
    data = dataset({"user": 3}, {FOLLOWS: ([0, 1, 1], [1, 0, 2])})
    assert excluded(data, FOLLOWS) == [[1, 1, 0], [1, 1, 1], [0, 0, 1]]
    assert excluded(data, FOLLOWS, reverse=True) == [[1, 1, 0], [1, 1, 0], [0, 1, 1]]
