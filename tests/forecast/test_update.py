import shutil

import pandas as pd
import pytest

import dgl_hvgae as hv

pytestmark = pytest.mark.filterwarnings("ignore:The probabilities")


def test_an_updated_forecast_starts_at_the_new_last_row(forecast, shop, tmp_path):
    new = shop.future[shop.future.source.isin(shop.sales.source)]
    forecast.update(new).save(tmp_path / "run")
    shutil.copytree(shop.folder, tmp_path / "whole")
    pd.concat([shop.sales, new]).to_csv(tmp_path / "whole" / "sales.csv", index=False)
    found, wanted = (
        hv.load_model(tmp_path / "run").predict(top_k=3),
        forecast.with_data(tmp_path / "whole").predict(top_k=3),
    )
    pd.testing.assert_frame_equal(found, wanted)
    assert not found.equals(forecast.predict(top_k=3))


def test_a_row_from_the_far_future_does_not_move_the_horizon(forecast, shop):
    with pytest.warns(hv.HvgaeWarning, match="Left out 1 row of 'bought' dated far from the rest"):
        updated = forecast.update(shop.sales[:1].assign(time=pd.Timestamp("2099-12-31")))
    relation = forecast.relation()
    assert updated.data.links[relation].last_time() == forecast.data.links[relation].last_time()
