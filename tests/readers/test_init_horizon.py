import shlex

import numpy as np
import pandas as pd
import pytest

from tests.tables import REAL_DATA

needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the public data sets are not here")


def groceries(weeks=52, seed=0):
    """Forty households shop about once a week, for five of their ten usual products."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"h{household}", f"p{(household + product) % 30}", day)
        for household in range(40)
        for day in 7 * np.arange(weeks) + rng.integers(3, size=weeks)
        for product in rng.choice(10, 5, replace=False)
    ]
    return pd.DataFrame(rows, columns=["customer", "product", "day"])


def dated(sales, unit="D"):
    return sales.assign(date=pd.Timestamp("2023-01-02") + pd.to_timedelta(sales.day, unit)).drop(columns="day")


def options_of(result):
    """The options that follow `-o run` in the command that `init` prints."""
    return shlex.split(result.output.splitlines()[-1].partition(" -o run")[2])


@pytest.fixture
def suggested(hvgae, write):
    def options(**tables):
        for name, table in tables.items():
            write(f"shop/{name}.csv", table.to_csv(index=False))
        return options_of(hvgae("init shop"))

    return options


@pytest.mark.parametrize(
    ("sales", "horizon"),
    [
        (dated(groceries()), "7d"),
        (dated(groceries().eval("day = day * 4")), "30d"),
        (dated(groceries(), "h"), "6h"),
        (dated(groceries(weeks=6)), "3d"),
        (groceries(), "8"),
        (groceries().eval("day = day // 7"), "1"),
    ],
    ids=["weekly", "monthly", "hourly", "short history", "numbered days", "numbered weeks"],
)
def test_the_horizon_fits_the_rhythm_the_length_and_the_unit(suggested, sales, horizon):
    assert suggested(sales=sales) == ["--horizon", horizon]


def test_stray_dates_change_nothing(suggested):
    sales = dated(groceries(weeks=6))
    sales.loc[:1, "date"] = pd.to_datetime(["1970-01-01", "2099-12-31"])
    assert suggested(sales=sales) == ["--horizon", "3d"]


ONCE = groceries().drop_duplicates(["customer", "product"]).assign(day=lambda rows: np.arange(len(rows)), quantity=2)


@pytest.mark.parametrize(
    "sales",
    [
        dated(ONCE),
        dated(pd.concat([ONCE, ONCE.eval("day = day + 0.01")])),
        dated(pd.concat([ONCE, ONCE[::3].eval("day = day + 9").assign(quantity=-1)])),
        groceries().drop(columns="day"),
        groceries(weeks=3).eval("day = day // 7"),
    ],
    ids=["no repeats", "twice in one visit", "returns", "no times", "three moments"],
)
def test_no_horizon_is_suggested_without_dated_repeats_to_learn_from(suggested, sales):
    assert suggested(sales=sales) == []


def test_the_relation_is_named_where_there_are_others(suggested):
    products = pd.DataFrame({"product": [f"p{n}" for n in range(30)], "maker_id": np.arange(30) % 3})
    assert suggested(sales=dated(groceries()), products=products) == ["--target", "sales", "--horizon", "7d"]


@needs_real_data
@pytest.mark.parametrize(("name", "options"), [("online-retail", ["--horizon", "30d"]), ("movielens", [])])
def test_public_data(hvgae, name, options):
    assert options_of(hvgae("init", REAL_DATA / name, "-o", "graph.yaml")) == options
