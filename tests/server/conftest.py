import shutil

import pytest

from tests.server.clients import client_of


@pytest.fixture(scope="session")
def client(planted_run):
    """It has no lifespan, so nothing watches the run."""
    return client_of(planted_run)


@pytest.fixture
def own_run(planted_run, tmp_path):
    return shutil.copytree(planted_run, tmp_path / "run")
