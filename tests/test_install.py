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


@pytest.mark.parametrize(
    ("source", "loads"), [("ItemSet = 1", True), ("ItemSet = 1\nraise OSError('no library')", False)]
)
def test_graphbolt_is_hidden_only_where_it_does_not_load(tmp_path, source, loads):
    """On a stand-in for DGL 2, which like the real one imports GraphBolt on the way."""
    files = {
        "dgl/__init__.py": "from . import distributed",
        "dgl/distributed.py": "from . import graphbolt as gb",
        "dgl/nn.py": "",
        "dgl/graphbolt/__init__.py": source,
        "dgl-2.3.0.dist-info/METADATA": "Name: dgl\nVersion: 2.3.0",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    program = "from dgl_hvgae.compat import dgl; import dgl.graphbolt as gb; print(hasattr(gb, 'ItemSet'))"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == str(loads), done.stderr
