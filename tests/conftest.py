import gc
import shlex

import pytest
from click.testing import CliRunner

import dgl_hvgae as hv
from hvgae_cli.main import OBJECTS_PER_COLLECTION
from hvgae_cli.main import hvgae as hvgae_group
from tests.graphs import planted

# As in the commands: searching torch's and Numba's many objects for garbage so often is wasted time.
gc.set_threshold(OBJECTS_PER_COLLECTION)


@pytest.fixture
def hvgae(tmp_path, monkeypatch):
    """Runs a command line in this process, inside `tmp_path`. Any traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, fails=False):
        result = CliRunner().invoke(hvgae_group, [*shlex.split(line), *map(str, more)], catch_exceptions=False)
        assert result.exit_code in ((1, 2) if fails else (0,)), result.output
        return result

    return run


@pytest.fixture(scope="session")
def planted_model():
    """A briefly trained model of `tests.graphs.planted`, for all of its relations."""
    return hv.fit(planted(), "h-gvae", epochs=5)


@pytest.fixture(scope="session")
def planted_run(planted_model, tmp_path_factory):
    """`planted_model` as a run. Copy it before changing it."""
    path = tmp_path_factory.mktemp("runs") / "run"
    planted_model.save(path)
    return path
