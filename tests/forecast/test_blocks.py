import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.graph.timeline import WindowGrid
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.kernels.products import largest_entries, largest_of_product, product_entries
from dgl_hvgae.models.forecast.examples import draw_examples
from dgl_hvgae.models.forecast.features import ForecastFeatures
from dgl_hvgae.models.forecast.windows import Window
from perf.events import groceries
from tests.forecast.shops import edges


def window_of(table, horizon, blocks):
    data = hv.load_dataset(table)
    relation = data.relation("bought")
    return Window(data, relation, WindowGrid.of(data, relation, Horizon.parse(horizon)), 1, blocks)


def columns_of(features: ForecastFeatures, source, target):
    nodes = features.past.data.nodes
    values = features.pairs(nodes["customer"].rows([source]), nodes["product"].rows([target]))[0]
    return dict(zip((column.name for column in features.pair_columns), values, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_the_kernels_agree_with_dense_products(seed):
    left, right = (sp.random(*shape, 0.2, "csr", np.float32, seed) for shape in ((20, 30), (30, 20)))
    dense, columns = (left @ right).toarray(), np.random.default_rng(seed).integers(20, size=(20, 4))
    for factor in (right, right.toarray()):
        found = product_entries(left, factor, np.arange(0, 81, 4), columns.ravel())
        np.testing.assert_allclose(found, np.take_along_axis(dense, columns, 1).ravel(), rtol=1e-5)
    np.fill_diagonal(dense, 0)
    for found, whole in ((largest_of_product(left, right, 5, True), dense), (largest_entries(left, 5), left.toarray())):
        np.testing.assert_allclose(found.toarray(), whole * (whole >= np.sort(whole)[:, -5, None]), rtol=1e-5)


def test_a_product_is_the_same_from_either_end_and_pair_by_pair(forecast):
    features = forecast.scorer.of(forecast.targets[0]).features
    sources, targets = map(np.arange, features.past.shape)
    for product in features.products:
        rows, turned = np.zeros(features.past.shape, np.float32), np.zeros(features.past.shape[::-1], np.float32)
        product.add_rows(sources, False, 1, rows)
        product.add_rows(targets, True, 1, turned)
        entries = product.entries(sources, np.arange(len(sources) + 1) * len(targets), np.tile(targets, len(sources)))
        assert np.ptp(rows) > 0, product.name
        for other in (turned.T, entries.reshape(rows.shape)):
            np.testing.assert_allclose(other, rows, atol=1e-3, err_msg=product.name)


def test_a_pairs_history_worked_by_hand():
    table = edges(["a"] * 6, ["x", "x", "x", "x", "y", "x"], [10, 40, 40, 70, 100, 130])
    found = columns_of(window_of(table, 30, ["history"]).features, "a", "x")
    assert found["history: occasions"] == pytest.approx(np.log(3))
    assert found["history: occasions, half-life 1"] == pytest.approx(np.log1p(2 * (1 / 2 + 1 / 4 + 1 / 8)))
    assert found["history: visits since the last"] == pytest.approx(np.log(2))
    assert (found["history: mean gap"], found["history: spread of the gaps"]) == pytest.approx((np.log(1.1), 0))


def test_the_season_recalls_the_same_weeks_of_last_year():
    days = pd.date_range("2022-06-01", "2023-12-28")
    december = days[days.month == 12]
    table = edges("a", ["bread"] * len(days) + ["baubles"] * len(december), [*days, *december])
    features = window_of(table, "28d", ["season"]).features
    bread, baubles = (
        columns_of(features, "a", name)["season: target, rise a year ago"] for name in ("bread", "baubles")
    )
    assert bread < 0 and baubles > 2


def test_the_sequence_knows_what_comes_next():
    people = np.arange(30)
    steps = [edges(people, name, people + day) for day, name in enumerate(["phone", "case", "strap"])]
    table = pd.concat([*steps, edges(["new", "late"], ["phone", "strap"], [40, 45])])
    features = window_of(table, 5, ["sequence"]).features
    case, strap = (columns_of(features, "new", name)["sequence: after its latest visits"] for name in ("case", "strap"))
    assert case > 1 and strap == 0


def test_the_weighted_sample_stands_for_all_pairs():
    window = window_of(groceries(150, 400, 60), "14d", ["activity", "walks"])
    lists = draw_examples(window, 1000, np.random.default_rng(0)).lists
    pairs = len(lists.length) * window.past.shape[1]
    assert len(lists.weight) < pairs / 3 and lists.weight.sum() == pytest.approx(pairs, rel=0.05)
    assert lists.weight[lists.is_found].sum() == pytest.approx(window.found.nnz, rel=0.05)
