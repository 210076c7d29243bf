from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.known_pairs import FOLDS, KnownPairs, draw_folds
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.schema import Relation
from perf.doubtful import detection, plant
from tests.graphs import FOLLOWS, LIKES, dataset, planted

LIKED_BY = Relation("item", "liked_by", "user")


def test_planted_links_come_first_even_with_a_mirror_that_repeats_them():
    data = planted(attributes=False)
    links = data.links[LIKES]
    data, wrong = plant(data.keeping({LIKES: links.source % 6 == links.target % 6}), LIKES, by_degree=False, seed=0)
    links = data.links[LIKES]
    data = replace(data, links={**data.links, LIKED_BY: merge_links(links.target, links.source, within_type=False)})
    model = hv.fit(data, targets="likes")
    listed = model.doubtful(k=10**6)
    assert list(listed["rank"]) == list(range(1, len(links) + 1)) and listed.score.is_monotonic_increasing
    assert detection(data, LIKES, wrong, listed)["auc"] > 0.9

    blind = KnownPairs(model, LIKES).hiding(0).data
    assert (blind.adjacency(LIKES) != blind.adjacency(LIKED_BY).T).nnz == 0
    assert len(blind.links[LIKES]) == pytest.approx(len(links) * (1 - 1 / FOLDS), abs=5)


def test_a_short_or_narrowed_list_is_part_of_the_whole(planted_model):
    whole = planted_model.doubtful("likes", 10**6).drop(columns="rank")
    for options, part in (
        ({}, whole),
        ({"sources": "user3"}, whole[whole.source == "user3"]),
        ({"targets": "item3"}, whole[whole.target == "item3"]),
    ):
        found = planted_model.doubtful("likes", 4, **options).drop(columns="rank")
        pd.testing.assert_frame_equal(found, part[:4].reset_index(drop=True), rtol=1e-4)


@pytest.mark.parametrize("relation", [LIKES, FOLLOWS])
def test_no_fold_takes_all_links_of_a_node(relation):
    ring = np.arange(500)
    data = dataset({"user": 500, "item": 500}, {LIKES: (np.tile(ring, 2), np.append(ring, np.roll(ring, 1)))})
    data = data if relation == LIKES else dataset({"user": 500}, {FOLLOWS: (ring, np.roll(ring, 1))})
    folds = draw_folds(data, relation, data.links[relation])
    for fold in range(FOLDS):
        assert all(data.keeping({relation: folds != fold}).degree(end).min() == 1 for end in relation.ends())


def test_a_nodes_only_link_is_counted_and_not_listed():
    links = planted(30, 24).links[LIKES]
    data = dataset({"user": 31, "item": 25}, {LIKES: (np.append(links.source, 0), np.append(links.target, 24))})
    model = hv.fit(data, "gae", epochs=1)
    with pytest.warns(hv.HvgaeWarning, match="not judged.*: 1\\."):
        listed = model.doubtful(k=10**6)
    assert len(listed) == len(links) and "item24" not in set(listed.target)
    assert model.doubtful(sources="user30", why=True).empty


def test_a_model_that_cannot_forget_a_link_is_refused():
    with pytest.raises(hv.HvgaeError, match="Train the default model"):
        hv.fit(planted(30, 24), "spectral", targets="likes").doubtful()


def test_the_command(hvgae, planted_model, planted_run):
    hvgae("predict --relation likes --doubtful 3 --why -o doubtful.csv", planted_run)
    expected = planted_model.doubtful("likes", 3, why=True)
    pd.testing.assert_frame_equal(pd.read_csv("doubtful.csv"), expected, check_dtype=False)
    assert "Leave out --top-k" in hvgae("predict --doubtful 3 --top-k 2", planted_run, fails=True).output
