import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.training import train_run
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.errors import InputError, StorageError
from dgl_hvgae.storage.checkpoint import CheckpointFile
from dgl_hvgae.storage.codec import State
from tests.graphs import LIKES, planted

CONFIG = TrainConfig("gae", epochs=2, options={"widths": (8, 4)})


@pytest.fixture
def unfinished(tmp_path):
    checkpoint = CheckpointFile(tmp_path / "run", hv.split_dataset(planted()), CONFIG)
    checkpoint.save(State({"best": -np.inf}, {"weights": np.arange(100.0)}))
    return checkpoint


def test_a_moved_run_gives_the_same_answers(planted_model, planted_run, tmp_path):
    loaded = hv.load_model(shutil.copytree(planted_run, tmp_path / "elsewhere"))
    pd.testing.assert_frame_equal(loaded.predict("likes"), planted_model.predict("likes"), check_exact=True)
    cheap = {"baselines": False, "audit": False}
    assert loaded.evaluate(**cheap).to_dict() == planted_model.evaluate(**cheap).to_dict()
    assert (loaded.config, loaded.history) == (planted_model.config, planted_model.history)
    assert {file.suffix for file in planted_run.iterdir()} == {".json", ".parquet", ".safetensors"}


def test_the_seed_draws_the_split_unless_the_data_has_one():
    drawn = hv.fit(planted(), "gae", seed=5, epochs=1)
    kept = hv.fit(drawn.data, "gae", seed=6, epochs=1)
    assert drawn.data.split.config.seed == 5 and kept.data is drawn.data and kept.config.seed == 6


def test_one_target_may_be_a_name_or_a_triple():
    for targets in ("likes", ["likes"], LIKES, [tuple(LIKES)]):
        assert hv.fit(planted(), "gae", targets=targets, epochs=1).targets == (LIKES,)


def test_a_wrong_setting_is_named():
    with pytest.raises(InputError, match="Did you mean 'epochs'"):
        hv.fit(planted(), "gae", epoch=1)
    with pytest.raises(InputError, match="Did you mean 'hetsann'"):
        hv.fit("no such file.csv", "hetsan")


def test_a_checkpoint_reads_back(unfinished):
    settings, arrays = unfinished.load()
    assert settings == {"best": -np.inf} and arrays["weights"].tolist() == list(range(100))


@pytest.mark.parametrize(
    ("data", "change", "message"),
    [
        ({}, {"epochs": 3}, "epochs was 2 and is now 3"),
        ({}, {"seed": 1, "model": "gvae"}, "model was 'gae' and is now 'gvae'; seed was 0 and is now 1"),
        ({}, {"options": {}}, r"option widths was \[8, 4\] and is now not set"),
        ({"config": hv.SplitConfig(test=0.2)}, {}, r"split test was 0.1 and is now 0.2\. Repeat"),
        ({"targets": ["likes"]}, {}, "targets was"),
        ({"data": planted(seed=1)}, {}, "the data has changed"),
    ],
)
def test_resuming_refuses_a_change_by_name(unfinished, tmp_path, data, change, message):
    split = hv.split_dataset(**{"data": planted(), **data})
    with pytest.raises(InputError, match=message):
        train_run(split, replace(CONFIG, **change), tmp_path / "run", resume=True)
    assert [file.name for file in tmp_path.iterdir()] == ["run.checkpoint"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-1], "cut short"),
        (lambda content: content[:10], "cut short"),
        (lambda content: content[:-1] + b"x", "changed"),
        (lambda content: content.replace(b'"format_version": ', b'"format_version": 9'), "version 9"),
    ],
)
def test_a_damaged_checkpoint_is_refused(unfinished, damage, message):
    unfinished.path.write_bytes(damage(unfinished.path.read_bytes()))
    with pytest.raises(StorageError, match=f"run.checkpoint.*{message}"):
        unfinished.load()


def test_unfinished_training_is_dropped_only_by_force(unfinished, tmp_path):
    data = hv.split_dataset(planted())
    with pytest.raises(StorageError, match="--resume"):
        train_run(data, CONFIG, tmp_path / "run")
    train_run(data, CONFIG, tmp_path / "run", force=True)
    assert [file.name for file in tmp_path.iterdir()] == ["run"]


def test_a_file_that_only_shares_the_checkpoints_name_stays(tmp_path):
    (tmp_path / "run.checkpoint").write_text("mine")
    with pytest.raises(StorageError, match="not a checkpoint"):
        train_run(hv.split_dataset(planted()), CONFIG, tmp_path / "run", force=True)
    assert (tmp_path / "run.checkpoint").read_text() == "mine"


def test_resuming_a_finished_job_keeps_its_run(tmp_path):
    data, run = hv.split_dataset(planted()), tmp_path / "run"
    with pytest.warns(hv.HvgaeWarning, match="no checkpoint"):
        first = train_run(data, CONFIG, run, resume=True)
    written = run.stat().st_ino
    assert train_run(data, CONFIG, run, resume=True).history == first.history and run.stat().st_ino == written
    with pytest.raises(StorageError, match="exists"):
        train_run(data, replace(CONFIG, seed=1), run, resume=True)
