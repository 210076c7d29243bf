from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.trained import model_in
from dgl_hvgae.config import SplitConfig
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.schema import Relation
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs

QUICK = {"lists": 600, "max_epochs": 3}


def fit(data, targets="likes", split=None, **options):
    return hv.fit(data, targets=targets, split=split, options=QUICK | options)


def figures(model):
    return model.evaluate(baselines=False, audit=False, negatives="typed").overall


@pytest.fixture(scope="module")
def trained():
    return fit(planted(items=240), targets=["likes", "follows"])


def test_it_is_the_default_and_beats_every_baseline_where_other_relations_tell_the_groups():
    data = planted(users=600, attributes=False)
    trained = fit(data.keeping({LIKES: np.random.default_rng(0).random(len(data.links[LIKES])) < 0.2}))
    result = trained.evaluate(audit=False)
    assert result.relations["likes"]["verdict"]["clear"]
    assert trained.config.model == "evidence"
    assert all(result.overall["ndcg@20"] > own["overall"]["ndcg@20"] for own in result.baselines.values())


@pytest.mark.filterwarnings("ignore:The probabilities")
def test_intervals_share_the_stored_graph_and_keep_their_draws_if_memory_allows(trained):
    def intervals(model):
        return model.predict(LIKES, 3, sources="user3", intervals=True)

    opened, short_of_memory = (model_in(trained.files()) for _ in range(2))
    with patch("torch.linalg.cholesky", side_effect=AssertionError):
        found = intervals(opened)
    assert (found.probability_low < found.probability_high).all()
    with patch("dgl_hvgae.training.memory.Memory.is_ample_for", return_value=False):
        assert intervals(short_of_memory).equals(found)
    with patch("dgl_hvgae.models.autoencoder.model.infer", side_effect=AssertionError):
        assert intervals(opened).equals(found)
        with pytest.raises(AssertionError):
            intervals(short_of_memory)


@pytest.mark.parametrize("reverse", [False, True])
def test_rows_and_top_k_agree_past_the_shortlist(trained, reverse):
    nodes = np.arange(20)
    exclude = excluded_pairs(trained.data, LIKES, reverse)[nodes]
    rows = trained.scorer.rows(LIKES, nodes, exclude, reverse)
    best, scores = trained.scorer.top_k(LIKES, nodes, 10, exclude, reverse)
    assert np.take_along_axis(rows, best, 1) == pytest.approx(scores, abs=1e-5)
    assert np.sort(rows)[:, :-11:-1] == pytest.approx(scores, abs=1e-5)
    assert (rows[exclude.nonzero()] == -np.inf).all()


def test_an_undirected_link_scores_the_same_from_both_ends():
    source, target = planted().links[FOLLOWS].source, planted().links[FOLLOWS].target
    scorer = fit(dataset({"user": 120}, {FOLLOWS: (source, target)}, directed=False), "follows").scorer
    one, other = np.arange(50), np.arange(60, 110)
    assert scorer.pairs(FOLLOWS, one, other) == pytest.approx(scorer.pairs(FOLLOWS, other, one), abs=1e-6)


@pytest.mark.parametrize("kind", ["encoder", "walks", "linear", "attributes"])
def test_each_kind_of_evidence_can_be_left_out(kind):
    assert figures(fit(planted(), **{kind: False}))["auc"] > 0.8


def test_the_encoder_alone_finds_the_groups_whole_or_on_blocks():
    alone = {"walks": False, "linear": False, "attributes": False}
    data = planted(attributes=False)
    assert figures(fit(data, encoder=False, **alone))["auc"] < 0.7
    for batching in ("whole-graph", "mini-batch"):
        model = fit(data, batching=batching, **alone)
        assert model.facts["batching"] == batching and figures(model)["auc"] > 0.8


def test_a_node_with_attributes_and_no_link_is_suggested_to_its_group():
    data = planted()
    kept = {relation: links.target != 0 for relation, links in data.links.items() if relation.target_type == "item"}
    kept |= {relation: links.source != 0 for relation, links in data.links.items() if relation.source_type == "item"}
    users = fit(data.keeping(kept)).predict(targets="item0", top_k=10)["source"]
    assert sum(int(user.removeprefix("user")) % 6 == 0 for user in users) >= 8


def test_a_cold_node_falls_back_on_popularity():
    data, rng = planted(attributes=False), np.random.default_rng(0)
    fans = rng.choice(120, 80, replace=False)
    likes = np.append(data.links[LIKES].source, fans), np.append(data.links[LIKES].target, np.full(80, 5))
    model = fit(dataset({"user": 121, "item": 91}, {LIKES: likes}))
    assert model.predict(sources="user120", top_k=1)["target"].item() == "item5"
    scores = model.scorer.pairs(LIKES, np.zeros(91, int), np.arange(91))
    assert scores[90] < np.median(scores[:90:6])


def test_weights_tell_strong_links_from_noise():
    data, rng = planted(users=240, attributes=False), np.random.default_rng(0)
    viewer, viewed = np.repeat(np.arange(240), 18), rng.integers(90, size=240 * 18)
    views = Relation("user", "views", "item")
    sizes = {"user": 240, "item": 90}
    likes = data.links[LIKES].select(rng.random(len(data.links[LIKES])) < 0.15)
    weighted = dataset(sizes, {views: (viewer, viewed)}, weight=np.where(viewer % 6 == viewed % 6, 9.0, 1.0))
    weighted = replace(weighted, links={LIKES: likes, **weighted.links})
    plain = replace(weighted, links={LIKES: likes, views: replace(weighted.links[views], weight=None)})
    splits = [SplitConfig(seed=seed) for seed in range(3)]  # one has only 30 test links
    with_weights, without = (
        np.mean([figures(fit(each, split=split))["auc"] for split in splits]) for each in (weighted, plain)
    )
    assert with_weights > without + 0.05


def test_under_a_split_by_time_it_follows_what_is_in_fashion():
    rng = np.random.default_rng(0)
    time = rng.random(4000)
    edges = {LIKES: (rng.integers(300, size=4000), (40 * time + rng.integers(20, size=4000)).astype(int))}
    data = dataset({"user": 300, "item": 60}, edges, time=time)
    model = fit(data, split=SplitConfig("time"), walks=False, linear=False, encoder=False)
    scores = model.scorer.pairs(LIKES, np.zeros(60, int), np.arange(60))
    assert scores[45:55].min() > scores[15:30].max()


def test_many_relations_share_a_head_and_an_inverse_among_them_is_learned():
    edges = {Relation("node", f"r{n}", "node"): random_pairs(80, 80, 300, n) for n in range(6)}
    # Only 40% of r0's links are inverses, which is too few for the split to take the two for copies.
    source, target = edges[Relation("node", "r0", "node")]
    other = random_pairs(80, 80, 180, 9)
    edges[Relation("node", "r1", "node")] = np.append(target[:120], other[0]), np.append(source[:120], other[1])
    model = fit(dataset({"node": 80}, edges), targets=())
    assert len(model.model.rerankers) == 1
    relation, (source, target) = Relation("node", "r1", "node"), (target[120:], source[120:])
    unrelated = model.scorer.pairs(relation, *edges[Relation("node", "r5", "node")])
    assert np.median(model.scorer.pairs(relation, source, target)) > np.quantile(unrelated, 0.9)


@pytest.mark.parametrize("options", [{"masked_share": 1.0}, {"lists": 0}, {"kl_weight": -1.0}, {"batching": "no"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(hv.HvgaeError, match=next(iter(options))):
        fit(planted(), **options)


def test_evidence_that_cannot_fit_in_memory_is_refused():
    with pytest.raises(hv.HvgaeError, match=r"needs about .* GB.*--option linear=false"):
        fit(planted(), memory_gb=1e-4)
