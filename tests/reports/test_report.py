import html
import json
import re

import numpy as np
import plotly.graph_objects as go
import pytest

from dgl_hvgae.api.projection import t_sne
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.reports import figures, latent, page, suggestions, verdicts
from tests.reports.names import RELATION

SECTIONS = ["verdict", "schema", "training", "figures", "calibration", "audit", "map", "attention", "suggestions"]


def charts(path):
    return [json.loads(found) for found in re.findall(r"data-chart='([^']*)'", path.read_text("utf-8"))]


def test_the_page_shows_the_evaluation_verdict_first(trained, report):
    text = report.read_text("utf-8")
    assert re.findall(r'<section id="(\w+)"', text) == SECTIONS
    evaluation = trained.evaluate()
    verdict = html.unescape(text[: text.index('<section id="schema"')])
    assert all(sentence in verdict for sentence in evaluation.verdict)
    assert f"only {evaluation.relations[RELATION]['ranked_sources']} sources of the type user" in verdict
    assert verdict.count('<div class="card unclear') == sum(
        verdicts.of_relation("", "", found).tone == "unclear" for found in evaluation.relations.values()
    )
    assert evaluation.relations[RELATION]["ndcg@20"] in charts(report)[0]["data"][0]["x"]


def test_every_chart_is_valid_plotly(report):
    assert len([go.Figure(chart) for chart in charts(report)]) == 13


def test_a_stage_that_runs_again_gets_another_curve():
    history = [{"stage": stage, "epoch": epoch, "loss": 1.0} for stage in "abb" for epoch in (1, 2)]
    curves = figures.learning_curves(history, "AUC")
    assert list(curves) == ["a", "b 1 of 2", "b 2 of 2"]
    assert all(own["data"][0]["x"] == [1, 2] for own in curves.values())


def test_each_types_attention_adds_up(trained):
    flows = latent.attention_flows(trained)
    for name in trained.data.nodes:
        shares = [(flow.share, flow.even_share) for flow in flows if flow.node_type == name]
        np.testing.assert_allclose(np.sum(shares, axis=0), 1, 1e-4)


def test_a_curve_names_its_metric_and_draws_a_loss_the_right_way_up(report):
    history = [{"stage": stage, "epoch": 1, "loss": 1.0, "validation": -2.0} for stage in ("decoder", "train")]
    drawn = [
        (each["data"][1]["name"], each["data"][1]["y"]) for each in figures.learning_curves(history, "AUC").values()
    ]
    assert drawn == [("validation cross-entropy", [2.0]), ("validation AUC", [-2.0])]
    assert [each["layout"]["yaxis2"]["title"]["text"] for each in charts(report) if "yaxis2" in each["layout"]] == [
        "validation NDCG@20"
    ]


def judged(sources, clear=True, beaten=False, failures=(), bins=(1,)):
    verdict = {"clear": clear, "beaten": beaten}
    return {"ranked_sources": sources, "verdict": verdict, "calibration": {"failures": failures, "bins": bins}}


@pytest.mark.parametrize(
    ("found", "tone", "phrases"),
    [
        (judged(28), "good", ["only 28 sources of the type user", "were better than", "passed their check"]),
        (judged(2000, beaten=True, failures=["x"]), "bad", ["on 2,000 sources", "were worse", "failed their check"]),
        (judged(1, clear=False, bins=()), "unclear", ["only 1 source of", "neither clearly", "could not be checked"]),
        (judged(500) | {"reverse_calibration": {"failures": ["x"]}}, "unclear", ["were better", "failed their check"]),
    ],
)
def test_a_verdict_is_two_sentences_with_its_sources_and_the_check(found, tone, phrases):
    verdict = verdicts.of_relation("likes", "user", found)
    assert verdict.tone == tone and verdict.text.count(".") == 2
    assert all(phrase in verdict.text for phrase in phrases)


def test_the_verdict_of_several_relations_counts_them():
    assert verdicts.of_relations([judged(12), judged(900, failures=["x"]), judged(40, beaten=True)]) == (
        "unclear",
        "In tests of 3 relations, on 12 to 900 sources each, the model's suggestions were better than the best simple "
        "method on 2, and worse than it on 1. Its probabilities failed their check on 1 of them, so do not take those "
        "at face value.",
    )


def test_a_reason_is_split_only_at_the_graphs_own_arrows():
    arrows = suggestions._arrows([Relation("user", "saw (a+)", "film")])
    assert suggestions._path("Ann –saw (a+)→ War –and– Peace ←not saw (a+)– Bo –similar– Cy", arrows) == {
        "nodes": ["Ann", "War –and– Peace", "Bo", "Cy"],
        "steps": [{"verb": "saw (a+)", "way": 1}, {"verb": "not saw (a+)", "way": -1}, {"verb": "similar", "way": 0}],
    }
    assert suggestions._path("no supporting path", arrows) is None


def test_the_command_samples_a_larger_run(hvgae, planted_run, tmp_path, monkeypatch):
    monkeypatch.setattr(latent, "MOST_POINTS", 30)
    monkeypatch.setattr(suggestions, "MOST_SOURCES", 10)
    monkeypatch.setattr(page, "MOST_CHARTED_RELATIONS", 1)
    assert "end in .html" in hvgae("report -o edges.csv", planted_run, fails=True).output
    hvgae("report", planted_run)
    text = (tmp_path / "report.html").read_text("utf-8")
    assert re.search(r"t-SNE of 3\d of 222 nodes", text)
    places = json.loads(re.search(r'id="places"[^>]*>(.*?)</script>', text)[1])
    assert len({(kind, node) for kind, node, *_ in places}) == 222  # those that are not drawn can be found too
    assert all(part in text for part in ("sample of 10 of 120 sources", "1 largest of 3"))
    shown = [section for section in SECTIONS if section != "attention"]  # this model has none
    assert re.findall(r'<section id="(\w+)"', text) == re.findall(r'<a href="#(\w+)">[A-Z]', text) == shown


@pytest.mark.parametrize("codes", [np.ones((5, 3)), np.arange(4.0)[:, None], np.eye(2), np.eye(3)])
def test_degenerate_embeddings_still_give_a_map(codes):
    points = t_sne(codes)
    assert points.shape == (len(codes), 2) and np.isfinite(points).all()
