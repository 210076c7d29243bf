"""Answers that need a second graph hold up no others, and take bounded time and memory."""

import asyncio
import gc
import threading
from pathlib import Path

import pytest

from dgl_hvgae.api.rebuilds import supervisor
from dgl_hvgae.api.scored_graph import ScoredGraph
from dgl_hvgae.server import limits
from dgl_hvgae.server.rebuilder import Rebuilder
from tests.graphs import LIKES
from tests.server.clients import cause, client_of, rows

pytestmark = pytest.mark.filterwarnings("ignore::dgl_hvgae.errors.HvgaeWarning")
ASK = {"relation": "likes", "sources": "user1"}


@pytest.fixture
def link(planted_model):
    data = planted_model.data
    return [data.nodes[end].ids[of[0]].as_py() for end, of in zip(LIKES.ends(), data.links[LIKES].ends(), strict=True)]


def test_only_they_wait_for_the_thread_and_not_for_long(planted_run, link, monkeypatch):
    done, pair = threading.Event(), dict(zip(("source", "target"), link, strict=True))
    monkeypatch.setattr(limits, "REBUILD_WAIT_SECONDS", 0.01)
    with client_of(planted_run) as client:
        client.portal.start_task_soon(client.app.state.service.rebuilder.ask, done.wait)
        try:
            [new, *_] = rows(client, "/predict", **ASK, why=True)
            assert rows(client, "/explain", relation="likes", source="user1", target=new["target"])
            assert rows(client, "/predict_pairs", relation="likes", pairs=[["user1", new["target"]]])
            assert rows(client, "/predict", relation="likes", like="item1")
            assert "nobody" in cause(client.post("/predict", json=ASK | {"sources": "nobody"}))
            for path, body in [
                ("/predict", ASK | {"include_known": True}),
                ("/predict", ASK | {"intervals": True}),
                ("/predict", {"relation": "likes", "like": "user1", "reverse": True}),
                ("/predict_pairs", {"relation": "likes", "pairs": [link]}),
                ("/predict_relations", pair),
                ("/explain", {"relation": "likes", **pair}),
            ]:
                assert "busy" in cause(client.post(path, json=body), 429)
        finally:
            done.set()


def test_a_forecast_builds_no_graph_for_a_visitor_on_the_other_threads(monkeypatch):
    client = client_of(Path(__file__).parents[1] / "storage/format3/runs/forecast")
    model = client.app.state.service.served.model
    relation = model.targets[0]
    body = {"relation": relation.name, "like": model.data.nodes[relation.source_type].ids[0].as_py(), "reverse": True}
    monkeypatch.setattr(limits, "SLOW_WAITING", 0)
    assert "busy" in cause(client.post("/predict", json=body), 429)


@pytest.mark.parametrize(("room", "built"), [(1 << 40, 1), (-(1 << 40), 2)])
def test_hidden_graphs_are_kept_within_the_limit(planted_run, link, monkeypatch, room, built):
    hiding, calls = ScoredGraph.hiding, []
    monkeypatch.setattr(limits, "KEPT_BYTES", room)
    monkeypatch.setattr("dgl_hvgae.api.known_pairs._has_room", lambda: True)
    monkeypatch.setattr(ScoredGraph, "hiding", lambda *args: calls.append(1) or hiding(*args))
    client = client_of(planted_run)
    first, second = (rows(client, "/predict_pairs", relation="likes", pairs=[link]) for _ in range(2))
    assert first == second and len(calls) == built


def test_work_stops_at_its_next_graph_once_its_client_has_left(caplog):
    begun, left, done = threading.Event(), threading.Event(), []

    def work():
        for fold in range(3):
            supervisor.get().begin()
            done.append(fold)
            begun.set()
            left.wait()

    async def ask():
        rebuilder = Rebuilder()
        task = asyncio.create_task(rebuilder.ask(work))
        await asyncio.to_thread(begun.wait)
        task.cancel()
        await asyncio.wait([task])
        left.set()
        await rebuilder.ask(lambda: done.append("next"))

    asyncio.run(ask())
    gc.collect()
    assert done == [0, "next"] and not caplog.records
