import pytest

import dgl_hvgae as hv
from tests.forecast.shops import write_shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def forecast(shop):
    return hv.fit(shop.folder, targets="bought", horizon="14d")


@pytest.fixture(scope="session")
def forecast_run(forecast, tmp_path_factory):
    forecast.save(path := tmp_path_factory.mktemp("runs") / "forecast")
    return path
