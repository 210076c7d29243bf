import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import dgl_hvgae
from dgl_hvgae import kernel_cache


@pytest.mark.parametrize("line", ["doctor", "train example -o run --model gae --epochs 1"])
def test_a_dgl_that_does_not_load_gets_versions_that_work(tmp_path, line):
    (tmp_path / "dgl.py").write_text("raise FileNotFoundError('no library for this torch')")
    command = [sys.executable, "-m", "hvgae_cli", *line.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert "no library for this torch" in done.stderr and "install torch 2.3" in done.stderr
    assert not (tmp_path / "run").exists()


def test_doctor_reports_what_is_in_use(hvgae):
    facts = json.loads(hvgae("doctor --json").stdout)
    assert (
        facts["dgl"] == metadata.version("dgl")
        and facts["torch_threads"] >= 1
        and facts["device"].startswith(("cpu", "cuda"))
    )


def test_the_version_is_the_installed_one():
    assert dgl_hvgae.__version__ == metadata.version("dgl-hvgae")


def test_kernels_get_a_private_cache_only_where_nothing_is_writable(monkeypatch):
    monkeypatch.setenv(kernel_cache.VARIABLE, "")
    kernel_cache.ensure_kernel_cache()
    assert os.environ[kernel_cache.VARIABLE] == ""
    monkeypatch.setattr(os, "access", lambda *_: False)
    kernel_cache.ensure_kernel_cache()
    assert Path(os.environ[kernel_cache.VARIABLE]).stat().st_mode & 0o777 == 0o700
