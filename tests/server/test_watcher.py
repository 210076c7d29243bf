"""A replaced run is taken up, and a damaged one is not. The tests take the watcher's looks themselves."""

import shutil
import weakref

import pytest

import dgl_hvgae as hv
from dgl_hvgae.server import watcher
from tests.graphs import planted
from tests.server.clients import client_of, records, rows

pytestmark = pytest.mark.filterwarnings("ignore::dgl_hvgae.errors.HvgaeWarning")
ASK = {"relation": "likes", "sources": ["user1"]}


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    path = tmp_path_factory.mktemp("newer") / "run"
    hv.fit(planted(seed=1), "popularity", targets="likes").save(path)
    return path


def look(client, times=2):
    for _ in range(times):
        client.app.state.watcher.poll()
    return client.get("/health").json()


def answer(client):
    return client.post("/predict", json=ASK).json()["rows"]


def by_force(run, newer):
    hv.load_model(newer).save(run, force=True)


def by_renaming(run, newer):
    run.rename(run.with_name("older"))
    shutil.copytree(newer, run.with_name("next")).rename(run)


def by_a_link(run, newer):
    run.rename(run.with_name("older"))
    run.symlink_to(newer)


def by_copying_over(run, newer):
    shutil.copytree(newer, run, dirs_exist_ok=True)


@pytest.mark.parametrize("replace", [by_force, by_renaming, by_a_link, by_copying_over])
def test_a_replaced_run_is_taken_up_and_the_old_one_freed(own_run, newer, replace):
    client = client_of(own_run)
    before, version, old = answer(client), look(client)["version"], weakref.ref(client.app.state.service.served.model)
    replace(own_run, newer)
    assert rows(client, "/predict", **ASK) == before
    health = look(client, 3)
    assert health["version"] != version and health["problem"] is None and old() is None
    assert before != answer(client) == records(hv.load_model(newer).predict(**ASK))


def test_a_damaged_run_is_reported_once_and_the_old_one_stays(own_run, newer, caplog):
    client = client_of(own_run)
    before, version = answer(client), look(client)["version"]
    caplog.clear()
    shutil.copyfile(newer / "hvgae.json", own_run / "hvgae.json")  # a copy that has got no further
    for file in own_run.glob("*.safetensors"):
        file.write_bytes(b"")
    health = look(client, 5)
    assert health["version"] == version and "is damaged" in health["problem"]
    assert [record.message for record in caplog.records] == [health["problem"]]
    assert rows(client, "/predict", **ASK) == before and rows(client, "/similar", ids="tag1")
    shutil.rmtree(own_run)
    assert "does not exist" in look(client)["problem"] and rows(client, "/predict", **ASK) == before
    shutil.copytree(newer, own_run)
    assert look(client)["problem"] is None and answer(client) != before


def test_a_run_that_cannot_answer_is_not_served_but_tried_again(own_run, newer, monkeypatch):
    client = client_of(own_run)
    by_force(own_run, newer)
    with monkeypatch.context() as patch:
        patch.setattr(watcher, "RETRY_SECONDS", -1)
        patch.setattr(hv.TrainedModel, "predict_blocks", lambda *_, **__: bytes(1 << 60))
        health = look(client)
    assert "MemoryError" in health["problem"] and health["model"] == "h-gvae"
    assert look(client, 1)["model"] == "popularity"


def test_another_file_in_the_folder_is_no_new_run(own_run):
    client = client_of(own_run)
    served = client.app.state.service.served
    (own_run / "report.html").write_text("A report.")
    look(client)
    assert client.app.state.service.served is served
