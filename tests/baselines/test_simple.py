import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.evaluation import evaluate
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models import linear
from dgl_hvgae.models.baselines.methods import METHODS
from dgl_hvgae.models.baselines.simple import tune
from dgl_hvgae.scoring.product import ProductScorer
from tests.graphs import LIKES, dataset, planted, random_pairs
from tests.scorers import TableScorer, latent_graph


def table(scorer, sources, targets, reverse=False):
    return scorer.rows(LIKES, np.arange(sources), sp.csr_matrix((sources, targets), dtype=bool), reverse)


def fixed(name, data, setting):
    return ProductScorer(METHODS[name].factors(data, LIKES, setting, None))


def tuned(name, data):
    return ProductScorer(METHODS[name].factors(data.training, LIKES, *tune(METHODS[name], Task.of(data), LIKES)[0]))


def likes(users, items):
    data = dataset({"user": users, "item": items}, {LIKES: random_pairs(users, items, 200)})
    return data, data.adjacency(LIKES).toarray().astype(float)


@pytest.mark.parametrize("shape", [(40, 25), (25, 40)])
def test_ease_is_the_closed_form_whichever_side_is_solved(shape):
    data, links = likes(*shape)
    inverse = np.linalg.inv(links.T @ links + 7 * np.eye(shape[1]))
    expected = links @ (np.eye(shape[1]) - inverse / np.diag(inverse))
    found = table(fixed("ease", data, 7.0), *shape)
    assert found[links == 0] == pytest.approx(expected[links == 0], abs=1e-5)


def test_rp3beta_is_a_damped_three_step_walk():
    data, links = likes(25, 20)
    forth, back = links / links.sum(axis=1)[:, None], (links / links.sum(axis=0)).T
    found = table(fixed("rp3beta", data, 0.6), 25, 20)
    assert found == pytest.approx(forth @ back @ forth / links.sum(axis=0) ** 0.6, abs=1e-6)


@pytest.mark.parametrize("name", METHODS)
def test_a_baseline_scores_a_pair_alike_however_it_is_asked(name):
    scorer = tuned(name, split_dataset(planted()))
    rows, (source, target) = table(scorer, 120, 90), random_pairs(120, 90, 1500)
    assert scorer.pairs(LIKES, source, target) == pytest.approx(rows[source, target], abs=1e-5)
    assert pytest.approx(rows, abs=1e-5) == table(scorer, 90, 120, reverse=True).T
    if name not in ("popularity", "degrees"):
        unlinked, inside = planted().adjacency(LIKES).toarray() == 0, np.arange(120)[:, None] % 6 == np.arange(90) % 6
        assert rows[unlinked & inside].mean() > rows[unlinked & ~inside].mean()


def test_tuning_never_sees_test_links():
    data = split_dataset(latent_graph(200, 150, base=-4)[0])
    kept = data.split.parts[LIKES] != Part.TEST
    blind = replace(
        data.keeping({LIKES: kept}), split=replace(data.split, parts={LIKES: data.split.parts[LIKES][kept]})
    )
    for name in ("rp3beta", "ease"):
        scorers = [tuned(name, each) for each in (data, blind)]
        assert np.array_equal(*(table(scorer, 200, 150) for scorer in scorers))


def test_the_verdict_says_who_wins_and_the_cheap_form_has_the_same_figures():
    data, truth = latent_graph(300, 200, base=-5)
    data = split_dataset(data)
    good, bad = (evaluate(data, TableScorer(scores)) for scores in (truth, -truth))
    assert "the model beats the best baseline" in good.verdict[0]
    assert good.warnings == []
    assert bad.warnings == bad.verdict
    assert "beats the model" in str(bad).splitlines()[0]
    assert bad.relations["likes"]["verdict"]["clear"]
    assert good.baselines == bad.baselines
    assert list(good.baselines) == ["popularity", "degrees", "rp3beta", "ease"]
    assert list(good.overall["negatives"]) == ["degree", "typed", "hard"]
    cheap = evaluate(data, TableScorer(truth), baselines=False, audit=False).overall
    assert cheap == {**good.overall, "negatives": {"degree": good.overall["negatives"]["degree"]}}
    assert json.loads(json.dumps(good.to_dict(), allow_nan=False)) == good.to_dict()


def test_a_relations_name_cannot_steer_the_terminal():
    data = dataset({"user": 30, "item": 30}, {Relation("user", "a\x1b[2J\nb", "item"): random_pairs(30, 30, 200)})
    text = str(evaluate(split_dataset(data), TableScorer(np.zeros((30, 30)))))
    assert "\x1b" not in text
    assert "a\\x1b[2J\\nb: 20 test links" in text


@pytest.mark.parametrize("shape", [(600, 400), (400, 600)])
def test_ease_in_single_precision_holds_with_hubs(shape, monkeypatch):
    source, target = random_pairs(*shape, 3000)
    ends = (
        np.r_[source, np.arange(shape[0]), np.zeros(300, int)],
        np.r_[target, np.zeros(shape[0], int), np.arange(300)],
    )
    data = dataset({"user": shape[0], "item": shape[1]}, {LIKES: ends})
    single = table(fixed("ease", data, 5.0), *shape)
    monkeypatch.setattr(linear, "MOST_SINGLE_CONDITION", 0)
    unlinked = data.adjacency(LIKES).toarray() == 0
    assert single[unlinked] == pytest.approx(table(fixed("ease", data, 5.0), *shape)[unlinked], abs=1e-4)


def test_a_gap_within_chance_is_no_clear_difference():
    data = split_dataset(dataset({"user": 200, "item": 100}, {LIKES: random_pairs(200, 100, 2000)}))
    result = evaluate(data, TableScorer(np.random.default_rng(0).random((200, 100))), audit=False)
    assert not result.relations["likes"]["verdict"]["clear"]
    assert "no clear difference" in result.verdict[0] and "beats" not in result.verdict[0] and not result.warnings


@pytest.mark.parametrize("name", ["popularity", "rp3beta", "ease"])
def test_a_baseline_of_eval_can_be_trained_and_gets_the_same_figures(name):
    result = hv.fit(planted(), name, targets="likes").evaluate(audit=False)
    assert result.overall["ndcg@20"] == pytest.approx(result.baselines[name]["overall"]["ndcg@20"], abs=1e-3)


@pytest.mark.parametrize("name", ["popularity", "rp3beta", "ease", "als"])
def test_a_new_node_gets_what_is_popular_from_either_end(name):
    source, target = random_pairs(60, 40, 400)
    ends = np.r_[source, np.arange(60), np.full(40, 7)], np.r_[target, np.full(60, 5), np.arange(40)]
    model = hv.fit(dataset({"user": 61, "item": 41}, {LIKES: ends}), name)
    assert model.predict(sources="user60", top_k=1).target.item() == "item5"
    assert model.predict(targets="item40", top_k=1).source.item() == "user7"


def test_a_setting_that_is_given_stands_and_another_methods_is_refused():
    assert hv.fit(planted(), "ease", targets="likes", options={"penalty": 3}).facts == {"penalty": 3}
    with pytest.raises(hv.HvgaeError, match="Unknown option 'beta'"):
        hv.fit(planted(), "ease", options={"beta": 0.5})
