"""Small dated graphs for forecasts."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from perf.events import START, groceries

QUICK = {"epochs": 1, "options": {"windows": 2, "hidden": 8}}
DESCRIPTION = """
nodes:
  customer: {table: customers.csv, id: id, attributes: {town: category}}
  product: {table: products.csv, id: id, name: title, attributes: {title: text, price: number}}
edges:
- {table: sales.csv, relation: bought, weight: quantity, time: time,
   source: {type: customer, column: source}, target: {type: product, column: target}}
- {table: views.csv, relation: viewed, time: time,
   source: {type: customer, column: source}, target: {type: product, column: target}}
- {table: products.csv, relation: is_on, source: {type: product, column: id}, target: {type: shelf, column: shelf}}
"""


class Shop(NamedTuple):
    folder: Path
    sales: pd.DataFrame
    future: pd.DataFrame  # the 14 days after the last sale


def write_shop(folder, customers=200, products=120, days=140):
    """Groceries with attributes, shelves, views, a returned purchase, and a customer and a product with no row."""
    rng, sales = np.random.default_rng(0), groceries(customers, products, days + 14)[["source", "target", "time"]]
    sales = sales.assign(source="c" + sales.source.astype(str), target="p" + sales.target.astype(str))
    views = sales.sort_values("time").drop_duplicates(["source", "target"]).sample(frac=0.2, random_state=0)
    views["time"] -= pd.to_timedelta(rng.integers(1, 12, len(views)), "D")
    sales["quantity"] = rng.integers(1, 4, len(sales))
    last = sales.time[sales.time < START + pd.Timedelta(days=days)].max()
    future, sales = sales[(sales.time > last) & (sales.time <= last + pd.Timedelta(days=14))], sales[sales.time <= last]
    returned = {"source": "fussy", "target": sales.target.mode()[0], "time": [last - pd.Timedelta(days=2), last]}
    sales = pd.concat([sales, pd.DataFrame({**returned, "quantity": [2, -2]})], ignore_index=True)
    ids = [*(f"p{at}" for at in range(products)), "unsold"]
    titles = [f"{rng.choice(['red', 'green', 'blue', 'black'])} kind{at % 15} <b>{id}" for at, id in enumerate(ids)]
    people = [*sorted({*sales.source, *views.source}), "listed"]
    tables = {
        "sales": sales,
        "views": views[views.time <= last],
        "products": pd.DataFrame(
            {"id": ids, "title": titles, "price": rng.uniform(1, 9, len(ids)), "shelf": np.arange(len(ids)) % 6}
        ),
        "customers": pd.DataFrame({"id": people, "town": rng.choice(list("abcde"), len(people))}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "graph.yaml").write_text(DESCRIPTION)
    return Shop(folder, sales, future)


def edges(source, target, time, relation="bought", types=("customer", "product")):
    names = {"source_type": types[0], "relation": relation, "target_type": types[1]}
    return pd.DataFrame({"source": source, "target": target, "time": time, **names})


def random_edges(times, seed=0, **names):
    """A row among 12 sources and 9 targets for each time."""
    rng = np.random.default_rng(seed)
    return edges(rng.integers(12, size=len(times)), rng.integers(9, size=len(times)), times, **names)
