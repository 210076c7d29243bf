"""`hvgae preprocess` on a CSV file with text ids, beside pandas only reading the file and factorising its columns.

python -m perf.preprocess --edges 10000000
"""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import click

from perf.isolated import isolated


def write_edges(path: Path, nodes: int, edges: int) -> None:
    """Ids like `user-0012345`, in rows of no order."""
    import numpy as np
    import pyarrow.compute as pc
    from pyarrow import csv

    from perf.generate import edge_table, power_law_graph

    table = edge_table(power_law_graph(nodes, edges))
    for end in ("source", "target"):
        ids = pc.binary_join_element_wise(table[f"{end}_type"], pc.utf8_lpad(table[end], 7, "0"), "-")
        table = table.set_column(table.column_names.index(end), end, ids)
    shuffled = table.take(np.random.default_rng(0).permutation(edges))
    csv.write_csv(shuffled, path, csv.WriteOptions(quoting_style="none"))


def time_hvgae(path: Path) -> float:
    started = time.perf_counter()
    from hvgae_cli.main import hvgae

    with contextlib.redirect_stdout(io.StringIO()), tempfile.TemporaryDirectory(dir=path.parent) as folder:
        hvgae(["preprocess", str(path), "-o", f"{folder}/dataset"], standalone_mode=False)
        return time.perf_counter() - started


def time_pandas(path: Path, engine: str) -> float:
    started = time.perf_counter()
    import pandas as pd

    frame = pd.read_csv(path, dtype=str, keep_default_na=False, engine=engine)  # type: ignore[call-overload]
    pd.factorize(pd.concat([frame["source"], frame["target"]]))
    for name in ("source_type", "relation", "target_type"):
        pd.factorize(frame[name])
    return time.perf_counter() - started


@click.command(help=__doc__)
@click.option("--edges", type=click.IntRange(10_000), default=10_000_000)
@click.option("--repeats", type=click.IntRange(1), default=3)
@click.option(
    "--file", "path", type=click.Path(dir_okay=False, path_type=Path), help="Keep the table here, or reuse it."
)
def main(edges: int, repeats: int, path: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = path or Path(folder) / "edges.csv"
        if not path.exists():
            isolated(write_edges, path, edges // 10, edges)
        contenders = {
            "hvgae preprocess": (time_hvgae, path),
            "pandas": (time_pandas, path, "c"),
            "pandas, engine=pyarrow": (time_pandas, path, "pyarrow"),
        }
        rounds = [{name: isolated(*call) for name, call in contenders.items()} for _ in range(repeats)]  # type: ignore[arg-type]
        click.echo(f"{path.stat().st_size / 1e6:,.0f} MB; the best of {repeats}, with imports")
    best = {name: min(each[name] for each in rounds) for name in contenders}
    for name, (seconds, megabytes) in best.items():
        ratio = best["hvgae preprocess"][0] / seconds
        click.echo(f"{name:<24}{seconds:6.2f} s {megabytes:7,.0f} MB   hvgae takes {ratio:.2f}x")


if __name__ == "__main__":
    main()
