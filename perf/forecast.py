"""Forecasts on generated events: their cost by size, and their backtest beside the baselines.

python -m perf.forecast cost --events 1000000 --events 10000000
python -m perf.forecast quality
"""

import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import dgl_hvgae as hv
from perf.events import contacts, groceries
from perf.isolated import isolated

EVENTS_OF_A_CUSTOMER, CUSTOMERS_OF_A_PRODUCT = 240, 2


@click.group(help=__doc__)
def main() -> None:
    warnings.simplefilter("ignore", hv.HvgaeWarning)


@main.command()
@click.option("--events", "sizes", multiple=True, default=[1_000_000, 10_000_000])
def cost(sizes: tuple[int, ...]) -> None:
    """Customers and products both grow with the events. Training starts from a Parquet file and ends with a run."""
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            table, run = Path(folder, "sales.parquet"), Path(folder, "run")
            click.echo(isolated(_write, size, table)[0])
            for measure, paths in ((_train, (table, run)), (_answer, (run,))):
                lines, peak = isolated(measure, *paths)
                click.echo(f"{lines}; peak {peak / 1e3:.1f} GB")


@main.command()
@click.option("--seed", default=0)
def quality(seed: int) -> None:
    for table, horizon in ((groceries(seed=seed), "14d"), (contacts(seed=seed), "7d")):
        click.echo(f"{len(table):,} events\n{hv.fit(table, horizon=horizon).evaluate()}\n")


def _write(size: int, path: Path) -> str:
    customers = size // EVENTS_OF_A_CUSTOMER
    table = groceries(customers, customers // CUSTOMERS_OF_A_PRODUCT)
    table.to_parquet(path)
    return f"{len(table):,} events of {table.source.nunique():,} customers and {table.target.nunique():,} products"


def _train(table: Path, run: Path) -> str:
    return _timed("train", lambda: hv.fit(table, horizon="14d").save(run))


def _answer(run: Path) -> str:
    warnings.simplefilter("ignore", hv.HvgaeWarning)
    model = hv.load_model(run)
    customers, products = (model.data.nodes[name].ids.to_pylist() for name in ("customer", "product"))
    calls = {
        "first answer": lambda: model.predict(sources=customers[0]),
        "top 10 of 1,000 customers": lambda: model.predict(sources=customers[:1000]),
        "first campaign of 500": lambda: model.predict(targets=products[0], top_k=500),
        "next campaign": lambda: model.predict(targets=products[1], top_k=500),
    }
    return "\n".join(_timed(*call) for call in calls.items())


def _timed(name: str, call: Callable[[], Any]) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return f"  {name}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU"


if __name__ == "__main__":
    main()
