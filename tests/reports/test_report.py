import html
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pyarrow as pa
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.projection import t_sne
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.reports import figures, latent, page, suggestions, write_report
from tests.graphs import planted

NAME = "<script>document.title='ran'</script>"
TYPE = "<b>it'em</b> &amp;"
RELATION = '</td><i>"likes"'
SECTIONS = ["verdict", "schema", "training", "figures", "calibration", "audit", "map", "attention", "suggestions"]


@pytest.fixture(scope="module")
def trained():
    """Markup in a node's name, a type, a relation and the dataset's name."""
    data = planted(60, 48)
    renamed = {"item": TYPE, "likes": RELATION}
    nodes = {renamed.get(name, name): own for name, own in data.nodes.items()}
    nodes["user"] = replace(nodes["user"], names=pa.array([NAME, "Zoë", *[None] * 58]))
    links = {Relation(*(renamed.get(part, part) for part in relation)): own for relation, own in data.links.items()}
    return hv.fit(replace(data, nodes=nodes, links=links, name=NAME), "hetsann", epochs=4)


@pytest.fixture(scope="module")
def report(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(trained, path)
    return path


@pytest.fixture(scope="module")
def browser(report):
    """The report, open in headless Chromium with no network. `faults` collects errors and requests."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        tab.faults = []
        tab.on("pageerror", lambda error: tab.faults.append(error))
        tab.on("console", lambda message: message.type == "error" and tab.faults.append(message.text))
        tab.on("request", lambda request: request.url != report.as_uri() and tab.faults.append(request.url))
        tab.goto(report.as_uri(), timeout=120_000)
        yield tab


def charts(path):
    return [json.loads(found) for found in re.findall(r"data-chart='([^']*)'", path.read_text("utf-8"))]


def test_the_page_shows_the_evaluation_verdict_first(trained, report):
    text = report.read_text("utf-8")
    assert re.findall(r'<section id="(\w+)"', text) == SECTIONS
    evaluation = trained.evaluate()
    verdict = html.unescape(text[: text.index('<section id="schema"')])
    assert all(sentence in verdict for sentence in evaluation.verdict)
    assert verdict.count("card unclear") == sum(not own["verdict"]["clear"] for own in evaluation.relations.values())
    assert evaluation.relations[RELATION]["ndcg@20"] in charts(report)[0]["data"][0]["x"]


def test_every_chart_is_valid_plotly(report):
    assert len([go.Figure(chart) for chart in charts(report)]) == 13


def test_a_stage_that_runs_again_gets_another_curve():
    history = [{"stage": stage, "epoch": epoch, "loss": 1.0} for stage in "abb" for epoch in (1, 2)]
    curves = figures.learning_curves(history)
    assert list(curves) == ["a", "b 1 of 2", "b 2 of 2"]
    assert all(own["data"][0]["x"] == [1, 2] for own in curves.values())


def test_each_types_attention_adds_up(trained):
    flows = latent.attention_flows(trained)
    for name in trained.data.nodes:
        shares = [(flow.share, flow.even_share) for flow in flows if flow.node_type == name]
        np.testing.assert_allclose(np.sum(shares, axis=0), 1, 1e-4)


def test_charts_draw_offline_and_markup_stays_text(browser):
    assert browser.locator(".plot").count() == browser.locator(".plot .svg-container").count() == 13
    assert browser.title() == f"{NAME}: hvgae report"
    assert browser.locator("script").count() == 2 and browser.locator("i").count() == 0
    assert TYPE in browser.locator("#map .legendtext").all_text_contents()
    assert TYPE in browser.locator("#schema .annotation-text").all_text_contents()
    assert not browser.faults


def test_the_map_names_a_node_on_hover(browser):
    browser.evaluate(
        """() => {
            const plot = document.querySelector("#map .plot");
            const curveNumber = plot.data.findIndex((trace) => trace.name === "user");
            const pointNumber = plot.data[curveNumber].hovertext.findIndex((text) => text.includes("script"));
            Plotly.Fx.hover(plot, [{ curveNumber, pointNumber }]);
        }"""
    )
    assert browser.locator("#map .hovertext").text_content() == f"{NAME}user"


def test_search_finds_the_models_own_predictions(browser, trained):
    browser.fill("#search", "zoe")
    assert 0 < browser.locator("#rows tr:visible").count() < 100
    browser.fill("#search", "<script> likes")
    rows = [row.locator("td").all_text_contents() for row in browser.locator("#rows tr:visible").all()]
    expected = trained.predict(RELATION, suggestions.PER_SOURCE, sources=["user0"], why=True)
    own = [(row[2], row[4]) for row in rows if row[:2] == [f"{NAME} user0", RELATION]]
    assert own == list(zip(expected.target, expected.why, strict=True))
    assert all(why.startswith(NAME) for _, why in own)


def test_the_command_samples_a_larger_run(hvgae, planted_run, tmp_path, monkeypatch):
    monkeypatch.setattr(latent, "MOST_POINTS", 30)
    monkeypatch.setattr(suggestions, "MOST_SOURCES", 10)
    monkeypatch.setattr(page, "MOST_CHARTED_RELATIONS", 1)
    assert "end in .html" in hvgae("report -o edges.csv", planted_run, fails=True).output
    hvgae("report", planted_run)
    text = (tmp_path / "report.html").read_text("utf-8")
    assert re.search(r"t-SNE of 3\d of 222 nodes", text)
    assert all(part in text for part in ("sample of 10 of 120 sources", "1 largest of 3", "no attention weights"))


@pytest.mark.parametrize("codes", [np.ones((5, 3)), np.arange(4.0)[:, None], np.eye(2), np.eye(3)])
def test_degenerate_embeddings_still_give_a_map(codes):
    points = t_sne(codes)
    assert points.shape == (len(codes), 2) and np.isfinite(points).all()
