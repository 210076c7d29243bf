"""A forecast does not read an attribute that can only be known later."""

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.forecast import hindsight
from perf.events import groceries
from tests.forecast.shops import QUICK

SALES = groceries(300, 60, 168)[["source", "target", "time"]]
BOUGHT = Relation("customer", "bought", "product")
NOTE = "Left out the attribute 'last_sale' of 'customer'"


def shop(attributes, sales=SALES):
    customers = SALES.groupby("source").time.max().rename("last_sale").reset_index()
    customers["age"] = np.random.default_rng(0).integers(18, 80, len(customers))
    ends = {role: {"type": name, "column": role} for role, name in (("source", "customer"), ("target", "product"))}
    return {
        "nodes": {"customer": {"table": customers, "id": "source", "attributes": attributes}},
        "edges": [{"table": sales, "relation": "bought", "time": "time", **ends}],
    }


def test_with_a_last_sale_the_forecast_is_the_one_without_it(tmp_path):
    planted = shop({"last_sale": "date", "age": "number"})
    with pytest.warns(hv.HvgaeWarning, match=NOTE):
        model = hv.fit(planted, horizon="14d", **QUICK)
    honest = hv.fit(shop({"age": "number"}), horizon="14d", **QUICK)
    assert model.headline.relations == honest.headline.relations and not honest.model.notes
    model.save(tmp_path / "run")
    opened, expected = hv.load_model(tmp_path / "run"), honest.predict(top_k=3, why=True)
    for each in (model, opened, opened.with_data(planted)):
        pd.testing.assert_frame_equal(each.predict(top_k=3, why=True), expected)
        assert sum(note.startswith(NOTE) for note in each.data.notes) == 1
    assert f"Leak removed: {NOTE}" in str(opened.evaluate(windows=1, baselines=False))


def test_rows_after_a_fits_cutoff_do_not_decide_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(hindsight, "MOST_ROWS", len(SALES) // 2)
    cutoff, until = (SALES.time.max() - pd.Timedelta(days=days) for days in (100, 28))
    whole, earlier = (
        hindsight.later_attributes_of_ends(
            hv.load_dataset(shop({"last_sale": "date", "age": "number"}, sales)),
            BOUGHT,
            cutoff.timestamp(),
            until.timestamp(),
        )
        for sales in (SALES, SALES[SALES.time <= until])
    )
    assert whole == earlier and [each.column for each in whole] == ["last_sale"]
