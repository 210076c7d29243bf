import json
from dataclasses import replace

import numpy as np
import pytest

from dgl_hvgae.calibration.conformal import set_size
from dgl_hvgae.calibration.diagnostics import partial_correlation
from dgl_hvgae.calibration.probabilities import Calibration, calibrate
from dgl_hvgae.calibration.uncertainty import score_deviation, score_interval, source_uncertainty
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation import evaluate
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.split import rolled_forward, split_dataset
from tests.graphs import FOLLOWS, LIKES, dataset, random_pairs
from tests.scorers import TableScorer, latent_graph

USERS, ITEMS = 1500, 600


@pytest.fixture(scope="module")
def world():
    """(a split dataset that lacks a tenth of the true links, those links, the true log odds)"""
    whole, truth = latent_graph(USERS, ITEMS)
    is_missing = np.random.default_rng(1).random(len(whole.links[LIKES])) < 0.1
    missing = whole.keeping({LIKES: is_missing}).adjacency(LIKES).toarray() > 0
    return split_dataset(whole.keeping({LIKES: ~is_missing})), missing, truth


def predicted(data, scorer, calibration, k, **options):
    nodes = np.arange(data.shape(LIKES)[0])
    best, scores = scorer.top_k(LIKES, nodes, k, excluded_pairs(data, LIKES))
    context = calibration.context(LIKES, data, scorer, nodes, scores)
    return best, calibration.probability(LIKES, scores, context, **options)


SCALES = {
    "log odds": lambda truth: truth,
    "shifted for each source": lambda truth: truth + 5 * np.random.default_rng(0).normal(size=(USERS, 1)),
    "large": lambda truth: 1e6 * truth,
    "probabilities": lambda truth: 1 / (1 + np.exp(-truth)),
    "floored": lambda truth: np.where(truth > -4, truth, -1000),
}


@pytest.mark.parametrize("scale", SCALES)
def test_promises_are_kept_at_the_top_and_over_all_candidates(world, scale):
    data, missing, truth = world
    scorer = TableScorer(SCALES[scale](truth))
    best, probability = predicted(data, scorer, calibrate(data, scorer), ITEMS)
    found = np.take_along_axis(missing, best, 1) & (best >= 0)
    assert probability[:, :20].sum() / found[:, :20].sum() == pytest.approx(1, abs=0.15)
    assert probability.sum() / found.sum() == pytest.approx(1, abs=0.15)
    assert np.all(np.diff(probability) <= 0)
    assert probability.max() < 1
    assert not probability[best < 0].any()


def test_a_scorer_that_knows_nothing_promises_the_base_rate(world):
    data, missing, truth = world
    scorer = TableScorer(np.zeros_like(truth))
    assert predicted(data, scorer, calibrate(data, scorer), ITEMS)[1].sum() == pytest.approx(missing.sum(), rel=0.1)


def test_probabilities_follow_the_missing_share_and_not_the_way_of_asking(world):
    data, _, truth = world
    scorer = TableScorer(truth)
    calibration = calibrate(data, scorer)
    stored = Calibration.from_dict(json.loads(json.dumps(calibration.to_dict())))
    best, usual = predicted(data, scorer, calibration, 20)
    assert predicted(data, scorer, stored, 20, missing_share=0.01)[1].sum() == pytest.approx(usual.sum() / 11, rel=0.1)
    source, target = np.array([7, 3, 7]), best[[7, 3, 7], [5, 0, 19]]
    alone = stored.probability(LIKES, scorer.pairs(LIKES, source, target), stored.context(LIKES, data, scorer, source))
    assert alone == pytest.approx(usual[[7, 3, 7], [5, 0, 19]])
    with pytest.raises(InputError, match="missing share"):
        predicted(data, scorer, stored, 20, missing_share=1)
    with pytest.raises(InputError, match="no target"):
        stored.set_size(FOLLOWS, 0.9)


def test_calibration_does_not_look_at_test_links(world):
    data, _, truth = world
    links, is_test = data.links[LIKES], data.split.parts[LIKES] == Part.TEST
    moved = replace(links, target=np.where(is_test, (links.target + 1) % ITEMS, links.target))
    assert calibrate(replace(data, links={LIKES: moved}), TableScorer(truth)) == calibrate(data, TableScorer(truth))


def test_relations_with_a_handful_of_links_get_sane_probabilities():
    edges = {("user", f"r{at}", "item"): random_pairs(60, 50, 3 + 20 * at, at) for at in range(12)}
    data = split_dataset(dataset({"user": 60, "item": 50}, edges))
    scorer = TableScorer(np.random.default_rng(0).normal(size=(60, 50)))
    calibration, nodes = calibrate(data, scorer), np.arange(60)
    for relation in data.targets:
        scores = scorer.rows(relation, nodes, excluded_pairs(data, relation))
        total = calibration.probability(relation, scores, calibration.context(relation, data, scorer, nodes)).sum()
        assert 1 / 3 < total / (len(data.links[relation]) / 9) < 3


def test_eval_checks_promises_coverage_and_uncertainty(world):
    data, _, truth = world
    scorer, rng = TableScorer(truth), np.random.default_rng(0)

    def samples(count):
        return (TableScorer(truth + rng.normal(size=truth.shape)) for _ in range(count))

    result = evaluate(data, scorer, calibration=calibrate(data, scorer), samples=samples, audit=False)
    figures = result.relations["likes"]
    assert figures["calibration"]["promised"] / figures["calibration"]["found"] == pytest.approx(1, abs=0.12)
    assert figures["answer_sets"]["covered"] == pytest.approx(0.9, abs=0.02)
    doubt = figures["uncertainty"]
    assert doubt["surest_half"] > 1.25 * doubt["precision@10"]
    noise = doubt["posterior_beyond_score_and_degree"]
    assert abs(noise["correlation"]) < 1.5 * noise["margin"]
    assert "top 20 promised" in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()


def test_the_set_size_is_the_conformal_quantile():
    places = list(range(1, 20))
    assert [set_size(places, coverage) for coverage in (0.01, 0.5, 0.9, 0.95)] == [1, 10, 18, 19]
    with pytest.raises(InputError, match=r"19 validation links, a coverage of at most 0\.95"):
        set_size(places, 0.96)
    with pytest.raises(InputError, match="between 0 and 1"):
        set_size(places, 90)


def test_partial_correlation_takes_out_what_is_given():
    shared, own, noise = np.random.default_rng(0).normal(size=(3, 2000))
    assert abs(partial_correlation(shared + own, shared + noise, shared[:, None])["correlation"]) < 0.06
    assert partial_correlation(shared + own, own + noise, shared[:, None])["correlation"] > 0.6


def test_intervals_and_uncertainty_by_hand():
    pair = np.array([0]), np.array([0])
    deviation = score_deviation([TableScorer([[value]]) for value in (1, 3, 5)], LIKES, *pair)
    assert np.concatenate(score_interval(np.array([3.0]), deviation)) == pytest.approx([3 - 3.29, 3 + 3.29])
    assert score_deviation([], LIKES, *pair) is None
    assert source_uncertainty(np.full((1, 20), 0.25)) == pytest.approx([0.75])


def test_prediction_is_calibrated_on_all_but_the_validation_links_and_eval_on_no_test_link(planted_model):
    parts = planted_model.data.split.parts[LIKES]
    used, checked = planted_model.calibration, planted_model.fitted.held_out_calibration
    assert used.relations[LIKES].held_out_share == np.mean(parts == Part.VALIDATION)
    assert checked.relations[LIKES].held_out_share == np.mean(parts != Part.TRAIN)
    expected = evaluate(planted_model.data, planted_model.fitted.held_out_scorer, calibration=checked, audit=False)
    found = planted_model.evaluate(audit=False)
    assert found.relations["likes"]["calibration"] == expected.relations["likes"]["calibration"]


def test_copies_of_validation_links_stay_hidden_from_calibration():
    user, item = random_pairs(30, 20, 200)
    data = dataset({"user": 30, "item": 20}, {LIKES: (user, item), ("item", "liked_by", "user"): (item, user)})
    seen = rolled_forward(split_dataset(data, targets=[LIKES])).training
    assert len(seen.links[LIKES]) == 190
    assert (seen.adjacency(LIKES) != seen.adjacency(seen.relation("liked_by")).T).nnz == 0


def test_links_deep_in_the_ranking_bend_the_top_less_than_at_full_weight(monkeypatch):
    """As with ratings: the heaviest users have most of the links, and most of theirs lie far down their lists."""
    rng = np.random.default_rng(0)
    appeal, appetite = -np.log(np.arange(1, 1501)), rng.lognormal(sigma=1.3, size=(500, 1))
    is_true = rng.random((500, 1500)) < 0.6 * np.tanh(8 * appetite * np.exp(appeal))
    is_missing = is_true & (rng.random(is_true.shape) < 0.1)
    data = split_dataset(dataset({"user": 500, "item": 1500}, {LIKES: np.nonzero(is_true & ~is_missing)}))
    scorer = TableScorer(np.tile(appeal, (500, 1)))

    def overpromise():
        best, probability = predicted(data, scorer, calibrate(data, scorer), 20)
        found, is_high = np.take_along_axis(is_missing, best, 1), probability > np.quantile(probability, 0.9)
        return abs(np.log(probability[is_high].sum() / found[is_high].sum()))

    favoured = overpromise()
    monkeypatch.setattr("dgl_hvgae.calibration.curve.MOST_TAIL_LINKS", 10**9)
    assert favoured < 0.75 * overpromise()
