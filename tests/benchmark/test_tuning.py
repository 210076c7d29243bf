import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import yaml

import dgl_hvgae as hv
from dgl_hvgae.benchmark import tune
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.errors import InstallError
from dgl_hvgae.graph.links import Part
from dgl_hvgae.registry import MODELS
from tests.graphs import LIKES, planted


def test_train_reads_what_tune_writes(hvgae, tmp_path):
    hv.save_dataset(planted(), "toy")
    command = "tune toy --model gae --trials 3 --epochs 3 --option dropout=0.25 --json"
    found = json.loads(hvgae(command).stdout)
    assert found["validation"] == max(trial["validation"] for trial in found["trials"])
    assert [trial["options"]["dropout"] for trial in found["trials"]] == [0.25] * 3
    hvgae("train toy -o run --config tuned.yaml")
    assert hv.load_model("run").config == TrainConfig(**found["config"])
    assert "--force" in hvgae(command, fails=True).stderr
    assert yaml.safe_load((tmp_path / "tuned.yaml").read_text())["options"] == found["config"]["options"]


def test_test_links_do_not_move_the_search():
    data = hv.split_dataset(planted(), targets=[LIKES])
    parts = data.split.parts[LIKES].copy()
    parts[np.flatnonzero(parts == Part.TEST)[::2]] = Part.WITHHELD
    other = replace(data, split=replace(data.split, parts={LIKES: parts}))
    first, second = (tune(one, TrainConfig("spectral"), 3) for one in (data, other))
    assert first.trials == second.trials


@pytest.mark.parametrize(
    ("model", "preset"), [*((name, None) for name in MODELS if MODELS[name].search_space), ("hetsann", "paper")]
)
def test_every_model_takes_what_is_suggested_for_it(model, preset):
    config = TrainConfig(model, epochs=1, preset=preset)
    found = tune(planted(24, 18), config, 2, metric="auc")
    assert set(found.trials[1]["options"]) == set(MODELS[model].load_search_space(config))


def test_without_optuna_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InstallError, match="pip install optuna"):
        tune(planted(), TrainConfig("gae"), 2)
