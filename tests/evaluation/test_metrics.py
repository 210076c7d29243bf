import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.errors import InputError, TrainingError
from dgl_hvgae.evaluation import evaluate
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.scoring import scorer as scorer_module
from dgl_hvgae.scoring.metrics import auc_and_ap
from tests.graphs import FOLLOWS, LIKES, dataset, random_pairs
from tests.scorers import TableScorer, latent_graph

few_values = st.lists(st.integers(0, 6), min_size=1, max_size=30)


def cheap(data, table, **options):
    return evaluate(data, TableScorer(table), baselines=False, audit=False, **options)


def given_split(sizes, training, validation, test):
    parts = np.repeat([0, 1, 2], [len(training), len(validation), len(test)])
    return split_dataset(dataset(sizes, {LIKES: np.array([*training, *validation, *test]).T}, given_part=parts))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(few_values, few_values)
def test_auc_and_ap_are_scikit_learns(positive, negative):
    labels, scores = [1] * len(positive) + [0] * len(negative), positive + negative
    expected = {"auc": roc_auc_score(labels, scores), "ap": average_precision_score(labels, scores)}
    assert auc_and_ap(np.array(positive), np.array(negative)) == pytest.approx(expected)


def dense_figures(data, relation, table):
    known, test = data.adjacency(relation).toarray() > 0, np.zeros(table.shape, bool)
    test[data.held_out(relation, Part.TEST).both_ways()[:2]] = True
    if relation.within_type:
        known |= np.eye(len(known), dtype=bool)
        test &= ~(data.training.adjacency(relation).T.toarray() > 0)  # return links have a row of their own
    ndcg, ranks = [], []
    for source in np.flatnonzero(test.any(axis=1)):
        listed = test[source] | ~known[source]
        ndcg.append(ndcg_score([test[source, listed]], [table[source, listed]], k=20))
        others = table[source, listed & ~test[source]]
        ranks += [rankdata(-np.append(score, others))[0] for score in table[source, test[source]]]
    return {"ndcg@20": np.mean(ndcg), "mrr": np.mean(1 / np.array(ranks)), "hits@10": np.mean(np.array(ranks) <= 10)}


@pytest.mark.parametrize("levels", [3, 10**6])
@pytest.mark.parametrize(
    ("relation", "shape", "count", "directed"),
    [(LIKES, (30, 50), 600, None), (FOLLOWS, (50, 50), 500, False), (FOLLOWS, (50, 50), 500, True)],
)
def test_ranking_agrees_with_scikit_learn_and_scipy(relation, shape, count, directed, levels, monkeypatch):
    monkeypatch.setattr(scorer_module, "BLOCK_CELLS", 400)
    sizes = dict(zip(relation.ends(), shape, strict=True))
    data = split_dataset(dataset(sizes, {relation: random_pairs(*shape, count)}, directed=directed))
    table = np.random.default_rng(0).integers(levels, size=shape)
    expected, found = dense_figures(data, relation, table), cheap(data, table).overall
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_hub_with_many_test_links_is_ranked_alike():
    sizes, features = {"user": 2, "item": 5000}, {"item": np.ones((5000, 1), np.float32)}
    data = split_dataset(dataset(sizes, {LIKES: random_pairs(2, 5000, 7000)}, features))
    table = np.random.default_rng(0).integers(900, size=(2, 5000))
    assert cheap(data, table).overall["mrr"] == pytest.approx(dense_figures(data, LIKES, table)["mrr"])


@pytest.mark.parametrize("answer", [2, 6, 11])
def test_a_link_tied_with_nine_negatives_has_rank_five_and_a_half(answer):
    data = given_split({"user": 2, "item": 12}, [(0, 0), (1, answer)], [(0, 1)], [(0, answer)])
    figures = cheap(data, np.ones((2, 12))).overall
    assert (figures["auc"], figures["hits@1"], figures["mrr"]) == (0.5, 0, pytest.approx(1 / 5.5))


@pytest.mark.parametrize(
    ("kind", "recall", "mrr"), [("random", 1 / 2, (1 + 1 / 27) / 2), ("given", 2 / 3, (2 + 1 / 27) / 3)]
)
def test_recall_by_hand_where_only_a_given_split_counts_unseen_links(kind, recall, mrr):
    training = [(0, 0), (1, 2), (1, 30)]
    data = given_split({"user": 2, "item": 40}, training, [(0, 1)], [(0, 2), (0, 30), (0, 3)])
    data = replace(data, split=replace(data.split, config=SplitConfig(kind)))
    figures = cheap(data, -np.tile(np.arange(40), (2, 1))).relations["likes"]
    assert (figures["test_links"], figures["unseen_links"], figures["recall@20"]) == (3, 1, recall)
    assert figures["mrr"] == pytest.approx(mrr)
    assert [(row["degree"], row["links"], row["recall@20"]) for row in figures["by_degree"]] == [
        ("1-2", 2, 0.5),
        ("unseen", 1, 1),
    ]


def test_a_sample_of_sources_is_stated_and_its_interval_holds_the_whole():
    data, table = latent_graph()
    data = split_dataset(data)
    whole, sample = cheap(data, table).relations["likes"], cheap(data, table, sources=80)
    low, high = sample.overall["intervals"]["ndcg@20"]
    assert low < whole["ndcg@20"] < high
    assert high - low > 1.5 * np.ptp(whole["intervals"]["ndcg@20"])
    assert f"80 of {whole['sources']} sources" in str(sample)
    assert sample.overall["auc"] == pytest.approx(whole["auc"], abs=0.05)


def test_degree_matched_negatives_take_away_what_popularity_gains():
    data = split_dataset(latent_graph()[0])
    popularity = np.tile(data.training.degree("item"), (500, 1))
    assert cheap(data, popularity, negatives="typed").overall["auc"] > 0.65
    assert cheap(data, popularity).overall["auc"] == pytest.approx(0.5, abs=0.02)


def test_any_pair_negatives_flatter_a_scorer_that_knows_only_types():
    figures = cheap(split_dataset(latent_graph()[0]), np.zeros((500, 400)), negatives="any").overall
    assert figures["auc"] == pytest.approx(0.75, abs=0.03)


def test_a_thousand_relations_share_the_sources():
    edges = {Relation("user", f"r{at}", "item"): random_pairs(300, 20, 400, at) for at in range(1000)}
    data = split_dataset(dataset({"user": 300, "item": 20}, edges))
    result = cheap(data, np.zeros((300, 20)))
    assert sum(figures["ranked_sources"] for figures in result.relations.values()) == 20_000
    assert result.overall["test_links"] == 40_000
    assert len(str(result).splitlines()) < 30


def test_a_complete_relation_has_no_auc():
    data = split_dataset(dataset({"user": 6, "item": 5}, {LIKES: random_pairs(6, 5, 30)}))
    result = evaluate(data, TableScorer(np.zeros((6, 5))))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["overall"]["auc"] is None
    assert "none" in str(result)


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_a_score_that_is_not_finite_never_becomes_a_figure(broken):
    data, table = latent_graph(60, 50, base=-3)
    table[:, np.argmin(data.degree("item"))] = broken
    with pytest.raises(TrainingError, match="not finite"):
        cheap(split_dataset(data), table)


@pytest.mark.parametrize("options", [{"negatives": "harder"}, {"sources": 0}])
def test_bad_options_are_refused(options):
    data, table = latent_graph(60, 50, base=-3)
    with pytest.raises(InputError, match=next(iter(options))):
        cheap(split_dataset(data), table, **options)
