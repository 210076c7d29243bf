import numpy as np
import pytest

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.evaluation.negatives import Negatives
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.negatives import typed_negatives
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.registry import model_entry
from dgl_hvgae.scoring.queries import HeldOut
from dgl_hvgae.training.session import Session
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs


def unordered(source, target):
    return {frozenset(pair) for pair in zip(source.tolist(), target.tolist(), strict=True)}


def both_sides(data, relation):
    return [typed_negatives(data, relation, part) for part in (Part.VALIDATION, Part.TEST)]


def corrupted(data, relation, kind):
    links = data.held_out(relation, Part.TEST)
    return getattr(Negatives(HeldOut(data, Part.TEST)), kind)(relation, links.source, links.target)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("directed", [False, True])
def test_in_a_dense_graph_no_negative_is_a_link(seed, directed):
    def as_set(source, target):
        return set(zip(source.tolist(), target.tolist(), strict=True)) if directed else unordered(source, target)

    data = split_dataset(dataset({"user": 30}, {FOLLOWS: random_pairs(30, 30, 170, seed)}, directed=directed))
    real = as_set(*data.links[FOLLOWS].ends())
    validation, test = (as_set(*pairs) for pairs in both_sides(data, FOLLOWS))
    assert len(test) == len(data.held_out(FOLLOWS, Part.TEST))
    assert not validation & test
    anywhere = Negatives(HeldOut(data, Part.TEST)).any(FOLLOWS, 100)["user", "user"]
    others = [as_set(*pairs) for pairs in (anywhere, *(corrupted(data, FOLLOWS, k) for k in ("degree", "hard")))]
    for negatives in (validation, test, *others):
        assert negatives and not negatives & real
        assert all(len(set(pair)) == 2 for pair in negatives)


@pytest.mark.parametrize(("users", "items"), [(50, 5), (5, 50)])
def test_each_end_of_a_negative_has_the_relations_type(users, items):
    data = split_dataset(dataset({"user": users, "item": items}, {LIKES: random_pairs(users, items, 100)}))
    drawn = [*both_sides(data, LIKES), *(corrupted(data, LIKES, kind) for kind in ("degree", "hard"))]
    source, target = (np.concatenate(ends) for ends in zip(*drawn, strict=True))
    assert len(source) == 35
    assert min(source.min(), target.min()) >= 0
    assert not data.adjacency(LIKES).toarray()[source, target].any()


def test_a_complete_relation_has_no_negatives():
    data = split_dataset(dataset({"user": 6, "item": 5}, {LIKES: random_pairs(6, 5, 30)}))
    assert [len(source) for source, _ in both_sides(data, LIKES)] == [0, 0]
    assert len(corrupted(data, LIKES, "hard")[0]) == 0


def test_degree_matched_negatives_match_and_hard_ones_are_near():
    data = split_dataset(planted(600, 300))
    links, degree = data.held_out(LIKES, Part.TEST), data.training.adjacency(LIKES).getnnz(axis=0)
    source, target = corrupted(data, LIKES, "degree")
    assert np.array_equal(source, links.source)
    assert np.mean(degree[target] == degree[links.target]) > 0.97
    assert np.mean(source % 6 == target % 6) < 0.25
    source, target = corrupted(data, LIKES, "hard")
    assert np.mean(source % 6 == target % 6) > 0.6


def test_training_is_the_same_whatever_the_test_links():
    source, target = random_pairs(30, 30, 400)

    def losses(test):
        rows = np.r_[0:200, test]
        parts = np.repeat([Part.TRAIN, Part.VALIDATION, Part.TEST], [180, 20, 100])
        data = dataset({"user": 30, "item": 30}, {LIKES: (source[rows], target[rows])}, given_part=parts)
        session, config = Session(), TrainConfig("h-gvae", epochs=3, loss="sampled", preset="paper")
        model_entry(config.model).load_fit()(Task.of(split_dataset(data)), config, session)
        return [row["loss"] for row in session.history]

    assert losses(np.r_[200:300]) == losses(np.r_[300:400])
