from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api import answers
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.nodes import Nodes
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs
from tests.tables import edge_rows

FIGURES = ["score", "probability"]


def known(data, relation):
    return {(source, target) for _, source, name, _, target in edge_rows(data) if name == relation.name}


def pairs_of(frame):
    return list(zip(frame.source, frame.target, strict=True))


@pytest.mark.parametrize("relation", [LIKES, FOLLOWS])
@pytest.mark.parametrize("reverse", [False, True])
def test_top_k_is_ranked_and_holds_no_known_link(planted_model, relation, reverse):
    top = planted_model.predict(relation.name, top_k=7, reverse=reverse)
    assert list(top.columns) == ["source", "target", "rank", "score", "probability"]
    lists = top.groupby("target" if reverse else "source")
    assert len(lists) == len(planted_model.data.nodes[relation.ends(reverse)[0]])
    assert all(list(own["rank"]) == list(range(1, 8)) and own.score.is_monotonic_decreasing for _, own in lists)
    assert not set(pairs_of(top)) & known(planted_model.data, relation)  # held-out links included
    assert top.source.str.startswith("user").all() and top.target.str.startswith(relation.target_type).all()
    assert (top.source != top.target).all() and top.probability.between(0, 1).all()


def test_the_top_is_the_best_of_all_candidates(planted_model):
    everything = planted_model.predict("likes", top_k=10**9, sources="user3")
    linked = {target for source, target in known(planted_model.data, LIKES) if source == "user3"}
    assert set(everything.target) == {f"item{row}" for row in range(90)} - linked
    pd.testing.assert_frame_equal(planted_model.predict("likes", 5, sources=["user3", "user3"]), everything[:5])


@pytest.mark.parametrize("relation", ["likes", "follows"])
def test_a_pairs_figures_do_not_depend_on_how_it_is_asked_for(planted_model, relation):
    for top in (planted_model.predict(relation, 9), planted_model.predict(relation, 3, reverse=True)):
        asked = top.sample(frac=1, random_state=0).reset_index(drop=True)
        for rows in (asked, asked[::-1], asked[:1]):
            scored = planted_model.predict_pairs(relation, rows)
            assert pairs_of(scored) == pairs_of(rows)
            np.testing.assert_allclose(scored[FIGURES], rows[FIGURES], atol=1e-5)


def test_pairs_are_ranked_within_their_source_and_repeats_stay(planted_model):
    top = planted_model.predict("likes", 3, sources=["user0", "user1"])
    asked = [pairs_of(top)[at] for at in (2, 4, 0, 2)]
    assert list(planted_model.predict_pairs("likes", asked)["rank"]) == [2, 1, 1, 2]


def test_a_known_pair_is_marked_and_scored_as_explain_and_doubtful_score_it(planted_model):
    hidden = planted_model.doubtful("likes", 10**6)[::100]
    new = planted_model.predict("likes", 1)[:5]
    asked = pd.concat([hidden, new]).sample(frac=1, random_state=0)
    scored = planted_model.predict_pairs("likes", asked)
    assert list(scored.known) == [pair in set(pairs_of(hidden)) for pair in pairs_of(asked)]
    assert scored[FIGURES].to_numpy() == pytest.approx(asked[FIGURES].to_numpy(), rel=1e-4, abs=1e-6)
    first = hidden.iloc[0]
    assert planted_model.explain("likes", first.source, first.target).probability == pytest.approx(first.probability)


def test_blocks_are_bounded_and_change_nothing(planted_model, monkeypatch):
    whole = planted_model.predict("likes", 25)
    monkeypatch.setattr(answers, "BLOCK_ROWS", 100)
    assert max(len(block) for block in planted_model.predict_blocks("likes", 25)) == 100
    pd.testing.assert_frame_equal(planted_model.predict("likes", 25), whole, atol=1e-5)


def test_unknown_values_are_named(planted_model):
    for ask, message in [
        ({"relation": "like"}, "'like'. Did you mean 'likes'"),
        ({}, "one of: likes, follows, tagged"),
        ({"relation": "likes", "sources": ["user1", "nobody"]}, "no user with the id 'nobody'"),
        ({"relation": "likes", "sources": "USER1"}, "Did you mean 'user1'"),
        ({"relation": "likes", "sources": "item1"}, "id of the type item"),
        ({"relation": "likes", "sources": "user1", "reverse": True}, "Either"),
        ({"relation": "likes", "top_k": 0}, "1 or more"),
        ({"relation": "likes", "missing_share": 1}, "missing share"),
        ({"relation": "likes", "interval": True}, "Did you mean 'intervals'"),
        ({"relation": "likes", "coverage": 0.9, "top_k": 3}, "no top-k"),
    ]:
        with pytest.raises(InputError, match=message):
            planted_model.predict(**ask)


def test_a_model_predicts_only_its_targets_and_names_come_along():
    data = planted()
    items = replace(data.nodes["item"], names=pa.array([f"Film {row}" for row in range(90)]))
    model = hv.fit(replace(data, nodes={**data.nodes, "item": items}), "gae", targets="likes", epochs=1)
    top = model.predict(top_k=2)
    assert list(top.columns[5:]) == ["target_name"]
    assert list(top.target_name) == [target.replace("item", "Film ") for target in top.target]
    with pytest.raises(InputError, match="its id is 'item4'"):
        model.predict(targets="Film 4")
    with pytest.raises(InputError, match="not trained to predict 'follows'"):
        model.predict("follows")
    with pytest.warns(hv.HvgaeWarning, match="no posterior"):
        assert list(model.predict(intervals=True).columns[4:]) == ["probability", "uncertainty", "target_name"]


def test_options_of_the_probability(planted_model):
    usual = planted_model.predict("likes", 5, intervals=True)
    assert (usual.probability_low <= usual.probability).all() and (usual.probability <= usual.probability_high).all()
    assert (usual.probability_low < usual.probability_high).any()
    tens = planted_model.predict("likes", 10).groupby("source").probability.mean()
    np.testing.assert_allclose(usual.uncertainty, 1 - tens[usual.source], atol=1e-5)
    fewer = planted_model.predict("likes", 5, missing_share=0.01)
    small = usual.probability < 0.2
    assert small.any()
    np.testing.assert_allclose(fewer.probability[small], usual.probability[small] / 11, rtol=0.01)


def test_coverage_sets_the_length_of_each_list(planted_model):
    size = planted_model.calibration.set_size(LIKES, 0.5)
    pd.testing.assert_frame_equal(planted_model.predict("likes", coverage=0.5), planted_model.predict("likes", size))


def test_a_source_with_no_candidate_gets_no_row():
    source, target = random_pairs(20, 5, 50)
    edges = {LIKES: ([*source, *[0] * 5], [*target, *range(5)])}
    model = hv.fit(dataset({"user": 20, "item": 5}, edges), "gae", epochs=1)
    assert model.predict(sources="user0").empty and model.predict(sources=[]).empty


def test_numbers_stand_for_their_text(planted_model):
    data = planted()
    users = Nodes(pa.array([str(row) for row in range(120)]))
    model = hv.fit(replace(data, nodes={**data.nodes, "user": users}), "gae", targets="likes", epochs=1)
    assert list(model.predict(top_k=1, sources=np.array([7, 3])).source) == ["7", "3"]


def test_embed_has_a_row_for_each_node(planted_model):
    table = planted_model.embed()
    assert table.groupby("type", sort=False).size().to_dict() == {"user": 120, "item": 90, "tag": 12}
    mean, deviation = planted_model.model.embed(planted_model.data)["item"]
    items = planted_model.embed("item")
    assert list(items.id[:2]) == ["item0", "item1"]
    np.testing.assert_array_equal(items.filter(like="mu_"), mean)
    np.testing.assert_array_equal(items.filter(like="sigma_"), deviation)


def test_a_sampled_graph_has_the_same_nodes_and_about_as_many_links(planted_model):
    original, drawn = planted_model.data.graph, planted_model.sample(seed=1)
    assert drawn.canonical_etypes == original.canonical_etypes and drawn.num_nodes() == original.num_nodes()
    assert drawn.num_edges("likes") == pytest.approx(original.num_edges("likes"), rel=0.1)


def test_bayesian_attention_gives_an_interval_and_leaves_the_scores_alone():
    model = hv.fit("example", "hetsann-bam", targets="uses", epochs=2)
    first, again = (model.predict(sources="Simple apple tart", intervals=True) for _ in range(2))
    assert (first.probability_low < first.probability).all() and (first.probability < first.probability_high).all()
    assert first.equals(again)
    assert model.with_data(model.data).predict(sources="Simple apple tart").score.equals(first.score)
