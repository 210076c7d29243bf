import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.api.similar import similar_tables
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.nodes import numbered_ids
from dgl_hvgae.models.similarity import index
from dgl_hvgae.models.similarity.profiles import node_profiles
from tests.graphs import FOLLOWS, LIKES, TAGGED, dataset, planted, random_pairs


def similar(data, ids, node_type=None, top_k=10):
    return pa.concat_tables(similar_tables(data, ids, node_type, top_k)).to_pandas()


def all_scores(profiles):
    scores = (profiles.entries @ profiles.entries.T).toarray() + profiles.vectors @ profiles.vectors.T
    scores -= (profiles.chance @ profiles.chance.T).toarray()
    np.fill_diagonal(scores, 0)
    return scores


@pytest.mark.parametrize("node_type", ["user", "item", "tag"])
def test_the_nearest_node_is_of_the_same_planted_group(planted_model, node_type):
    ids = planted_model.data.nodes[node_type].ids.to_pylist()
    found = planted_model.similar(ids, top_k=1)
    assert list(found.columns) == ["id", "similar", "rank", "score"] and list(found.id) == ids
    groups = [found[end].str.removeprefix(node_type).astype(int) % 6 for end in ("id", "similar")]
    assert (groups[0] == groups[1]).mean() > 0.95 and (found.id != found.similar).all()


@pytest.mark.parametrize("seed", range(3))
def test_lists_are_the_best_products_of_all_profiles(seed):
    profiles = node_profiles(planted(items=240, seed=seed), "item")
    scores, nodes = all_scores(profiles), index.SimilarityIndex(profiles)
    assert scores.max() < 1
    for node in range(0, 240, 7):
        found, values = nodes.nearest(node, 8)
        np.testing.assert_allclose(values, scores[node, found], atol=1e-6)
        np.testing.assert_allclose(values, -np.sort(-scores[node])[:8], atol=1e-6)


def test_a_node_with_nothing_in_common_gets_a_short_list():
    data = dataset({"user": 3, "item": 5}, {LIKES: ([0, 0, 1], [0, 1, 2])})
    found = similar(data, ["item0", "item2", "item4"])
    assert found[["id", "similar", "rank"]].values.tolist() == [["item0", "item1", 1]]
    assert similar(data, []).empty


def test_every_relation_counts_and_so_does_a_direct_link():
    edges = {LIKES: ([0, 0], [0, 1]), TAGGED: ([0, 2], [0, 0]), FOLLOWS: ([1], [2])}
    data = dataset({"user": 4, "item": 5, "tag": 1}, edges)
    assert set(similar(data, "item0").similar) == {"item1", "item2"}
    assert list(similar(data, ["user1", "user2", "user3"]).similar) == ["user2", "user1"]


def test_an_overlap_by_chance_does_not_count():
    """Item 0 has half of the users. A best seller has most of everyone, and a sequel has only users of item 0."""
    users = np.arange(200)
    fans = users[:100], users[users % 5 > 0], users[:30]
    likes = np.concatenate(fans), np.repeat(np.arange(3), list(map(len, fans)))
    others = random_pairs(200, 60, 1_200)
    data = dataset(
        {"user": 200, "item": 63}, {LIKES: (np.append(likes[0], others[0]), np.append(likes[1], others[1] + 3))}
    )
    found = similar(data, "item0", top_k=62).set_index("similar").score
    assert found.index[0] == "item2" and found["item1"] < found["item2"] / 2


def test_heavy_links_count_for_more():
    pairs = [0, 1, 0, 1], [0, 0, 1, 2]
    for weights, first in (([9, 1, 3, 3], "item1"), ([1, 9, 3, 3], "item2")):
        data = dataset({"user": 2, "item": 4}, {LIKES: pairs}, weight=np.array(weights, np.float32))
        assert similar(data, "item0").similar[0] == first


@pytest.mark.parametrize(
    "features",
    [
        sp.csr_matrix(np.repeat(np.eye(20, dtype=np.float32), 2, axis=0)),
        np.repeat(np.random.default_rng(0).normal(size=(20, 8)).astype(np.float32), 2, axis=0),
        np.repeat(np.random.default_rng(0).normal(size=(20, 2)).astype(np.float32), 2, axis=0),
    ],
    ids=["words", "embedding", "numbers"],
)
def test_attributes_alone_find_a_twin(features):
    data = dataset({"user": 1, "item": 40}, {LIKES: ([], [])}, {"item": features})
    found = similar(data, data.nodes["item"].ids, top_k=1)
    assert list(found.similar) == [f"item{row ^ 1}" for row in range(40)]


def test_work_through_hubs_is_bounded_and_still_finds_the_twin(monkeypatch):
    for name, value in {"MOST_ENTRIES": 200, "MOST_VISITS": 1_000, "LONGEST_COLUMN": 20, "SHORTLIST": 10}.items():
        monkeypatch.setattr(index, name, value)
    visits, column_sums = [], index.column_sums
    monkeypatch.setattr(index, "column_sums", lambda *args: visits.append(args[2].sum()) or column_sums(*args))
    users, items = random_pairs(3_000, 1_000, 30_000)
    fans = np.arange(0, 3_000, 2)
    likes = np.concatenate([users, fans, fans]), np.concatenate([items, fans * 0, fans * 0 + 1])
    data = dataset({"user": 3_000, "item": 1_000, "tag": 1}, {LIKES: likes, TAGGED: (np.arange(900), [0] * 900)})
    found = similar(data, "item0", top_k=3)
    assert found.similar[0] == "item1" and 0 < visits[0] < 1_100
    assert found.score[0] == pytest.approx(all_scores(node_profiles(data, "item"))[0, 1], rel=0.05)


def test_buckets_find_near_embeddings_among_many():
    rng = np.random.default_rng(0)
    vectors = np.repeat(rng.normal(size=(4_000, 32)), 2, axis=0) + 0.2 * rng.normal(size=(8_000, 32))
    data = dataset({"user": 1, "item": 8_000}, {LIKES: ([], [])}, {"item": vectors.astype(np.float32)})
    found = similar(data, [f"item{row}" for row in range(100)], top_k=1)
    assert np.mean(found.similar == [f"item{row ^ 1}" for row in range(100)]) > 0.95


def test_bad_questions_name_their_cause():
    data = planted()
    numbered = replace(data, nodes={name: replace(n, ids=numbered_ids(len(n))) for name, n in data.nodes.items()})
    assert len(similar(numbered, 3, "tag", 2)) == len(similar(numbered, [3, 100], top_k=1)) == 2
    for graph, question, message in [
        (numbered, (3,), "several types: user, item, tag"),
        (data, (["item1", "user1"],), "one type at a time"),
        (data, ("nobody",), "no node with the id 'nobody'"),
        (data, ("user1", "item"), "no item with the id 'user1'"),
        (data, ("user1", "usr"), "node type"),
        (data, ("user1", None, 0), "1 or more"),
    ]:
        with pytest.raises(InputError, match=message):
            similar(graph, *question)


def test_names_follow_the_ids():
    data = planted()
    items = replace(data.nodes["item"], names=pa.array([f"Item {row}" for row in range(90)]))
    found = similar(replace(data, nodes={**data.nodes, "item": items}), "item7")
    assert set(found.name) == {"Item 7"} and list(found.similar_name) == list(
        found.similar.str.replace("item", "Item ")
    )


def test_part_of_a_name_gets_the_ids_of_the_nearest_names():
    data = planted()
    names = pa.array([*(f"In the Heat of Night {row}" for row in range(89)), "Heat (1995)"])
    with pytest.raises(InputError, match=r"display names, 'item89' is 'Heat \(1995\)'"):
        similar(replace(data, nodes={**data.nodes, "item": replace(data.nodes["item"], names=names)}), "Heat")


def test_the_command_gives_the_same_rows(hvgae, planted_run):
    expected = hv.load_model(planted_run).similar(["item3", "item1"], top_k=4)
    printed = hvgae("similar", planted_run, "item3", "item1", "--top-k", 4).stdout
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, check_dtype=False, atol=1e-4)
    hvgae("similar", planted_run, "item3", "item1", "--type", "item", "--top-k", 4, "-o", "similar.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("similar.parquet"), expected, check_dtype=False)
