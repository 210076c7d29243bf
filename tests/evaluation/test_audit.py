import os
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

from dgl_hvgae.datasets import load_builtin
from dgl_hvgae.evaluation import evaluate
from dgl_hvgae.evaluation.audit import find_leaks
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.scoring.queries import HeldOut
from tests.graphs import FOLLOWS, LIKES, TAGGED, dataset, planted, random_pairs
from tests.scorers import TableScorer

SIZES = {"user": 300, "item": 200, "tag": 100}
PAIRS = random_pairs(300, 200, 1500)
needs_data = pytest.mark.skipif(not os.environ.get("HVGAE_DATA_MIRROR"), reason="the built-in data is not at hand")


def checks(data, targets=()):
    return {leak["check"] for leak in find_leaks(HeldOut(split_dataset(data, targets=targets), Part.TEST))}


def with_node_fields(data, node_type, **fields):
    return replace(data, nodes={**data.nodes, node_type: replace(data.nodes[node_type], **fields)})


@pytest.mark.parametrize("seed", range(3))
def test_honest_attributes_and_relations_raise_nothing(seed):
    data = planted(300, 180, groups=30, seed=seed)
    assert not checks(with_node_fields(data, "user", features=np.eye(30, dtype=np.float32)[np.arange(300) % 30]))


def test_a_removed_mirror_is_listed_but_is_no_warning():
    data = dataset(SIZES, {LIKES: PAIRS, ("item", "liked_by", "user"): PAIRS[::-1]})
    result = evaluate(split_dataset(data, targets=[LIKES]), TableScorer(np.zeros((300, 200))), baselines=False)
    assert [leak["removed"] for leak in result.audit] == [True]
    assert result.warnings == []
    assert "Leak removed: 'liked_by' mirrors 'likes'" in str(result)


def test_a_relation_that_holds_every_test_link_is_named_beside_the_figures():
    data = dataset(SIZES, {LIKES: [end[:400] for end in PAIRS], Relation("user", "views", "item"): PAIRS})
    result = evaluate(split_dataset(data, targets=[LIKES]), TableScorer(np.zeros((300, 200))), baselines=False)
    assert result.warnings[0].startswith("'views' holds 100% of the test links of 'likes'")
    assert result.warnings[0][:40] in str(result)


def test_a_relation_made_from_a_path_is_found():
    likes = dataset(SIZES, {LIKES: random_pairs(300, 200, 500)}).adjacency(LIKES)
    data = dataset(SIZES, {LIKES: likes.nonzero(), FOLLOWS: (likes @ likes.T).nonzero()})
    assert checks(data, [FOLLOWS]) == {"revealing path"}


@pytest.mark.parametrize("join", ["sum", "union"])
def test_attributes_built_from_all_neighbours_are_found(join):
    words = sp.random(200, 500, 0.02, "csr", np.float32, random_state=0).ceil()
    data = dataset(SIZES, {LIKES: PAIRS}, {"item": words})
    summed = data.adjacency(LIKES) @ words
    built = summed if join == "sum" else summed.sign()
    assert "averaged attributes" in checks(with_node_fields(data, "user", features=built))
    assert not checks(with_node_fields(data, "user", derived_from=LIKES))


def test_a_column_that_names_the_neighbour_is_found():
    tag = np.random.default_rng(0).integers(20, size=200)
    features = {"item": np.eye(20, dtype=np.float32)[tag]}
    assert checks(dataset(SIZES, {TAGGED: (np.arange(200), tag)}, features)) == {"naming attributes"}
    assert checks(dataset(SIZES, {("tag", "marks", "item"): (tag, np.arange(200))}, features)) == {"naming attributes"}


def test_a_column_that_counts_links_is_found():
    data, noise = dataset(SIZES, {LIKES: PAIRS}), np.random.default_rng(0).normal(size=200)
    columns = np.column_stack(
        [noise, np.full(200, 0.1), data.degree("item") + 3 * noise, np.log1p(data.degree("item"))]
    )
    assert checks(with_node_fields(data, "item", features=columns.astype(np.float32))) == {"counting attribute"}
    assert not checks(with_node_fields(data, "item", features=columns[:, :3].astype(np.float32)))


@pytest.mark.parametrize("field", ["names", "features"])
def test_nodes_listed_twice_are_found(field):
    original = np.r_[0:180, 0:20]
    links = dataset(SIZES, {LIKES: PAIRS}).adjacency(LIKES)
    values = {
        "names": pa.array([f"film {row}" for row in original]),
        "features": np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32)[original],
    }
    twins, namesakes = (dataset(SIZES, {LIKES: own.nonzero()}) for own in (links[:, original], links))
    assert checks(with_node_fields(twins, "item", **{field: values[field]})) == {"duplicate nodes"}
    assert not checks(with_node_fields(namesakes, "item", **{field: values[field]}))


@needs_data
def test_imdb_is_flagged_for_peoples_features_only_when_they_come_from_all_movies():
    data = load_builtin("imdb")
    assert checks(data) == {"duplicate nodes"}
    for people in ("actor", "director"):
        data = with_node_fields(data, people, features=data.features(people), derived_from=None)
    assert "averaged attributes" in checks(data)


@needs_data
def test_cora_raises_nothing():
    assert not checks(load_builtin("cora"))
