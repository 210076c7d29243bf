import json

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from perf.events import contacts, groceries
from tests.forecast.shops import QUICK, edges

PAIR = ["source", "target"]


def test_the_model_beats_the_baselines_on_groceries(forecast):
    found = forecast.evaluate(windows=1).relations["bought"]
    for group in ("all", "new"):
        quality = {name: figures[group]["ndcg@10"] for name, figures in found["figures"].items()}
        assert max(quality, key=quality.get) == "model" and len(quality) == 4
    assert found["windows"][0]["calibration"] == forecast.headline.relations["bought"]["windows"][0]["calibration"]


def test_it_beats_them_within_one_type_and_keeps_its_promises():
    backtest = hv.fit(contacts(200, 70), horizon="7d", options={"windows": 6}).evaluate(windows=2)
    found = json.loads(json.dumps(backtest.to_dict()))["relations"]["messaged"]
    assert [(each["clear"], each["beaten"]) for each in found["verdicts"].values()] == [(True, False)] * 2
    promised, came = (
        sum(each["calibration"]["all"][key] for each in found["windows"]) for key in ("promised", "found")
    )
    assert promised / came == pytest.approx(1, abs=0.15) and not backtest.warnings


def test_a_window_is_what_a_user_would_have_measured_by_hand():
    """With whole days, the rows up to the cut-off end on it, so training on them alone gives the very same windows."""
    sales = groceries(120, 60, 84)
    sales = edges(sales.source, sales.target, sales.time.dt.day_of_year)
    is_past = sales.time <= sales.time.max() - 14
    past, future = sales[is_past], sales[~is_past][PAIR].drop_duplicates().astype(str)
    window = hv.fit(sales, horizon=14, **QUICK).headline.relations["bought"]["windows"][0]
    earlier, is_known = hv.fit(past, horizon=14, **QUICK), future.source.isin(past.source.astype(str))
    is_repeat = future.set_index(PAIR).index.isin(past[PAIR].astype(str).set_index(PAIR).index)
    for group, wanted in (("all", future[is_known]), ("new", future[is_known & ~is_repeat])):
        top, counts = earlier.predict(new_only=group == "new"), wanted.groupby("source").size()
        hits = top.merge(wanted)
        gain = (1 / np.log2(hits["rank"] + 1)).groupby(hits.source).sum().reindex(counts.index, fill_value=0)
        ndcg = (gain / np.cumsum(1 / np.log2(np.arange(10) + 2))[np.minimum(counts, 10) - 1]).mean()
        assert window["figures"]["model"][group]["ndcg@10"] == pytest.approx(ndcg, abs=0.02)
        assert window["calibration"][group]["promised"] == pytest.approx(top.probability.sum(), rel=0.05)
        assert window["ranked"][group] == {"sources": len(counts), "pairs": len(wanted)}
    assert window["ranked"]["new_sources"]["pairs"] == (~is_known).sum()


def test_a_collapse_fails_the_check_and_every_answer_says_so():
    sales = groceries(150, 60, 84)
    is_late = sales.time > sales.time.max() - pd.Timedelta(days=14)
    model = hv.fit(sales[~is_late | (sales.source % 4 == 0) | (sales.time == sales.time.max())], horizon="2w", **QUICK)
    with pytest.warns(hv.HvgaeWarning, match="failed their check on the window after 2024-03"):
        top = model.predict(top_k=1)
    assert model.explain(None, top.source[0], top.target[0]).warnings == model.headline.warnings
    sampled = model.evaluate(windows=1, sources=20, baselines=False).relations["bought"]["windows"][0]
    whole = model.headline.relations["bought"]["windows"][0]
    assert sampled["sampled"] and sampled["ranked"]["all"]["sources"] == 20
    assert sampled["calibration"]["all"]["promised"] == pytest.approx(whole["calibration"]["all"]["promised"], rel=0.3)


def test_the_audit_names_an_attribute_from_the_future(tmp_path):
    sales = groceries(150, 300, 84)
    sales.to_csv(tmp_path / "sales.csv", index=False)
    sales.groupby("source").time.max().dt.day_of_year.rename("last_sale").to_csv(tmp_path / "customers.csv")
    (tmp_path / "graph.yaml").write_text(
        "nodes: {customer: {table: customers.csv, id: source, attributes: {last_sale: number}}}\n"
        "edges: [{table: sales.csv, relation: bought, time: time, source: {type: customer, column: source},"
        " target: {type: product, column: target}}]"
    )
    with pytest.warns(hv.HvgaeWarning, match="Left out the attribute 'last_sale'"):
        model = hv.fit(tmp_path, horizon="14d", **QUICK)
    backtest = model.evaluate(windows=1, baselines=False)
    assert "Leak removed: Left out the attribute 'last_sale' of 'customer'" in str(backtest)
