import json
from dataclasses import replace

import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation.comparison import ComparedRun, compare_runs, paired_margins
from dgl_hvgae.scoring.inner_product import InnerProductScorer
from dgl_hvgae.scoring.metrics import RANKING_METRICS
from tests.graphs import LIKES, dataset, planted, random_pairs


def fit(name="popularity", data=None, targets="likes", **options):
    return hv.fit(data or planted(), name, targets=targets, **options)


def random_run(data, seed):
    rng = np.random.default_rng(seed)
    vectors = {name: rng.normal(size=(len(nodes), 8)).astype(np.float32) for name, nodes in data.nodes.items()}
    return ComparedRun("random", data, lambda: InnerProductScorer(vectors))


@pytest.fixture(scope="module")
def models():
    return [fit(name, targets=()) for name in ("popularity", "ease")]


def test_the_figures_are_those_of_eval(models):
    found = hv.compare(models)
    assert list(found.overall["runs"]) == ["ease", "popularity"]
    for model in models:
        alone = model.evaluate(baselines=False, audit=False)
        for label, side_by_side in {"overall": found.overall, **found.relations}.items():
            expected = alone.relations.get(label, alone.overall)
            for metric in (*RANKING_METRICS, "auc", "test_links"):
                assert side_by_side["runs"][model.config.model][metric] == expected[metric]
    lead, (ease, popularity) = found.overall["differences"][0]["ndcg@20"], found.overall["runs"].values()
    assert lead["difference"] == pytest.approx(ease["ndcg@20"] - popularity["ndcg@20"])
    assert 0 < lead["interval"][0] < lead["difference"] < lead["interval"][1] and lead["clear"]
    assert found.verdict[0].startswith("Overall, 'ease' beats 'popularity'")
    assert hv.compare(models[::-1]).relations == found.relations


def test_a_run_does_not_beat_itself(models):
    found = hv.compare([models[1], models[1]])
    assert list(found.runs) == ["ease", "ease #2"]
    assert all("no clear difference" in sentence for sentence in found.verdict)
    assert found.overall["differences"][0]["mrr"] == {"difference": 0, "interval": [0, 0], "clear": False}


def test_random_scores_seldom_beat_one_another():
    data, wins = hv.split_dataset(planted(), targets=["likes"]), 0
    for trial in range(20):
        found = compare_runs({str(at): random_run(data, 6 * trial + at) for at in range(6)})
        wins += any(pair["ndcg@20"]["clear"] for pair in found.overall["differences"])
    assert wins <= 3  # one is expected; with a separate interval for each of the 15 pairs, seven would be


def test_margins_follow_the_normal_and_the_range_distribution():
    draws = np.random.default_rng(0).normal(size=(3, 20_000, 1))
    pairs = np.array([draws[0] - draws[1], draws[0] - draws[2], draws[1] - draws[2]])
    assert paired_margins(np.zeros((1, 1)), pairs[:1]) == pytest.approx(1.96 * 2**0.5, rel=0.02)
    assert paired_margins(np.zeros((3, 1)), pairs) == pytest.approx(3.314, rel=0.02)  # Tukey's q for three means


def test_a_few_sources_decide_nothing():
    data = hv.split_dataset(dataset({"user": 1, "item": 90}, {LIKES: random_pairs(1, 90, 40)}))
    found = compare_runs({"a": random_run(data, 0), "b": random_run(data, 1)})
    assert found.overall["differences"][0]["mrr"]["difference"] != 0
    assert "no clear difference" in found.verdict[0] and "too few nodes" in found.verdict[0]


def test_overlapping_targets_are_compared_on_the_shared_ones(models):
    runs = {"all": models[1], "one": fit("ease")}
    found = hv.compare(runs)
    assert list(found.relations) == ["likes"] and "'all' also predicts 'follows', 'tagged'" in found.warnings[0]
    assert hv.compare(dict(reversed(runs.items()))).overall["runs"] == found.overall["runs"]


def test_seeds_do_not_matter_under_a_split_by_time():
    data = dataset({"user": 40, "item": 30}, {LIKES: random_pairs(40, 30, 400)}, time=np.arange(400))
    assert hv.compare([fit(data=data, seed=0), fit(data=data, seed=1)]).overall["test_links"] == 40


def changed_likes(**columns):
    data = planted()
    return replace(data, links={**data.links, LIKES: replace(data.links[LIKES], **columns)})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seed": 1}, "different test links of 'likes', because the split's seed is 0 against 1"),
        ({"split": hv.SplitConfig("cold-source")}, "kind is random against cold-source"),
        ({"split": hv.SplitConfig(test=0.2)}, "test share is 0.1 against 0.2"),
        ({"targets": "tagged"}, "share no target: 'a' predicts likes; 'b' predicts tagged"),
        ({"data": planted(users=126)}, "different data: they have 120 and 126 nodes of the type 'user'"),
        ({"data": planted(attributes=False)}, "the attributes of 'item' differ"),
        ({"data": planted().keeping({LIKES: np.arange(len(planted().links[LIKES])) > 0})}, "links of 'likes'"),
        ({"data": changed_likes(weight=np.ones(len(planted().links[LIKES]), np.float32))}, "weights of 'likes' differ"),
        ({"data": replace(planted(), links={LIKES: planted().links[LIKES]})}, "only one has the relation"),
    ],
)
def test_other_data_or_splits_are_refused_with_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        hv.compare({"a": fit(), "b": fit(**options)})


def test_the_command(hvgae, models):
    for model in models:
        model.save(model.config.model)
    printed = json.loads(hvgae("compare popularity ease --json").stdout)
    assert printed == json.loads(json.dumps(hv.compare(models).to_dict()))
    text = hvgae("compare popularity ease").stdout
    assert text.startswith("Overall, 'ease' beats 'popularity'") and text.count("behind the best") == 4
    assert "from 2 to 50 runs" in hvgae("compare ease", fails=True).output
    assert "nowhere" in hvgae("compare ease nowhere", fails=True).output
