import importlib
import multiprocessing
import os
import subprocess
import sys
import threading

import numba
import numpy as np
import pytest
import torch

from dgl_hvgae.kernels import backend
from dgl_hvgae.kernels.backend import kernel, prange, run_strided, thread_count
from dgl_hvgae.kernels.top_k import best_in_rows

CONCURRENT_CALLS = """
from concurrent.futures import ThreadPoolExecutor
import numba, numpy as np, torch
from dgl_hvgae.kernels.backend import thread_count
from dgl_hvgae.kernels.top_k import best_in_rows

rows = np.random.default_rng(0).permutation(400_000).reshape(200, -1).astype(np.float32)
with ThreadPoolExecutor(4) as pool:
    results = list(pool.map(lambda _: best_in_rows(rows, 5)[0], range(100)))
right = sum(np.array_equal(result[:, 0], rows.argmax(1)) for result in results)
best_in_rows(rows, 5)
print(right, numba.threading_layer(), thread_count(), torch.get_num_threads())
"""
KERNEL_SOURCE = """
from dgl_hvgae.kernels.backend import kernel
from scaling.middle import FACTOR

@kernel
def scale(value):
    return FACTOR * value
"""


@kernel(parallel=True)
def note_threads(out):
    for at in prange(len(out)):
        out[at] = numba.get_thread_id()


def concurrent_calls(**environment):
    command = [sys.executable, "-c", CONCURRENT_CALLS]
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True, check=True)
    return done.stdout.split()


def test_concurrent_calls_are_right_under_the_layer_that_forbids_them():
    assert concurrent_calls(NUMBA_THREADING_LAYER="workqueue", OMP_NUM_THREADS="2")[:2] == ["100", "workqueue"]


def test_omp_num_threads_outlasts_the_first_kernel():
    right, _, *threads = concurrent_calls(OMP_NUM_THREADS="1")
    assert (right, threads) == ("100", ["1", "1"])


@pytest.mark.parametrize("limit", [1, 2])
def test_kernels_use_as_many_threads_as_torch(limit):
    before, wanted = torch.get_num_threads(), min(limit, numba.config.NUMBA_NUM_THREADS)
    torch.set_num_threads(limit)
    try:
        used, strides = np.zeros(1000, np.int64), []
        note_threads(used)
        run_strided(lambda first, stride: strides.append((first, stride, threading.get_ident())))
        assert thread_count() == wanted and len(set(used)) <= wanted
        assert sorted(each[:2] for each in strides) == [(first, wanted) for first in range(wanted)]
        assert len({each[2] for each in strides}) == wanted
    finally:
        torch.set_num_threads(before)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_a_forked_worker_gets_the_parents_results():
    rows = np.random.default_rng(0).random((300, 3000), np.float32)

    def work():
        return best_in_rows(torch.from_numpy(rows).exp().numpy(), 5)[0].tolist()

    wanted = work()
    worker = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(work() != wanted))
    worker.start()
    worker.join(60)
    worker.kill()
    assert worker.exitcode == 0


@pytest.fixture
def import_scale(tmp_path, monkeypatch):
    """Imports, as a new process would, a kernel whose factor is a constant two imports away."""
    package = tmp_path / "scaling"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "kernels.py").write_text(KERNEL_SOURCE)
    (package / "middle.py").write_text("from scaling.constants import FACTOR")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(factor):
        (package / "constants.py").write_text(f"FACTOR = {factor}")
        for cached in (backend._source_digest, backend._source_and_imports):
            cached.cache_clear()
        importlib.invalidate_caches()
        try:
            return importlib.import_module("scaling.kernels").scale
        finally:
            for name in [name for name in sys.modules if name.startswith("scaling.") and name != "scaling.kernels"]:
                del sys.modules[name]

    yield load
    sys.modules.pop("scaling", None)
    sys.modules.pop("scaling.kernels", None)


def test_a_change_to_an_imported_file_recompiles_a_kernel(import_scale):
    for factor, is_cached in ((2, False), (2, True), (3, False)):
        sys.modules.pop("scaling.kernels", None)
        scale = import_scale(factor)
        assert scale(5) == 5 * factor and bool(scale.stats.cache_hits) == is_cached


def test_kernels_run_where_no_cache_can_be_written(import_scale, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    scale = import_scale(2)
    assert scale(5) == 10 and scale.stats.cache_path is None
