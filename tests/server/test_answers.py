"""The routes give what the model's methods give."""

import asyncio
import json
import threading
import warnings
from pathlib import Path

import pandas as pd
import pytest
from starlette.requests import ClientDisconnect, Request

import dgl_hvgae as hv
from dgl_hvgae.server import lanes, limits, recent, schemas
from tests.graphs import LIKES
from tests.server.clients import FRESH, cause, client_of, records, rows

STORED = Path(__file__).parents[1] / "storage"
pytestmark = pytest.mark.filterwarnings("ignore::dgl_hvgae.errors.HvgaeWarning")


def described(found, schema):
    return all(schema.model_validate(row, strict=True) and row.keys() <= schema.model_fields.keys() for row in found)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sources": "user3"},
        {"sources": ["user9", "user1", "user9"], "top_k": 3, "missing_share": 0.3},
        {"sources": [" user4"]},
        {"sources": ["user1"], "top_k": limits.TOP_K},
        {"targets": ["item7", "item2"], "top_k": 4},
        {"reverse": True, "top_k": 1},
        {"sources": ["user2"], "coverage": 0.5},
        {"sources": ["user2"], "top_k": 2, "why": True, "intervals": True},
        {"sources": ["user2"], "top_k": 2, "via": "tagged"},
        {"like": ["item1", "item7"], "top_k": 3},
        {"like": "item1", "reverse": False, "exclude": "item2", "intervals": True},
        {"like": "user1", "reverse": True},
        {"sources": "user2", "among": ["item1", "item30", "item31"]},
        {"sources": "user2", "among": "item30"},
        {"sources": ["user2", "user3"], "exclude": [["user2", "item30"], ["user3", "item1"]], "top_k": limits.TOP_K},
        {"targets": "item2", "exclude": ["user1", "user2"]},
        {"sources": "user2", "include_known": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_predict(client, planted_model, options):
    found = rows(client, "/predict", relation="likes", **options)
    assert found and found == records(planted_model.predict("likes", **options))
    assert described(found, schemas.PairRow)


def test_the_other_routes(client, planted_model):
    pairs, ends = [["user1", "item5"], ["user0", "item2"], ["user1", "item1"]], {"source": "user1", "target": "user7"}
    for path, options, schema in [
        ("predict_pairs", {"relation": list(LIKES), "pairs": pairs}, schemas.PairRow),
        ("predict_relations", ends, schemas.RelationRow),
        ("similar", {"ids": ["item3", "item0"], "top_k": 4}, schemas.SimilarRow),
    ]:
        found = rows(client, f"/{path}", **options)
        assert found == records(
            getattr(planted_model, path)(**options | ({"relation": LIKES} if "pairs" in path else {}))
        )
        assert found and described(found, schema)
    explained = client.post("/explain", json={"relation": "follows", "paths": 2, **ends}).json()
    wanted = json.loads(json.dumps(planted_model.explain("follows", paths=2, **ends).to_dict()))
    assert explained == {"rows": [wanted], **wanted}


@pytest.mark.parametrize("run", ["format1/runs/evidence", "format3/runs/forecast", "format3/knowledge-graph"])
def test_every_kind_of_run(run):
    model, client = hv.load_model(STORED / run), client_of(STORED / run)
    name = model.targets[0].name
    [first, *_] = wanted = records(model.predict(name, 2, why=True).head(2))
    assert rows(client, "/predict", relation=name, top_k=2, why=True)[:2] == wanted
    assert described(wanted, schemas.PairRow)
    options = {"top_k": 3, "targets": [first["target"]]}
    assert rows(client, "/predict", relation=name, **options) == records(model.predict(name, **options))
    explained = client.post("/explain", json={"relation": name, "source": first["source"], "target": first["target"]})
    assert explained.json()["probability"] == pytest.approx(first["probability"], rel=1e-3)
    visitor = {"like": first["target"], "top_k": 3}
    assert rows(client, "/predict", relation=name, **visitor) == records(model.predict(name, **visitor))
    if model.config.horizon:
        assert "forecast" in cause(client.post("/predict", json={"coverage": 0.5}))


def test_an_id_may_be_a_number(tmp_path):
    links = [("user", user, "likes", "item", (user + step) % 12) for user in range(20) for step in range(5)]
    table = pd.DataFrame(links, columns=["source_type", "source", "relation", "target_type", "target"])
    hv.fit(table, "popularity").save(tmp_path / "run")
    client = client_of(tmp_path / "run")
    as_text = rows(client, "/predict", sources=["7", "3"])
    assert as_text and as_text == rows(client, "/predict", sources=[7, 3.0])
    assert "all its digits" in cause(client.post("/predict", json={"sources": [1e17]}))


def test_warnings_reach_each_client_and_not_the_log(planted_run):
    body = {"relation": "likes", "sources": ["user1"]}
    with warnings.catch_warnings(record=True) as shown, client_of(planted_run) as client:
        client.app.state.service.served.model.calibration.of(LIKES).failures[:] = ["They failed their check."]
        for more in ({}, {}, {"why": True}):
            assert client.post("/predict", json=body | more, headers=FRESH).json()["warnings"] == [
                "They failed their check."
            ]
        assert client.post("/similar", json={"ids": "user1"}).json()["warnings"] == []
    assert not [each for each in shown if each.category is hv.HvgaeWarning]


def test_waiting_requests_share_a_call_and_keep_their_own_answers(planted_run, planted_model, monkeypatch):
    service, calls = client_of(planted_run).app.state.service, []
    model, predict = service.served.model, service.served.model.predict_blocks
    monkeypatch.setattr(model, "predict_blocks", lambda *args, **more: calls.append(more) or predict(*args, **more))
    asked = [(["user1"], 3), (["user5", "user1", "user5"], 3), (["user2", "nobody"], 3), (["user1"], 2)]
    asked += [([f"user{row}"], 3) for row in range(40)]

    async def ask():
        busy = threading.Event()
        service.quick.submit(busy.wait)
        tasks = [asyncio.create_task(service.batcher.ask(model, LIKES, ids, {"top_k": k})) for ids, k in asked]
        await asyncio.sleep(0)
        tasks.pop().cancel()  # a client that leaves takes no other's answer with it
        busy.set()
        return await asyncio.gather(*tasks)

    for (ids, k), answer in zip(asked[:-1], asyncio.run(ask()), strict=True):
        if "nobody" in ids:
            assert answer is None
        else:
            found, wanted = pd.DataFrame(json.loads(answer)["rows"]), planted_model.predict(LIKES, k, sources=ids)
            pd.testing.assert_frame_equal(found, wanted, check_dtype=False, rtol=1e-5)
    assert len(calls) == 3


def test_slow_requests_hold_up_no_quick_one_and_their_queue_is_bounded(planted_run):
    done, quick = threading.Event(), {"relation": "likes", "sources": "user1"}
    with client_of(planted_run) as client:

        async def fill():
            for _ in range(limits.SLOW_WAITING):
                client.app.state.service.slow.submit(done.wait)

        try:
            client.portal.call(fill)
            assert client.get("/health").status_code == 200
            assert rows(client, "/predict", **quick) and rows(client, "/similar", ids="item1")
            for slow in (quick | {"why": True}, {"relation": "likes", "targets": "item1"}):
                assert "Try again" in cause(client.post("/predict", json=slow), 429)
        finally:
            done.set()


def test_work_for_a_client_that_has_left_is_dropped(monkeypatch):
    monkeypatch.setattr(lanes, "LOOK_SECONDS", 0)
    lane, busy, done = lanes.Lane("test", 1, 2), threading.Event(), []

    async def left():
        return {"type": "http.disconnect"}

    async def ask():
        first = lane.submit(busy.wait)
        with pytest.raises(ClientDisconnect):
            await lanes.while_connected(Request({"type": "http"}, left), lane.submit(lambda: done.append("left")))
        await asyncio.sleep(0)
        busy.set()
        await asyncio.gather(first, lane.submit(lambda: done.append("stayed")))

    asyncio.run(ask())
    assert done == ["stayed"]


def test_a_recent_answer_is_reused_unless_the_client_says_no(planted_run, monkeypatch):
    client, body = client_of(planted_run), {"relation": "likes", "sources": "user1"}
    first = client.post("/predict", json=body).content
    monkeypatch.setattr(client.app.state.service.served.model, "predict_blocks", None)
    assert client.post("/predict", json=body).content == first
    with pytest.raises(TypeError):
        client.post("/predict", json=body, headers=FRESH)


def test_recent_answers_have_a_bound():
    answers, size = recent.RecentAnswers(), recent.LARGEST_ANSWER
    for key in range(200):
        answers.put(key, bytes(size))
        assert answers.get(0)
    kept = [key for key in range(200) if answers.get(key)]
    assert len(kept) * size <= recent.MOST_BYTES and 199 in kept and 1 not in kept


def test_openapi_describes_every_route_and_nothing_loads_from_outside(client):
    schema = client.get("/openapi.json").json()
    assert set(schema["paths"]) == {
        "/health",
        "/predict",
        "/predict_pairs",
        "/predict_relations",
        "/similar",
        "/explain",
    }
    body = schema["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert body["properties"]["top_k"]["anyOf"][0]["maximum"] == limits.TOP_K and "$ref" not in json.dumps(body)
    assert "probability" in schema["components"]["schemas"]["PairRow"]["required"]
    assert {client.get(path).status_code for path in ("/docs", "/redoc")} == {404}
    assert described([client.get("/health").json()], schemas.Health)
