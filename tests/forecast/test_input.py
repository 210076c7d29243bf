from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.forecast_data import forecast_data
from dgl_hvgae.graph.strays import find_strays
from dgl_hvgae.graph.timeline import WindowGrid
from dgl_hvgae.horizon import Horizon
from tests.forecast.shops import QUICK, edges, random_edges

DAYS = pd.date_range("2024-01-01", periods=90).repeat(5)


def prepared(table, horizon, *targets):
    return forecast_data(hv.load_dataset(table), Horizon.parse(horizon), targets)


@pytest.mark.parametrize(
    ("given", "spelled"),
    [
        ("4w", "28d"),
        (" 30 Days", "30d"),
        ("1.5h", "90min"),
        (timedelta(hours=12), "12h"),
        (np.int64(3), "3"),
        (1e-7, "1e-07"),
    ],
)
def test_a_horizon_has_one_spelling(given, spelled):
    assert str(Horizon.parse(given)) == spelled and Horizon.parse(spelled) == Horizon.parse(given)


@pytest.mark.parametrize("given", ["0d", "-3d", "1m", "2y", "soon", "", "1e999", float("nan"), True, [30]])
def test_a_horizon_that_is_none_is_refused(given):
    with pytest.raises(hv.HvgaeError, match="The horizon must be above 0"):
        hv.fit("example", horizon=given)


@pytest.mark.parametrize(
    ("times", "horizon", "message"),
    [
        ([None] * 50, "30d", "needs the time of each row, and 'bought' has none"),
        (DAYS, "31d", "longer than the history can teach.*2024-01-01 to 2024-03-30.*at most 30d"),
        (DAYS, "7", "are dates.*needs a unit: 7d"),
        (DAYS, "12h", "at least 1 day apart"),
        (np.arange(300), "30d", "plain numbers.*Give the horizon as a plain number"),
        (45_000 + np.arange(300), "30d", "date_format: excel"),
        ([*range(20), *range(201, 205)] * 4, 4, "runs to 204, and is silent after 19"),
        ([2020, 2021] * 20, 1, "3 different times or more"),
    ],
)
def test_times_that_cannot_be_forecast_are_refused(times, horizon, message):
    with pytest.raises(hv.HvgaeError, match=message):
        hv.fit(random_edges(times), horizon=horizon)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "ease"}, "ease cannot forecast"),
        ({"split": hv.SplitConfig("random")}, "takes no split"),
        ({"loss": "sampled"}, "takes no loss"),
        ({"labels": "classes.csv"}, "takes no labels"),
        ({"options": {"without": ["walk"]}}, "Did you mean 'walks'"),
    ],
)
def test_settings_that_do_not_apply_are_refused(settings, message):
    with pytest.raises(hv.HvgaeError, match=message):
        hv.fit(random_edges(DAYS), horizon="7d", **settings)


@pytest.mark.parametrize(
    "table",
    [
        random_edges([2019, 2020, 2021] * 15),
        edges([1, 1, 1], [1, 1, 1], [1, 2, 3]),
        edges([1, 2, 3, 4], [5, 6, 7, 8], [1, 2, 3, 4]),
        edges([1, 2, 3, 4], [2, 3, 4, 1], [1, 2, 3, 4], "cites", ("paper", "paper")),
        random_edges([1, 2, 3, 5, 6, 8] * 5),
    ],
    ids=["three years", "one pair", "nothing returns", "within one type", "empty windows"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_least_histories_give_probabilities(table):
    model = hv.fit(table, horizon=1, **QUICK)
    top = model.predict(why=True)
    assert len(top) and top.probability.between(0, 1, "neither").all() and top.why.str.len().all()
    assert "the model" in str(model.evaluate())


def test_stray_rows_are_named_and_change_no_forecast():
    clean = random_edges(DAYS)
    strays = edges([1, 2, 3], [4, 5, 6], pd.to_datetime(["1970-01-01", "2099-12-31", "2025-03-01"]))
    with pytest.warns(hv.HvgaeWarning, match="3 rows .* 1 → 4 at 1970-01-01; 3 → 6 at 2025-03-01; 2 → 5 at 2099-12-31"):
        model = hv.fit(pd.concat([clean, strays]), horizon="7d", **QUICK)
    assert model.predict().equals(hv.fit(clean, horizon="7d", **QUICK).predict())


def test_the_first_and_last_dates_there_are_get_named_as_dates():
    note = prepared(random_edges([*DAYS.astype(str), "0001-01-01", "9999-12-31"]), "7d").notes[-1]
    assert "at 0001-01-01; " in note and note.endswith("at 9999-12-31.")


@pytest.mark.parametrize("seed", range(5))
def test_honest_times_are_not_stray(seed):
    rng = np.random.default_rng(seed)
    growing, seasons = 365 * rng.power(3, 2000), 365 * rng.integers(3, size=2000) + rng.uniform(0, 60, 2000)
    reopened = np.append(rng.uniform(0, 300, 2000), rng.uniform(390, 410, 130))
    for times in (rng.uniform(0, 365, 50), growing, seasons, reopened, rng.integers(1990, 2020, 300)):
        assert not find_strays(times, 30).any()
    blanks = np.append(np.zeros(150), 19_000 + growing)
    assert np.array_equal(find_strays(blanks, 30), blanks == 0)


@pytest.mark.parametrize(
    ("honest", "strays"),
    [
        (np.arange(120).repeat(5), [27_000] * 90),
        (np.arange(120).repeat(5), [-19_000] * 900 + [-45_000] * 200),
        (np.arange(0, 120, 20), [-19_000, 27_000]),
        (np.arange(120).repeat(5), [160]),
    ],
    ids=["many placeholders", "mostly blanks", "a small relation", "alone in the last window"],
)
def test_strays_are_found_whatever_their_share(honest, strays):
    times = 19_000.0 + np.append(honest, strays)
    assert np.array_equal(find_strays(times, 30), np.arange(len(times)) >= len(honest))


@pytest.mark.parametrize(
    ("dates", "horizon", "each"),
    [
        *((pd.date_range(end=f"2023-{month}-01", periods=40, freq="MS"), "30d", 1) for month in (3, 5, 8)),
        (pd.date_range(end="2024-02-29", periods=40, freq="ME"), "31d", 1),
        (pd.date_range(end="2023-04-01", periods=40, freq="MS"), "90d", 3),
        (pd.date_range(end="2024-01-01", periods=40, freq="YS"), "365d", 1),
        (pd.date_range(end="2024-04-03", periods=40, tz="Europe/Berlin"), "1d", 1),
        (pd.date_range(end="2024-04-20", periods=90, tz="Europe/Berlin"), "7d", 7),
        (pd.date_range(end="2024-11-20", periods=90, tz="America/New_York"), "7d", 7),
        (pd.date_range(end="2024-04-20", periods=400), "30d", 30),
    ],
)
def test_windows_hold_the_same_number_of_days_or_months(dates, horizon, each):
    data = prepared(random_edges([date.isoformat() for date in dates]), horizon)
    grid = WindowGrid.of(data, *data.default_targets, Horizon.parse(horizon))
    ends = np.searchsorted(grid.moments, [grid.cutoff(back) for back in range(12)], "right")
    assert list(ends) == [len(dates) - back * each for back in range(12)]


def test_only_dated_relations_are_forecast_and_undated_ones_cannot_tell_the_future():
    sales = random_edges(DAYS).assign(target=np.random.default_rng(0).integers(200, size=len(DAYS)))
    undated = [
        edges(sales.source, sales.target, None, "rated"),
        edges(sales.source, sales.index, None, "placed", ("customer", "order")),
        edges(sales.index, sales.target, None, "holds", ("order", "product")),
        edges(sales.target, sales.target % 3, None, "sold_in", ("product", "town")),
        edges(sales.source, sales.source % 3, None, "lives_in", ("customer", "town")),
    ]
    table = pd.concat([sales, random_edges(DAYS[:40], relation="viewed"), *undated])
    data = prepared(table, "7d")
    assert [relation.name for relation in data.default_targets] == ["bought"]
    assert {relation.name for relation in data.links} == {"bought", "viewed", "sold_in", "lives_in"}
    assert sum(note.startswith(("Left out", "Evidence only")) for note in data.notes) == 4
    with pytest.raises(hv.HvgaeError, match="'viewed' runs from"):
        prepared(table, "7d", "bought", "viewed")
