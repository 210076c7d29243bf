import numpy as np
import pandas as pd
import pytest

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.evaluation.audit import find_leaks
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.models.forecast.hindsight import find_later_attributes
from dgl_hvgae.readers import read_source
from dgl_hvgae.scoring.queries import HeldOut
from tests.graphs import FOLLOWS, LIKES, dataset, planted
from tests.tables import REAL_DATA

BOUGHT = Relation("customer", "bought", "product")
DAY = pd.Timedelta(days=1)
needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the public data sets are not here")


def shop(seed=0, customers=400, products=300):
    """A year of orders of three lines, and the rate and the sign-up day that each customer was drawn with."""
    rng = np.random.default_rng(seed)
    rate, joined = rng.lognormal(2, 0.8, customers), rng.uniform(0, 300, customers)
    buyer = np.repeat(np.arange(customers), rng.poisson(rate * (1 - joined / 365)))
    start = pd.Timestamp("2024-01-01")
    time = (start + pd.to_timedelta(rng.uniform(joined[buyer], 365), "D")).floor("s")
    product = rng.integers(products, size=3 * len(buyer))
    sales = pd.DataFrame({"customer": buyer.repeat(3), "product": product, "time": time.repeat(3)})
    sales = sales.assign(weight=rng.integers(1, 6, len(sales)), price=rng.lognormal(1, 1, products).round(2)[product])
    return sales, pd.DataFrame(
        {"rate": rate, "signed_up": start + pd.to_timedelta(joined.round(), "D"), "keen": rate > 12}
    )


def summed_up(sales, end, quiet=60 * DAY):
    """The columns that an analyst would compute from these rows."""
    rows, now = sales.assign(spend=sales.weight * sales.price).groupby(end), sales.time.max()
    last = rows.time.max()
    return pd.DataFrame(
        {
            "last_sale": last.dt.floor("D"),
            "days_idle": (now - last).dt.days,
            "orders": rows.time.nunique(),
            "spend": rows.spend.sum().round(2),
            "status": np.where(now - last > quiet, "churned", "active"),
        }
    )


def described(sales, customers, products):
    def entry(table):
        kinds = {
            name: {"M": "date", "i": "number", "f": "number"}.get(table[name].dtype.kind, "category") for name in table
        }
        kinds |= {"text": "text"} if "text" in table else {}
        return {"table": table.rename_axis("id").reset_index(), "id": "id", "attributes": kinds, "unknown_ids": "add"}

    ends = {role: {"type": name, "column": name} for role, name in (("source", "customer"), ("target", "product"))}
    edges = {"table": sales, "relation": "bought", "time": "time", "weight": "weight", **ends}
    return read_source({"nodes": {"customer": entry(customers), "product": entry(products)}, "edges": [edges]})


def prices(sales):
    return sales.groupby("product")[["price"]].median()


def named(data, cutoff):
    return {(found.node_type, found.column) for found in find_later_attributes(data, BOUGHT, cutoff.timestamp())}


@pytest.mark.parametrize("seed", range(3))
def test_summaries_of_the_whole_table_are_named_and_honest_columns_are_not(seed):
    sales, honest = shop(seed)
    cutoff = sales.time.max() - 45 * DAY
    as_of_cutoff = summed_up(sales[sales.time < cutoff], "customer").add_prefix("earlier_")
    later = summed_up(sales, "customer")
    data = described(
        sales, honest.join(as_of_cutoff).join(later), prices(sales).join(summed_up(sales, "product").last_sale)
    )
    assert named(data, cutoff) == {("product", "last_sale"), *(("customer", column) for column in later)}


def test_a_date_that_only_churned_customers_have_is_named():
    sales, _ = shop()
    later = summed_up(sales, "customer")
    data = described(sales, later.last_sale.where(later.status == "churned").to_frame("left_on"), prices(sales))
    assert named(data, sales.time.max() - 45 * DAY) == {("customer", "left_on")}


def test_nothing_is_named_without_rows_on_both_sides_of_the_cutoff():
    sales, _ = shop()
    data = described(sales, summed_up(sales, "customer"), prices(sales))
    assert named(data, sales.time.max() + DAY) == named(data, sales.time.min()) == set()
    assert find_later_attributes(planted(), LIKES, 0.0) == []


@pytest.mark.parametrize("seed", range(12))
def test_the_true_rate_and_launch_day_of_short_lived_nodes_are_honest(seed):
    rng = np.random.default_rng(seed)
    rate, launch = rng.lognormal(rng.uniform(0, 3), rng.uniform(0.5, 1.5), 800), rng.random(800)
    item = np.repeat(np.arange(800), rng.poisson(rate))
    time = launch[item] + rng.uniform(0.1, 0.5) * rng.random(len(item))
    item, time = item[time < 1], time[time < 1]
    features = {"item": np.column_stack([rate, launch, rate > np.median(rate)]).astype(np.float32)}
    edges = {LIKES: (rng.integers(50, size=len(item)), item)}
    data = dataset({"user": 50, "item": 800}, edges, features, time=time, weight=rng.integers(1, 4, len(item)))
    assert find_later_attributes(data, LIKES, rng.uniform(0.6, 0.9)) == []


@pytest.mark.parametrize("directed", [True, False])
def test_within_one_type_a_count_of_both_ends_is_named(directed):
    rng = np.random.default_rng(0)
    ends = rng.integers(200, size=(2, 2000))
    features = {"user": np.column_stack([rng.normal(size=200), np.bincount(ends.ravel())]).astype(np.float32)}
    data = dataset({"user": 200}, {FOLLOWS: ends}, features, time=rng.random(2000), directed=directed)
    (found,) = find_later_attributes(data, FOLLOWS, 0.8)
    assert (found.column, found.summary) == ("feature 1", "number of rows")


def test_the_audit_names_each_column_once_and_only_under_a_split_by_time():
    sales, honest = shop()
    counts = sales.groupby("customer")["product"].nunique().rename("products")
    data = described(sales, honest.join(counts, how="inner"), prices(sales))
    by_time, at_random = (
        list(find_leaks(HeldOut(split_dataset(data, SplitConfig(kind=kind)), Part.TEST))) for kind in ("time", "random")
    )
    assert [leak["check"] for leak in by_time] == ["later attribute"]
    assert by_time[0]["message"].startswith(
        "The attribute 'products' of 'customer' follows its number of links in 'bought'"
    )
    assert [leak["check"] for leak in at_random] == ["counting attribute"]


@needs_real_data
def test_online_retail_with_planted_and_honest_columns():
    names = {"CustomerID": "customer", "StockCode": "product", "Quantity": "weight", "UnitPrice": "price"}
    sales = (
        pd.read_csv(REAL_DATA / "online-retail/transactions.csv.gz").dropna(subset="CustomerID").rename(columns=names)
    )
    sales["time"] = pd.to_datetime(sales.InvoiceDate)
    customers = sales.groupby("customer").agg(country=("Country", "first"), signed_up=("time", "min"))
    products = sales.groupby("product").agg(
        price=("price", "median"), text=("Description", "last"), launched=("time", "min")
    )
    later = summed_up(sales, "customer", 90 * DAY)
    data = described(sales, customers.join(later), products.join(summed_up(sales, "product").last_sale))
    expected = {("product", "last_sale"), *(("customer", column) for column in later)}
    assert named(data, sales.time.max() - 30 * DAY) == expected
