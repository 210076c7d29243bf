"""Two processes that share the GPU, joined by NCCL over loopback."""

import json

import numpy as np
from safetensors.numpy import load_file

from tests.tables import write_csv
from tests.training.test_torchrun import PATIENCE, every_trainer, job, kill_and_resume, planted_rows


@every_trainer
def test_a_job_ends_when_a_worker_is_killed_and_resumes_to_one_model(hvgae, tmp_path, make_rows, options):
    kill_and_resume(hvgae, tmp_path, make_rows, f"{options} --device cuda")


def test_the_published_recipe_ends_with_the_same_weights_in_both_processes(tmp_path):
    edges = write_csv(tmp_path / "edges.csv", planted_rows())
    first, _ = folders = tmp_path / "first", tmp_path / "second"
    for folder in folders:
        folder.mkdir()
    options = "--model hetsann --preset paper --target likes --epochs 10 --device cuda"
    with job(folders, f"train {edges} -o run --json {options}") as nodes:
        assert [node.wait(PATIENCE) for node in nodes] == [0, 0], (first / "errors").read_text()
    np.testing.assert_equal(*(load_file(folder / "weights") for folder in folders))
    printed = json.loads((first / "out").read_text())
    assert (printed["training"]["device"], printed["training"]["processes"]) == ("cuda", 2)
    assert printed["overall"]["auc"] > 0.8
