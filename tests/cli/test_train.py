import json
import shutil

import pytest

import dgl_hvgae as hv
from tests.graphs import LIKES, planted
from tests.tables import edge_rows, read_result, write_csv

QUICK = "--model gae --epochs 2"


@pytest.fixture(autouse=True)
def edges(tmp_path):
    rows = edge_rows(planted())
    return write_csv(tmp_path / "edges.csv", [*rows, rows[0], ("tag", "tag0", "rare", "tag", "tag1")])


def test_preprocess_says_what_it_built(hvgae):
    shown = hvgae("preprocess edges.csv -o data").stdout
    count = len(planted().links[LIKES])
    assert [f"{count:,}", str(round(0.1 * count))] == next(
        line for line in shown.splitlines() if "likes" in line
    ).split()[4::3]
    assert "merged" in shown and "No test links, so they can be asked but are not judged: 'rare'" in shown
    summary = json.loads(hvgae("preprocess edges.csv -o data --force --json --target likes --test-share 0.5").stdout)
    assert summary["node_types"]["user"] == {"nodes": 120, "features": 0}
    assert summary["targets"] == ["likes"] and summary["relations"]["likes"]["test"] == round(count / 2)


def test_a_run_needs_neither_source_nor_dataset(hvgae, tmp_path, edges):
    hvgae("preprocess edges.csv -o data")
    reported = json.loads(hvgae(f"train data -o run {QUICK} --json").stdout)
    before = hvgae("predict run --relation likes").stdout
    edges.unlink()
    shutil.rmtree(tmp_path / "data")
    (tmp_path / "run").rename(tmp_path / "moved")
    assert hvgae("predict moved --relation likes").stdout == before
    assert len(read_result(before)) == 1200
    again = hv.load_model("moved").evaluate(baselines=False, audit=False).to_dict()
    assert again["overall"] == reported["overall"] and reported["training"]["epochs"] == 2


def test_the_seed_keeps_a_stored_split_and_draws_a_new_one(hvgae):
    hvgae("preprocess edges.csv -o data --seed 4 --target likes")
    hvgae(f"train data -o kept --seed 1 {QUICK}")
    hvgae(f"train data -o wider --seed 1 --test-share 0.3 {QUICK}")
    notes = hvgae(f"train edges.csv -o drawn --seed 1 {QUICK}").stderr
    kept, wider, drawn = (hv.load_model(name) for name in ("kept", "wider", "drawn"))
    assert (kept.data.split.config.seed, kept.config.seed, kept.targets) == (4, 1, (LIKES,))
    assert (wider.data.split.config, wider.targets) == (hv.SplitConfig("random", test=0.3, seed=4), (LIKES,))
    assert drawn.data.split.config.seed == 1 and "merged" in notes and "'rare'" in notes


def test_the_command_line_wins_over_the_configuration(hvgae, tmp_path):
    (tmp_path / "c.yaml").write_text("model: gvae\nepochs: 9\nseed: 3\noptions: {learning_rate: 1e-2, dropout: 0.5}\n")
    hvgae("train edges.csv -o run --config c.yaml --epochs 1 --option dropout=0.1 --option widths=[8,4]")
    config = hv.load_model("run").config
    assert (config.model, config.epochs, config.seed) == ("gvae", 1, 3)
    assert config.options == {"learning_rate": 0.01, "dropout": 0.1, "widths": [8, 4]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle: gae", "c.yaml: Unknown setting 'modle'. Did you mean 'model'?"),
        ("epochs: many", "c.yaml: epochs must be a whole number; got 'many'"),
        ("loss: hinge", "c.yaml: Unknown loss 'hinge'"),
        ("- a", "c.yaml: expected lines"),
        ("model: gae\n\tepochs: 3", "c.yaml, line 2: not YAML"),
    ],
)
def test_a_bad_configuration_is_named(hvgae, tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    assert message in hvgae("train edges.csv -o run --config c.yaml", fails=True).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train nothing.csv -o run", "nothing.csv"),
        ("train edges.csv -o run --model hetsan", "Did you mean 'hetsann'?"),
        ("train edges.csv -o run --target like", "Did you mean 'likes'?"),
        ("train edges.csv -o run --target rare", "has 1 link"),
        ("train edges.csv -o run --epochs 0", "1 or more"),
        ("train edges.csv -o run --split time", "needs a time column"),
        ("train edges.csv -o run --option dropout", "NAME=VALUE"),
        (f"train edges.csv -o run {QUICK} --option dropuot=0.1", "Did you mean 'dropout'?"),
        (f"train edges.csv -o edges.csv --force {QUICK}", "not a run"),
        (f"train edges.csv -o edges.csv/run {QUICK}", "Cannot write"),
        (f"train edges.csv -o . --force {QUICK}", "folder of its own"),
        ("preprocess edges.csv -o data --test-share 0.96", "leave links to train on"),
        ("predict edges.csv", "not a run: it is a file"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(hvgae, tmp_path, line, message):
    result = hvgae(line, fails=True)
    assert message in result.stderr and result.stdout == ""
    assert [file.name for file in tmp_path.iterdir()] == ["edges.csv"]
