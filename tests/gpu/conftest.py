"""Every test in this folder needs a GPU that torch and DGL can use, and is skipped without one."""

import pytest

from dgl_hvgae.errors import InstallError
from dgl_hvgae.training.device import choose_device


@pytest.fixture(scope="session", autouse=True)
def gpu():
    try:
        return choose_device("cuda")
    except InstallError as error:
        pytest.skip(str(error))
