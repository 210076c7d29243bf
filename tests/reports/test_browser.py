"""The report and the lookup page in Chromium. They are one module so that they share one browser and one server."""

import csv
import io
import re
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np
import pyarrow as pa
import pytest

import dgl_hvgae as hv
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.reports import suggestions
from dgl_hvgae.server import create_app
from dgl_hvgae.server.notices import routing_warnings
from dgl_hvgae.server.search import NodeSearch, fold
from dgl_hvgae.storage.formulas import escape_formulas
from tests.reports.browsing import PHONE, beyond_the_edge, cells, downloaded, serving, swipe, watched_tab
from tests.reports.names import FORMULA, NAME, ODD_ID, RELATION, TYPE
from tests.server.clients import TOKEN

STORED = Path(__file__).parents[1] / "storage" / "format3"
RUNS = {"forecast": STORED / "runs" / "forecast", "triples": STORED / "knowledge-graph"}
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser")  # the first takes half the time
FLAGS = ["--disable-gpu", "--disable-software-rasterizer"]
FAILURE = "The probabilities of 'likes' failed their check."


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = next(filter(None, map(shutil.which, BROWSERS)), None)
    if chromium is None:
        pytest.skip(f"The browser tests need one of these on the PATH: {', '.join(BROWSERS)}.")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=FLAGS) as opened:
        yield opened


@pytest.fixture(scope="module")
def server(browser, trained, tmp_path_factory):
    """`/marked` has markup in its names and a failed check, and `/forecast` has a token."""
    calibration = trained.calibration.with_failures({trained.relation(RELATION): [FAILURE]}, {}).to_dict()
    run = tmp_path_factory.mktemp("lookup") / "run"
    type(trained)(trained.model, trained.data, trained.config, [], {}, calibration).save(run)
    apps = {name: create_app(path, TOKEN if name == "forecast" else None) for name, path in RUNS.items()}
    with serving({"marked": create_app(run), **apps}) as address:
        yield address


@pytest.fixture(scope="module")
def report_tab(browser, report):
    tab = watched_tab(browser, report.as_uri(), offline=True)
    tab.goto(report.as_uri())
    return tab


@pytest.fixture(scope="module")
def lookup_tab(browser, server):
    return watched_tab(browser, server)


@pytest.fixture
def page(report_tab):
    """The report with no search. Drawing it again would cost seconds."""
    report_tab.evaluate("import('address.js').then(({ go }) => go(new URLSearchParams()))")
    yield report_tab
    assert not report_tab.faults


@pytest.fixture
def lookup(lookup_tab):
    with routing_warnings():  # the server's lifespan would do this, but pytest undoes it after each test
        yield lookup_tab
    assert not lookup_tab.faults


def search(tab, text, field="#search"):
    tab.fill(field, text)
    tab.press(field, "Tab")


def settled(tab, title):
    tab.get_by_role("heading", level=1, name=title, exact=True).wait_for()
    tab.locator("[aria-busy=true]").first.wait_for(state="detached")


class TestReport:
    def test_charts_draw_offline_and_markup_stays_text(self, page):
        assert page.locator(".plot").count() == page.locator(".plot .svg-container").count() == 13
        assert page.title() == f"{NAME}: hvgae report"
        assert page.locator("script:not([type])").count() == 1 and page.locator("i").count() == 0
        assert TYPE in page.locator("#map .legendtext").all_text_contents()
        assert TYPE in page.locator("#schema .annotation-text").all_text_contents()

    def test_the_map_names_a_node_on_hover_and_finds_one(self, page):
        point = page.evaluate(
            """() => {
                const plot = document.querySelector("#map .plot");
                const curveNumber = plot.data.findIndex((trace) => trace.name === "user");
                const { hovertext, x, y } = plot.data[curveNumber];
                const pointNumber = hovertext.findIndex((text) => text.includes("script"));
                Plotly.Fx.hover(plot, [{ curveNumber, pointNumber }]);
                return [x[pointNumber], y[pointNumber]];
            }"""
        )
        assert page.locator("#map .hovertext").text_content() == f"{NAME}user"
        search(page, "script", "#map-search")
        assert page.locator("#map .annotation-text").text_content() == NAME[:35] + "…"
        [flag] = page.locator("#map .plot").evaluate("plot => plot.layout.annotations")
        assert [flag["x"], flag["y"]] == point

    def test_search_finds_the_models_own_predictions(self, page, trained):
        search(page, "<script>", "#source")
        page.select_option("#relation", RELATION)
        expected = trained.predict(RELATION, suggestions.PER_SOURCE, sources=["0"], why=True)
        assert [(row[0], row[2], row[4]) for row in cells(page, "#rows")] == [
            (f"{NAME} 0", f"{row.target_name} {row.target}", row.why) for row in expected.itertuples()
        ]
        page.locator("#rows summary").first.click()
        page.locator("#rows .drawing").wait_for()
        assert page.locator("#rows .box.end").all_text_contents() == [NAME, expected.target_name[0]]
        assert "that B likes A" in page.inner_text(".key")

    @pytest.mark.parametrize(
        ("query", "source"), [("1", "user 1"), ("User 1", "user 1"), ("ZOE O’NEIL", "Zoë O'Neil 2")]
    )
    def test_exact_matches_come_first_and_no_other_number_does(self, page, query, source):
        search(page, query)
        rows = cells(page, "#rows")
        assert page.locator("#rows .group").first.text_content() == "The source is an exact match"
        assert source in [row[0] for row in rows[:9]]
        assert all(any(row[end] == source or row[end].endswith(" 1") for end in (0, 2)) for row in rows)

    def test_rows_that_only_mention_a_node_stay_apart(self, page):
        search(page, "script")
        direct = cells(page, "#rows")
        assert direct and all(NAME in row[0] + row[2] for row in direct)
        passed = page.locator("#rows summary bdi:not(:last-child)").all_text_contents()
        film = next(name for name in passed if name.startswith("Film"))
        search(page, film)
        assert all(film in row[0] + row[2] for row in cells(page, "#rows"))
        page.check("#mentions")
        found = downloaded(page, "#download")
        is_direct = [film in (row["source_name"], row["target_name"]) for row in found]
        assert is_direct == sorted(is_direct, reverse=True) and not is_direct[-1] and film in found[-1]["why"]

    def test_back_and_forward_restore_the_search_and_the_page(self, page):
        first = cells(page, "#rows")
        page.get_by_role("button", name="Next").click()
        second = cells(page, "#rows")
        assert len(first) == len(second) == 25 and first != second
        page.locator("#search").press_sequentially("zoe")
        found = cells(page, "#rows")
        page.go_back()
        assert page.input_value("#search") == "" and cells(page, "#rows") == second
        page.go_forward()
        assert page.input_value("#search") == "zoe" and cells(page, "#rows") == found != second

    def test_the_download_has_every_page_and_no_formula(self, page):
        found = downloaded(page, "#download")
        assert len(found) == (60 + 60 + 48) * suggestions.PER_SOURCE
        assert {row["source_name"] for row in found} >= {f"'{FORMULA}", "Zoë O'Neil", NAME}

    def test_on_a_phone_no_chart_traps_a_swipe_and_reasons_fit(self, page):
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert not beyond_the_edge(page, "#rows td, #schema .annotation")
        for part in ("#verdict .plot", "#training .plot", "#calibration .plot", "#map .plot", "#rows tr.row"):
            swipe(page, page.locator(part).first)

    def test_paper_cuts_off_no_chart_or_row(self, page):
        search(page, "(195", "#target")
        found = int(page.inner_text("#matches").split()[0])
        # This listener is the last, so it sees what the browser goes on to print.
        page.evaluate(
            """addEventListener("beforeprint", () => {
                const all = (selector) => [...document.querySelectorAll(selector)];
                const right = (node) => node.getBoundingClientRect().right;
                window.printed = {
                    rows: all("#rows tr.row").length,
                    width: document.body.clientWidth,
                    misfits: all(".plot").map((plot) => Math.abs(right(plot.querySelector("svg")) - right(plot))),
                    overhangs: all("td, th, .plot").map((each) => right(each) - right(document.body)),
                    unseen: all(".scroll, #rows").map((box) => box.scrollHeight - box.clientHeight),
                };
            })"""
        )
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 1300, "height": 400})
        try:
            assert page.pdf(format="A4", page_ranges="1").startswith(b"%PDF")
        finally:
            page.set_viewport_size(PHONE)
            page.emulate_media(media="null")
        printed = page.evaluate("printed")
        assert printed["rows"] == found > len(cells(page, "#rows")) == 25
        assert printed["width"] <= 704  # A4 less its margins
        assert max(printed["misfits"]) <= 1 and max(printed["overhangs"]) <= 1 and max(printed["unseen"]) <= 1


def test_no_edges_of_a_drawn_reason_cross(page):
    rng = np.random.default_rng(0)
    reasons = [[["start", *rng.choice(list("abc"), rng.integers(3)), "end"] for _ in range(3)] for _ in range(200)]
    drawings = page.evaluate(
        """async (reasons) => {
            const { drawPaths } = await import("reason.js");
            const path = (nodes) => ({ nodes, steps: nodes.slice(1).map(() => ({ verb: "likes", way: 1 })) });
            const ends = (line) => ["y1", "x1", "x2"].map((name) => parseFloat(line.getAttribute(name)));
            return reasons.map((paths) => [...drawPaths(paths.map(path), String).querySelectorAll("line")].map(ends));
        }""",
        reasons,
    )
    for lines in drawings:
        assert lines
        for (height, _, end), (next_height, _, next_end) in pairwise(sorted(lines)):
            assert height < next_height or end <= next_end


class TestLookup:
    def test_a_node_is_found_by_keyboard_with_the_models_answers(self, lookup, server, trained):
        lookup.goto(f"{server}/marked/")
        settled(lookup, "Look up a node")
        lookup.keyboard.type("script")
        lookup.keyboard.press("Enter")
        settled(lookup, NAME)
        assert lookup.evaluate("document.activeElement.tagName") == "H1" and lookup.title() == f"{NAME} · {NAME}"
        expected = trained.predict(RELATION, 100, sources=["0"])
        shown = cells(lookup, "#suggestions")
        assert [row[0] for row in shown] == [f"{row.target_name} {row.target}" for row in expected[:10].itertuples()]
        np.testing.assert_allclose([float(row[1][:-1]) / 100 for row in shown], expected.probability[:10], 0.06)
        assert lookup.inner_text("#suggestions .bad") == FAILURE
        assert [row["target"] for row in downloaded(lookup, "#suggestions .controls button")] == list(expected.target)
        similar = [row["similar"] for row in downloaded(lookup, "#similar .controls button")]
        assert similar[:10] == list(trained.similar("0", "user").similar)
        links = trained.data.links[trained.relation(RELATION)]
        linked = [int(row["id"]) for row in downloaded(lookup, "#links .controls button")]
        assert linked == links.target[links.source == 0].tolist()

        lookup.locator("#suggestions .action button").first.click()
        lookup.locator(".drawing").wait_for()
        paths = trained.explain(RELATION, "0", expected.target[0], paths=3).paths
        assert lookup.locator(".drawing ~ ul").first.locator("li").all_text_contents() == [path.text for path in paths]
        assert set(lookup.locator(".box a").all_text_contents()) == {str(node) for path in paths for node in path.nodes}
        assert lookup.locator("main :is(script, i)").count() == 0 and not beyond_the_edge(lookup, "td, .box")
        swipe(lookup, lookup.locator(".drawing"))

    def test_the_address_holds_the_state(self, lookup, server, trained):
        lookup.goto(f"{server}/marked/?{urlencode({'type': TYPE, 'id': 1})}")
        settled(lookup, "Film Ba (1951)")
        lookup.select_option("#suggestions select", f"in:{RELATION}")
        lookup.locator("#suggestions").get_by_role("button", name="Next").click()
        settled(lookup, "Film Ba (1951)")
        sources = trained.predict(RELATION, 20, targets=["1"]).source[10:]
        shown = cells(lookup, "#suggestions")
        assert [row[0].split()[-1] for row in shown] == list(sources)
        lookup.locator("#suggestions tr.row a").first.click()
        lookup.get_by_text(f"Type user, id {sources.iloc[0]}.").wait_for()
        for move in (lookup.go_back, lookup.reload):
            move()
            settled(lookup, "Film Ba (1951)")
            assert cells(lookup, "#suggestions") == shown
        lookup.goto(f"{server}/marked/?type=user&id=nobody")
        assert "no user with the id 'nobody'" in lookup.inner_text("main [role=alert]")

    def test_an_odd_id_has_an_address_and_its_known_links_have_reasons(self, lookup, server, trained):
        lookup.goto(f"{server}/marked/?{urlencode({'q': ODD_ID})}")
        lookup.locator(".results a").first.click()
        settled(lookup, FORMULA)
        assert parse_qs(urlsplit(lookup.url).query) == {"type": ["user"], "id": [ODD_ID]}
        listed = downloaded(lookup, "#suggestions .controls button")
        assert {(row["source"], row["source_name"]) for row in listed} == {(ODD_ID, f"'{FORMULA}")}
        lookup.select_option("#links select", f"out:{RELATION}")
        settled(lookup, FORMULA)
        lookup.locator("#links .action button").first.click()
        lookup.get_by_text("If this link were not known").wait_for()
        paths = trained.explain(RELATION, ODD_ID, lookup.locator("#links .id").first.text_content(), paths=3).paths
        assert lookup.locator(".drawing ~ ul").first.locator("li").all_text_contents() == [path.text for path in paths]

    def test_a_slow_answer_is_announced_and_dropped_on_leaving(self, lookup, server):
        lookup.goto(f"{server}/marked/?type=user&id=1")
        settled(lookup, "user 1")
        lookup.route(re.compile("/(predict|explain)$"), lambda route: None)  # these never get an answer
        try:
            lookup.locator("#suggestions .controls button").click()
            lookup.get_by_text("Preparing the file…").wait_for()
            lookup.locator("#suggestions .action button").first.click()
            lookup.get_by_text("Working out the reasons…").wait_for()
            with lookup.expect_event("requestfailed", lambda request: request.url.endswith("/explain")):
                lookup.locator("#similar tr.row a").first.click()
            lookup.get_by_text("Finding the suggestions…").wait_for()
            lookup.locator("#links tr.row").first.wait_for()
        finally:
            lookup.goto("about:blank")
            lookup.unroute_all()

    def test_a_forecast_asks_for_its_token_and_gives_reasons_in_words(self, lookup, server):
        model, addresses = hv.load_model(RUNS["forecast"]), []
        source_type = model.targets[0].source_type
        source = model.data.nodes[source_type].ids[0].as_py()
        lookup.on("request", lambda request: addresses.append(request.url))
        lookup.goto(f"{server}/forecast/?{urlencode({'type': source_type, 'id': source})}")
        for token, cause in (("wrong", "needs its token"), (TOKEN, "token is wrong")):
            lookup.get_by_text(cause).wait_for()
            lookup.keyboard.type(f"{token}\n")
        lookup.locator("#suggestions .action button").first.click()
        expected = model.predict(sources=[source], why=True)
        assert [row[1] for row in cells(lookup, "#suggestions")] == list(expected.why)
        assert (
            lookup.locator(".detail li").first.text_content()
            == model.explain(None, source, expected.target[0]).reasons[0]
        )
        assert not any(TOKEN in address for address in [*addresses, lookup.url])

    def test_a_knowledge_graph_is_asked_from_either_end(self, lookup, server):
        model = hv.load_model(RUNS["triples"])
        relation = next(each for each in model.targets if model.data.links[each].directed)
        node = model.data.nodes[relation.target_type].ids[model.data.links[relation].target[0]].as_py()
        best = model.predict(relation, 1, targets=[node]).source[0]
        state = {
            "type": relation.target_type,
            "id": node,
            "suggestions": f"in:{relation.name}",
            "suggestions-why": best,
        }
        lookup.goto(f"{server}/triples/?{urlencode(state)}")
        lookup.locator(".drawing").wait_for()
        paths = model.explain(relation, best, node, paths=3).paths
        assert lookup.locator(".drawing ~ ul").first.locator("li").all_text_contents() == [path.text for path in paths]


class TestRulesThatPythonHasToo:
    @pytest.fixture
    def texts(self):
        rng, pieces = np.random.default_rng(0), [*"aAbÉéßøİΣς1２ﬁ가'’´ \xa0\t\n-_.,(|!+=@\"é", "user ", "10", "e5", "%"]
        return list(dict.fromkeys("".join(rng.choice(pieces, rng.integers(1, 5))) for _ in range(600)))

    def test_folding_and_ranking(self, page, texts):
        ids, names, queries = texts[:250], texts[200:450], [*texts[::9], "1", "user 1", "a b"]
        folded, found = page.evaluate(
            """async ([texts, nodes, queries]) => {
                const { fold, NodeSearch } = await import("search.js");
                const search = new NodeSearch(nodes.map(([id, name]) => ({ type: "user", id, name })));
                const ranks = (query) => [...search.find(query)].map(([{ id }, rank]) => [id, rank]);
                return [texts.map(fold), queries.map(ranks)];
            }""",
            [texts, list(map(list, zip(ids, names, strict=True))), queries],
        )
        assert folded == fold(pa.array(texts)).to_pylist()
        search = NodeSearch(Dataset({"user": replace(Nodes(pa.array(ids)), names=pa.array(names))}, {}))
        for query, expected in zip(queries, found, strict=True):
            assert [[node.id, rank] for node, rank in search.find(query, 1000)] == expected, query

    def test_formulas(self, page, texts):
        texts = [text for text in texts if "\xa0" not in text]  # JavaScript also looks past such a space
        written = page.evaluate(
            "all => import('csv.js').then(({ toCsv }) => toCsv(all.map((text) => ({ text }))))", texts
        )
        read = [row[0] for row in csv.reader(io.StringIO(written, newline=""))][1:]
        assert read == escape_formulas(pa.array(texts)).to_pylist() != texts
