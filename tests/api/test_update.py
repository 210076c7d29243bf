import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.errors import InputError
from dgl_hvgae.storage.folder import claimed
from tests.graphs import LIKES, planted
from tests.tables import HEADER, edge_rows, read_result, write_csv

STORED = Path(__file__).parents[1] / "storage"
pytestmark = pytest.mark.filterwarnings("ignore:The probabilities")


def likes(user, items):
    return [("user", user, "likes", "item", item) for item in items]


def frame(rows):
    return pd.DataFrame(rows, columns=HEADER)


NEWCOMER = likes("newcomer", [f"item{6 * at}" for at in range(8)])


def assert_same_lists(first, second):
    ours, theirs = (each.predict("likes", top_k=3) for each in (first, second))
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("name", ["h-gvae", "als", "han"])
def test_updates_keep_each_node_s_weights_through_saving(name, planted_model, tmp_path):
    settings = {"epochs": 1} if name == "han" else {}
    model = planted_model if name == "h-gvae" else hv.fit(planted(), name, targets="likes", **settings)
    before = model.predict("likes", top_k=3)
    model.update(frame(NEWCOMER), remove={"user": "user0", "item": "item1"}).save(tmp_path / "run")
    twice = hv.load_model(tmp_path / "run").update(frame(likes("user7", ["fresh"])), remove={"user": "user5"})
    twice.save(tmp_path / "run", force=True)
    assert_same_lists(hv.load_model(tmp_path / "run"), model.with_data(twice.data))
    assert_same_lists(twice.with_data(twice.data), twice)
    pd.testing.assert_frame_equal(model.predict("likes", top_k=3), before)
    assert twice.facts["updates"] == 2 and "updates" not in model.facts


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("format*/runs/*")), ids=lambda path: f"{path.parts[-3]}-{path.name}"
)
def test_runs_of_every_format_are_updated(path, tmp_path):
    tables = tmp_path / "today"
    tables.mkdir()
    shutil.copy(path.parents[1] / "tables" / "graph.yaml", tables)
    ratings = pd.read_csv(path.parents[1] / "tables" / "ratings.csv", dtype=str)
    ratings[ratings.user == "u1"].assign(user="twin").to_csv(tables / "ratings.csv", index=False)
    hv.load_model(path).update(tables, remove={"user": "u0"}).save(tmp_path / "run")
    top = hv.load_model(tmp_path / "run").predict("rates", top_k=2)
    assert "twin" in set(top.source) and "u0" not in set(top.source) and np.isfinite(top.probability).all()


def test_a_removed_node_leaves_no_trace_in_the_files(tmp_path):
    users = pd.DataFrame({"id": [*(f"user{at}" for at in range(120)), "zelda77", "zelda77 "]})
    users = users.assign(name=users.id.str.upper(), mail=users.id.str.strip() + "@home")
    rows = [row for row in edge_rows(planted()) if row[2] == "likes"] + likes("zelda77", ["item0", "item6"])
    nodes = {"user": {"table": users, "id": "id", "name": "name", "attributes": {"mail": "category"}}}
    model = hv.fit({"nodes": nodes, "edges": [{"table": frame(rows)}]}, "h-gvae", epochs=1)

    def mentions(trained):
        text = (
            b"".join(map(bytes, trained.files().values())) + repr(trained.data.nodes["user"].names.to_pylist()).encode()
        )
        return text.lower().count(b"zelda")

    updated = model.update(frame(likes("zelda77", ["item12"])), remove={"user": ["zelda77", "zelda77 "]})
    assert mentions(model) > 0 and mentions(updated) == 0
    [row] = model.data.nodes["user"].rows("zelda77")
    at = list(model.data.nodes).index("user")
    vectors = [array for key, array in updated.model.state().arrays.items() if key.endswith(f"embeddings.{at}")]
    assert vectors and not any(array[row].any() for array in vectors)


def test_an_updated_run_gives_no_figures_until_it_is_trained_again(hvgae, planted_run, planted_model):
    write_csv(Path("today.csv"), NEWCOMER)
    hvgae(f"update {planted_run} today.csv -o run")
    for line in ("eval run", "report run", f"compare run {planted_run}"):
        assert "has been updated, so it has no test links" in hvgae(line, fails=True).output
    hvgae("train run -o again --model popularity")
    data = hv.load_dataset("again")
    assert data.targets == planted_model.targets and data.split.config == planted_model.data.split.config
    assert len(data.split.parts[LIKES]) == len(planted_model.data.links[LIKES]) + len(NEWCOMER)
    assert "updates" not in hv.load_model("again").facts


def test_a_run_is_updated_in_place_and_a_refusal_loses_nothing(hvgae, planted_run):
    shutil.copytree(planted_run, "run")
    write_csv(Path("today.csv"), NEWCOMER)
    write_csv(Path("wrong.csv"), [("user", "a", "hates", "item", "b")])
    Path("leavers.csv").write_text("type,id\nuser,user3\n")
    files = {file.name: file.read_bytes() for file in Path("run").iterdir()}
    assert "--force" in hvgae("update run today.csv -o run", fails=True).output
    assert "wrong.csv, line 2: Unknown relation" in hvgae("update run wrong.csv -o run --force", fails=True).output
    with claimed("run", "run", force=True):
        assert "Another command is writing" in hvgae("update run today.csv -o run --force", fails=True).output
    assert {file.name: file.read_bytes() for file in Path("run").iterdir()} == files
    said = hvgae("update run today.csv --remove leavers.csv -o run --force").output
    assert "Added 8 rows, with 8 new links and 1 new node. Removed 1 node and" in said
    top = read_result(hvgae("predict run --relation likes --top-k 1").stdout)
    assert "newcomer" in set(top.source) and "user3" not in set(top.source)


def test_a_retrain_falls_due_as_changes_add_up(planted_model):
    model, due = planted_model, []
    for step in range(4):
        model = model.update(
            frame([row for at in range(30) for row in likes(f"new{step}.{at}", [f"item{k}" for k in range(8)])])
        )
        due.append(model.retrain_due)
    assert not planted_model.retrain_due and not due[0] and due[-1] and "a retrain is due." in model.retrain_advice
    with pytest.raises(InputError, match="nothing to update"):
        model.update()


def test_rows_may_leave_out_the_types_of_a_described_edge_table(tmp_path):
    rows = [f"user,u{user},buys,item,i{(user + step) % 12}" for user in range(20) for step in range(4)]
    (tmp_path / "edges.csv").write_text("\n".join(["source_type,source,relation,target_type,target", *rows]))
    (tmp_path / "graph.yaml").write_text("edges:\n  - table: edges.csv\n")
    (tmp_path / "today.txt").write_text("source,target,relation\nnew,i3,buys\n")
    data = hv.fit(tmp_path, "popularity").update(tmp_path / "today.txt").data
    [user], [item] = data.nodes["user"].rows("new"), data.nodes["item"].rows("i3")
    assert data.adjacency(data.relation("buys"))[user].indices.tolist() == [item]
