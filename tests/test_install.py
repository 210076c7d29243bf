import json
import subprocess
import sys
from importlib import metadata

import pytest

import dgl_hvgae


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
