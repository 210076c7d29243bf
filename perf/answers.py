"""The top 20 of one source and of a batch, beside implicit's ALS, on a graph and on one a tenth its size.

python -m perf.answers
python -m perf.answers --keep runs     # trains only if that folder lacks the runs
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

import dgl_hvgae as hv
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from perf.generate import BUYS, planted_links, populations

K, FACTORS = 20, 64
ALONE, BATCH, ROUNDS = 300, 5000, 3


def trained_run(folder: Path, sources: int, candidates: int, links: int) -> Path:
    run = folder / f"{sources}x{candidates}"
    if not run.exists():
        types = populations({"user": sources, "item": candidates}, seed=0)
        nodes = {name: Nodes(numbered_ids(each.size)) for name, each in types.items()}
        started = time.perf_counter()
        hv.fit(hv.Dataset(nodes, {BUYS: planted_links(types["user"], types["item"], links)})).save(run)
        click.echo(f"Trained and saved in {time.perf_counter() - started:.0f} s.")
    return run


def milliseconds(call: Callable[[Any], object], arguments: Sequence[Any]) -> float:
    started = time.perf_counter()
    for each in arguments:
        call(each)
    return 1000 * (time.perf_counter() - started) / len(arguments)


def answer_times(run: Path) -> dict[str, float]:
    """The mean milliseconds a source in the median round. No source is asked twice."""
    model = hv.load_model(run)
    links, rng = model.data.adjacency(BUYS), np.random.default_rng(0)
    with threadpool_limits(1, "blas"):  # as implicit advises for training; it answers quicker with all threads
        als = AlternatingLeastSquares(FACTORS, iterations=3, random_state=0)
        als.fit(links, show_progress=False)
    ids = np.array(model.data.nodes["user"].ids.to_pylist(), object)
    items = np.array(model.data.nodes["item"].ids.to_pylist(), object)

    def visitor(row: int) -> object:
        return model.predict(like=items[links.indices[links.indptr[row] : links.indptr[row + 1]]].tolist(), top_k=K)

    alone = {
        "one, hvgae": lambda row: model.predict(sources=[ids[row]], top_k=K),
        "one, implicit": lambda row: als.recommend(row, links[row], N=K),
        "visitor, hvgae": visitor,
        "visitor, implicit": lambda row: als.recommend(0, links[row], N=K, recalculate_user=True),
    }
    together = {
        "batch, hvgae": lambda rows: model.predict(sources=ids[rows].tolist(), top_k=K),
        "batch, implicit": lambda rows: als.recommend(rows, links[rows], N=K),
    }
    times: dict[str, list[float]] = {name: [] for name in (*alone, *together)}
    warming, *rounds = np.array_split(rng.permutation(np.flatnonzero(links.getnnz(axis=1))), ROUNDS + 1)
    for rows in (warming[:50], *(each[: ALONE + BATCH] for each in rounds)):
        for name, call in alone.items():
            times[name].append(milliseconds(call, rows[:ALONE].tolist()))
        for name, call in together.items():
            times[name].append(milliseconds(call, [batch := rows[-BATCH:]]) / len(batch))
    return {name: float(np.median(values[1:])) for name, values in times.items()}


def shell_ratio(run: Path, source: str = "0") -> float:
    """`hvgae predict --source` over `import dgl`, each at its best of five turns."""
    lines = (["-m", "hvgae_cli", "predict", str(run), "--source", source], ["-c", "import dgl"])
    environment = os.environ | {"DGLBACKEND": "pytorch"}

    def python(line: list[str]) -> None:
        subprocess.run([sys.executable, *line], env=environment, check=True, capture_output=True)

    ours, theirs = np.min([[milliseconds(python, [line]) for line in lines] for _ in range(5)], axis=0)
    return ours / theirs


@click.command(help=__doc__)
@click.option("--sources", default=200_000)
@click.option("--candidates", default=300_000)
@click.option("--links", default=3_000_000)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A folder for the trained runs.")
def main(sources: int, candidates: int, links: int, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs = [trained_run(keep or Path(folder), sources // by, candidates // by, links // by) for by in (10, 1)]
        small, large = map(answer_times, runs)
        click.echo(f"{'ms a source':20}{'tenth':>8}{'whole':>8}{'growth':>8}")
        for name in large:
            click.echo(f"{name:20}{small[name]:8.3f}{large[name]:8.3f}{large[name] / small[name]:8.2f}")
        click.echo(f"{'shell / import dgl':20}" + "".join(f"{shell_ratio(run):8.2f}" for run in runs))


if __name__ == "__main__":
    main()
