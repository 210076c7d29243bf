import pickle
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.forecasts import ForecastPredictor
from perf.events import contacts
from tests.forecast.shops import QUICK, edges

PAIR = ["source", "target"]


@pytest.fixture(scope="module")
def every_pair(forecast):
    pairs = product(*(forecast.data.nodes[name].ids.to_pylist() for name in ("customer", "product")))
    return forecast.predict_pairs(None, list(pairs)).set_index(PAIR)


def test_probabilities_add_up_to_what_comes(shop, every_pair):
    came = shop.future[shop.future.source.isin(shop.sales.source)].drop_duplicates(PAIR).set_index(PAIR).index
    known = every_pair.loc[shop.sales.source.unique()]
    has_come = known.index.isin(came)
    for chosen in (known.repeat, ~known.repeat, known.probability > 0.5):
        assert known.probability[chosen].sum() / has_come[chosen].sum() == pytest.approx(1, abs=0.2)


def test_a_customer_who_has_left_is_promised_little(shop, every_pair):
    expected, idle = (
        every_pair.probability.groupby("source").sum(),
        shop.sales.time.max() - shop.sales.groupby("source").time.max(),
    )
    assert 0 < expected[idle.index[idle.dt.days > 70]].mean() < 0.1 * expected[idle.index[idle.dt.days < 7]].mean()


@pytest.mark.parametrize("options", [{}, {"new_only": True}, {"reverse": True}, {"reverse": True, "new_only": True}])
def test_lists_are_the_likeliest_pairs_with_one_probability(forecast, every_pair, options):
    top, asker = forecast.predict(top_k=5, **options), "target" if options.get("reverse") else "source"
    np.testing.assert_allclose(top.probability, every_pair.probability[top.set_index(PAIR).index], rtol=1e-4)
    allowed = every_pair[~every_pair.known_negative & ~(every_pair.repeat & options.get("new_only", False))]
    best = allowed.probability.sort_values(ascending=False).groupby(asker).head(5)
    assert len(top) == len(best) and top.probability.sum() > 0.99 * best.sum()
    longer = forecast.predict(top_k=60, **options)
    assert longer[longer["rank"] <= 5][PAIR].reset_index(drop=True).equals(top[PAIR])


def test_repeats_are_marked_and_a_returned_purchase_is_never_listed(shop, forecast):
    lists = forecast.predict(top_k=1000, sources=["fussy", "c1"])
    assert set(lists.target[lists.repeat]) == set(shop.sales.target[shop.sales.source == "c1"])
    assert lists.groupby("source").size().to_dict() == {"c1": 121, "fussy": 120}


def test_nodes_with_no_row_are_forecast_too(shop, forecast, every_pair):
    popular = shop.sales.target.value_counts().index[:25]
    assert forecast.predict(sources="listed", top_k=5).target.isin(popular).sum() >= 4
    buyers = every_pair.probability.groupby("target").sum()
    assert 0 < buyers["unsold"] < buyers.median()


def test_a_source_with_no_events_has_a_retriever_of_its_own(forecast):
    """The other one leans on walks, which are empty for such a source. Turned upside down, it must not matter."""
    [(relation, forecaster)] = forecast.model.forecasters.items()
    misled = forecaster._replace(retrievers=forecaster.retrievers * np.float32([[-1], [1]]))
    other = ForecastPredictor(replace(forecast.model, forecasters={relation: misled}), forecast.data, forecast.failures)
    assert other.predict(sources="listed").equals(forecast.predict(sources="listed"))
    assert not other.predict(new_only=True).target.equals(forecast.predict(new_only=True).target)


def test_reasons_speak_of_time(shop, forecast):
    row = forecast.predict(sources=shop.sales.source.mode()[0], top_k=1, why=True).iloc[0]
    times = shop.sales.query("source == @row.source and target == @row.target").time.drop_duplicates().sort_values()
    last, gap = (
        round(span / pd.Timedelta(days=1)) for span in (shop.sales.time.max() - times.max(), times.diff().median())
    )
    assert row.why.startswith(f"bought {len(times)} times, last {last} day") and row.why.endswith(f"every {gap} days")
    explanation = forecast.explain(None, row.source, row.target)
    assert explanation.probability == pytest.approx(row.probability, rel=1e-4)
    assert (explanation.repeat, explanation.reasons[0]) == (True, row.why)
    assert explanation.evidence[0].kind == "the pair's history"
    assert f"in the 14 days after {shop.sales.time.max():%Y-%m-%d %H:%M}" in str(explanation)


def test_a_view_is_evidence_and_a_reason(shop, forecast):
    new = forecast.predict(top_k=1, new_only=True, why=True)
    assert new.why.str.contains(r" ago|in the last 14 days|at the very end").all()
    assert new.nlargest(5, "probability").why.str.startswith("viewed").sum() >= 3


def test_a_saved_or_pickled_forecast_answers_alike(forecast, forecast_run):
    expected = forecast.predict(top_k=3)
    for copy in (hv.load_model(forecast_run), pickle.loads(pickle.dumps(forecast))):
        assert copy.predict(top_k=3).equals(expected) and copy.headline == forecast.headline
    assert {file.suffix for file in forecast_run.iterdir()} == {".json", ".parquet", ".safetensors"}
    assert hv.split_dataset(hv.load_dataset(forecast_run)).split.config.kind == "time"


def test_newer_rows_move_the_horizon_but_a_stray_one_does_not(shop, forecast, tmp_path):
    assert forecast.with_data(shop.folder).predict(top_k=2).equals(forecast.predict(top_k=2))
    shutil.copytree(shop.folder, tmp_path, dirs_exist_ok=True)
    later = shop.future[shop.future.source.isin(shop.sales.source)]
    stray = later.head(1).assign(time=pd.Timestamp("2099-01-01"))
    pd.concat([shop.sales, later, stray]).to_csv(tmp_path / "sales.csv", index=False)
    newer = forecast.with_data(tmp_path)
    first = later.merge(shop.sales[PAIR], how="left", indicator=True).query("_merge == 'left_only'").iloc[0]
    before, after = (each.explain(None, first.source, first.target) for each in (forecast, newer))
    assert (before.repeat, after.repeat) == (False, True) and "2099-01-01" in newer.data.notes[-1]
    assert after.period.endswith(f"{later.time.max():%Y-%m-%d %H:%M}")
    shop.sales[shop.sales.time > shop.sales.time.quantile(0.7)].to_csv(tmp_path / "sales.csv", index=False)
    with pytest.raises(hv.HvgaeError, match=r"new rows alone. Add new rows with `hvgae update"):
        forecast.with_data(tmp_path)
    (tmp_path / "graph.yaml").write_text(
        (shop.folder / "graph.yaml").read_text().replace("quantity, time: time", "quantity")
    )
    with pytest.raises(hv.HvgaeError, match="needs the times of 'bought'"):
        forecast.with_data(tmp_path)


def test_an_undirected_pair_has_one_probability():
    sent = contacts(50, 40)
    both = edges([*sent.source, *sent.target], [*sent.target, *sent.source], [*sent.time] * 2, "met", ("person",) * 2)
    model = hv.fit(both, horizon="7d", **QUICK)
    lists = model.predict(top_k=100).set_index(PAIR)
    assert not model.data.links[model.targets[0]].directed and len(lists) == 50 * 49
    np.testing.assert_allclose(lists.probability, lists.probability[lists.index.swaplevel()], rtol=1e-4)
    with pytest.raises(hv.HvgaeError, match="a node with itself"):
        model.predict_pairs(None, [(1, 1)])
