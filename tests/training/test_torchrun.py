"""Two real processes on loopback, as the two machines of a torchrun job with a folder each."""

import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import dgl_hvgae as hv
from tests.graphs import family_triples, planted
from tests.tables import edge_rows, write_csv
from tests.training import worker

PATIENCE = 240  # seconds, which include compiling the kernels
# DistributedDataParallel imports torch's compiler. No kernel is among these: after a fork it would be compiled anew.
PRELOADED = [
    "dgl_hvgae.compat",
    "numba",
    "pandas",
    "pyarrow.parquet",
    "scipy.optimize",
    "sklearn.utils",
    "torch._dynamo",
]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


def planted_rows():
    return edge_rows(planted(480, 360))


def family_rows():
    return [("node", head, name, "node", tail) for head, name, tail in family_triples(60).to_numpy()]


def under_torchrun(folder, rank, port, arguments):
    launch = f"-m torch.distributed.run --nnodes 2 --nproc-per-node 1 --master-addr 127.0.0.1 --master-port {port}"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    # NCCL lets two processes share a GPU only if it takes them for two machines.
    environment |= {"NCCL_HOSTID": str(rank), "NCCL_SOCKET_IFNAME": "lo", "NCCL_NET": "Socket"}
    command = [sys.executable, *launch.split(), "--node-rank", str(rank), worker.__file__, *arguments]
    with (folder / "out").open("w") as out, (folder / "errors").open("w") as errors:
        return subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=errors)


class Forked:
    """A worker with torchrun's variables, forked from a server that has imported torch, which saves it some seconds."""

    def __init__(self, *place):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(PRELOADED)
        self.process = context.Process(target=worker.run_as_rank, args=place)
        self.process.start()
        self.terminate = self.process.terminate

    def poll(self):
        return self.process.exitcode

    def wait(self, seconds=None):
        self.process.join(seconds)
        return self.poll()


@contextmanager
def job(folders, line, start=under_torchrun):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    nodes = []
    try:
        for rank, folder in enumerate(folders):
            nodes.append(start(folder, rank, port, line.split()))
        yield nodes
    finally:
        for node in nodes:
            node.terminate()
            node.wait()


every_trainer = pytest.mark.parametrize(
    ("make_rows", "options"),
    [
        (planted_rows, "--model hetsann --target likes --epochs 15 --option batching=mini-batch"),
        (planted_rows, "--target likes --option max_epochs=15 --option patience=15"),
        (family_rows, "--epochs 8 --option queries=1200 --option subgraph_nodes=24 --option encoder=false"),
    ],
    ids=["hetsann", "encoder", "propagation"],
)


@every_trainer
def test_a_job_ends_when_a_worker_is_killed_and_resumes_to_one_model(hvgae, tmp_path, make_rows, options):
    start = under_torchrun if "hetsann" in options else Forked  # torchrun does the same for every trainer
    kill_and_resume(hvgae, tmp_path, make_rows, f"{options} --device cpu", start)


def kill_and_resume(hvgae, tmp_path, make_rows, options, start=under_torchrun):
    edges = write_csv(tmp_path / "edges.csv", make_rows())
    line = f"train {edges} -o run --json {options}"
    alone = json.loads(hvgae(line).stdout)
    first, second = folders = tmp_path / "first", tmp_path / "second"
    for folder in folders:
        folder.mkdir()

    with job(folders, line, start) as nodes:
        deadline = time.monotonic() + PATIENCE
        while not (first / "run.checkpoint").exists():
            assert time.monotonic() < deadline and nodes[0].poll() is None, (first / "errors").read_text()
            time.sleep(0.002)
        os.kill(int((second / "pid").read_text()), signal.SIGKILL)
        assert [node.wait(PATIENCE) for node in nodes] == [1, -signal.SIGKILL if start is Forked else 1]
    assert "Error: Another process of this job stopped" in (first / "errors").read_text()
    assert not (first / "run").exists()

    with job(folders, f"{line} --resume", start) as nodes:
        assert [node.wait(PATIENCE) for node in nodes] == [0, 0], (first / "errors").read_text()
    weights = [load_file(folder / "weights") for folder in folders]
    np.testing.assert_equal(*weights)
    together = json.loads((first / "out").read_text())
    assert together["training"]["processes"] == 2
    assert together["overall"]["auc"] > 0.98 * alone["overall"]["auc"] > 0.8
    np.testing.assert_equal(hv.load_model(first / "run").model.state().arrays, weights[0])
    assert sorted(file.name for file in second.iterdir()) == ["errors", "out", "pid", "weights"]
    assert not (second / "out").read_text()


@pytest.mark.filterwarnings("ignore::dgl_hvgae.errors.HvgaeWarning")
def test_two_processes_predict_what_one_does(planted_model, planted_run, tmp_path):
    first, second = folders = tmp_path / "first", tmp_path / "second"
    for folder in folders:
        folder.mkdir()
    with job(folders, f"predict {planted_run} --relation likes --top-k 3 -o lists", Forked) as nodes:
        assert [node.wait(PATIENCE) for node in nodes] == [0, 0], (first / "errors").read_text()
    assert len(list(first.glob("lists/part-*"))) == 2 and not (second / "lists").exists()
    pd.testing.assert_frame_equal(pd.read_parquet(first / "lists"), planted_model.predict("likes", 3))
