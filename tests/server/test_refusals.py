"""Bad requests get a 4xx that names the cause."""

import asyncio
import json

import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from dgl_hvgae.errors import InputError
from dgl_hvgae.server import bodies, create_app, limits
from tests.server.clients import JSON, TOKEN, cause, client_of

pytestmark = pytest.mark.filterwarnings("ignore::dgl_hvgae.errors.HvgaeWarning")
ASK = {"relation": "likes", "sources": ["user1"]}
USERS = [f"user{row}" for row in range(120)]
ROUTES = {
    "/predict": (bodies.Predict, ASK),
    "/predict_pairs": (bodies.PredictPairs, {"relation": "likes", "pairs": [["user1", "item2"]]}),
    "/predict_relations": (bodies.PredictRelations, {"source": "user1", "target": "item2"}),
    "/similar": (bodies.Similar, {"ids": ["user1"]}),
    "/explain": (bodies.Explain, {"relation": "likes", "source": "user1", "target": "item2"}),
}
WORDS = st.sampled_from(["user1", "item2", "likes", "follows", "user", "", "\0", "\ud800", "a:b:c", "::"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.just(10**400) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        (b"", "not valid JSON"),
        (b"\xff\xfe{\0}\0", "not valid JSON"),
        (b'{"missing_share": NaN}', "not valid JSON"),
        (b'{"sources": ["\\ud800"]}', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"top_k": ' + b"9" * 10_000 + b"}", "not valid JSON"),
        (b'{"sources": [1e999]}', "sources must be an id"),
        (b"[]", "JSON object"),
    ],
    ids=range(8),
)
def test_bad_json(client, raw, said):
    assert said in cause(client.post("/predict", content=raw, headers=JSON))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"topk": 3}, "Did you mean 'top_k'?"),
        ({"top_k": 0}, "top_k must be a whole number from 1 to 1,000"),
        ({"top_k": True}, "got true"),
        ({"top_k": limits.TOP_K + 1}, "got 1001"),
        ({"why": "no"}, "why must be true or false"),
        ({"sources": []}, "1 to 1,000 ids"),
        ({"sources": USERS * 9}, "got a list of 1,080"),
        ({"sources": [*USERS, None]}, "got null at position 120"),
        ({"sources": ["user1", "nobody"]}, "no user with the id 'nobody'"),
        ({"targets": ["item1"]}, "Either sources"),
        ({"relation": "like"}, "Did you mean"),
        ({"relation": None}, "Name the relation"),
        ({"sources": USERS, "top_k": 1000}, "120,000 rows"),
        ({"sources": None, "top_k": 1000}, "120,000 rows"),
        ({"sources": USERS, "why": True}, "a request with why may ask for 1,000"),
        ({"sources": USERS, "coverage": 0.9, "intervals": True}, "a request with intervals"),
    ],
)
def test_bad_arguments(client, changes, said):
    assert said in cause(client.post("/predict", json=ASK | changes))


def test_a_list_for_every_source_has_the_limit_of_named_ones(client, monkeypatch):
    monkeypatch.setattr(limits, "QUERIES", 100)
    assert "each of the 120 nodes" in cause(client.post("/predict", json={"relation": "likes", "top_k": 1}))


def test_no_request_names_a_file(client, tmp_path):
    (file := tmp_path / "pairs.csv").write_text("source,target\nuser1,item2\n")
    for path, (body, good) in ROUTES.items():
        for name in body.model_fields:
            for value in (str(file), [str(file)]):
                answer = client.post(path, json=good | {name: value})
                # As an id, the name is one of no node, which `among` and `exclude` may pass over.
                assert answer.status_code == 400 or (name in ("among", "exclude") and isinstance(value, list))
    there, absent = (client.post("/predict", json=ASK | {"among": f"{file}{more}"}).text for more in ("", "x"))
    assert there == absent.replace("csvx", "csv")


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_no_body_is_a_server_error(client, data):
    path = data.draw(st.sampled_from(list(ROUTES)))
    body, good = ROUTES[path]
    changes = data.draw(st.dictionaries(st.sampled_from(list(body.model_fields)), VALUES, min_size=1, max_size=2))
    answer = client.post(path, content=json.dumps(good | changes), headers=JSON)
    assert answer.status_code == 200 or cause(answer)


def test_paths_and_methods(client):
    assert "/openapi.json" in cause(client.get("/../run.json"), 404)
    assert "method" in cause(client.get("/predict"), 405)


def test_a_large_body_is_refused_before_it_is_all_read(client):
    assert "4 MiB" in cause(client.post("/predict", content=bytes(limits.BODY_BYTES + 1), headers=JSON), 413)
    headers, chunks, sent = [(b"host", b"localhost"), (b"content-type", b"application/json")], [], []

    async def endless():
        chunks.append(1)
        return {"type": "http.request", "body": b" " * (1 << 20), "more_body": True}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/predict", "headers": headers, "query_string": b""}
    asyncio.run(client.app(scope, endless, send))
    assert sent[0]["status"] == 413 and len(chunks) == 5


def test_only_a_loopback_host_is_answered(client):
    for host in ("localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8000"):
        assert client.get("/health", headers={"Host": host}).status_code == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80", "localhost@a.example", ""):
        assert "Host" in cause(client.get("/health", headers={"Host": host}), 403)


def test_another_site_cannot_ask(client):
    for kind in ("text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"):
        assert "JSON" in cause(client.post("/predict", content=json.dumps(ASK), headers={"Content-Type": kind}), 415)
    for headers in ({"Origin": "http://localhost:9000"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}):
        assert "another site" in cause(client.post("/predict", json=ASK, headers=headers), 403)
    for headers in ({"Origin": "http://localhost:8000"}, {"Sec-Fetch-Site": "same-origin"}):
        assert client.post("/predict", json=ASK, headers=headers).status_code == 200


def test_with_no_token_it_answers_on_loopback_only(client):
    elsewhere = TestClient(client.app, base_url="http://192.0.2.1")  # the address that it is told it listens on
    assert "loopback only" in cause(elsewhere.get("/health", headers={"Host": "localhost"}), 403)


@pytest.mark.parametrize("loopback", [True, False])
def test_a_token_guards_all_that_tells_of_the_run(planted_run, loopback):
    client, right = client_of(planted_run, token=TOKEN, loopback=loopback), {"Authorization": f"Bearer {TOKEN}"}
    assert client.post("/predict", json=ASK, headers=right).status_code == 200
    for wrong in (f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer", b"Bearer \xff"):
        assert "wrong" in cause(client.post("/predict", json=ASK, headers={"Authorization": wrong}), 401)
    for path in (f"/predict?token={TOKEN}", "/openapi.json", "/health/../predict", "/nowhere"):
        assert "needs its token" in cause(client.get(path), 401)
    assert client.get("/health").json() == {"status": "ok"}
    assert "version" in client.get("/health", headers=right).json()
    assert client.get("/openapi.json", headers=right).json()["security"] == [{"token": []}]
    assert client.get("/health", headers={"Host": "other.example"}).status_code == (403 if loopback else 200)


@pytest.mark.parametrize("token", [None, "", "short", f"{TOKEN}\n{TOKEN}"])
def test_beyond_loopback_it_needs_a_good_token(token):
    with pytest.raises(InputError, match="token"):
        create_app("never opened", token, loopback=False)
