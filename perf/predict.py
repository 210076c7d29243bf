"""What a person waits for at prediction: one source from a saved run, and the top 20 of every source.

python -m perf.predict --nodes 100000
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import click
import numpy as np
import torch

import dgl_hvgae as hv
from dgl_hvgae.config import DEFAULT_MODEL
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.graph.schema import Relation

K = 20
LINKS_PER_SOURCE = 10
TORCH_BATCHES = (1024, 128)
Contenders = dict[str, Callable[[], object]]


def start_up(folder: str) -> Contenders:
    def python(*arguments: str) -> Callable[[], object]:
        command, environment = [sys.executable, *arguments], os.environ | {"DGLBACKEND": "pytorch"}
        return lambda: subprocess.run(command, env=environment, check=True, capture_output=True)

    contenders = {"import dgl": python("-c", "import dgl"), "hvgae --help": python("-m", "hvgae_cli", "--help")}
    for model in (DEFAULT_MODEL, "hetsann"):
        hv.fit("example", model, targets="uses").save(f"{folder}/{model}")
        ask = ("predict", f"{folder}/{model}", "--source", "Simple apple tart")
        contenders[f"predict --source, {model}"] = python("-m", "hvgae_cli", *ask)
    return contenders


def every_source(nodes: int) -> Contenders:
    """torch only selects. hvgae also leaves out known links, and adds probabilities and ids."""
    rng = np.random.default_rng(0)
    links = merge_links(*rng.integers(nodes, size=(2, LINKS_PER_SOURCE * nodes)), within_type=False)
    data = hv.Dataset({name: Nodes(numbered_ids(nodes)) for name in "ab"}, {Relation("a", "r", "b"): links})
    model = hv.fit(data, "gae", epochs=1, loss="sampled")
    model.predict(sources="0")  # calibrates, as saving a run does
    sources, targets = (torch.tensor(embedding.mean) for embedding in model.model.embed(model.data).values())

    def batched(size: int) -> Callable[[], object]:
        return lambda: [torch.topk(batch @ targets.T, K) for batch in sources.split(size)]

    peers = {f"torch.topk, batches of {size}": batched(size) for size in TORCH_BATCHES}
    return {**peers, "hvgae": lambda: model.predict(top_k=K)}


def race(contenders: Contenders, repeats: int) -> None:
    """Takes turns, and prints each one's best time against the first one's."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(repeats):
        for name, run in contenders.items():
            started = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - started)
    first = next(iter(best.values()))
    for name, seconds in best.items():
        click.echo(f"{name:<32}{seconds:8.2f} s {seconds / first:6.2f}x")


@click.command(help=__doc__)
@click.option("--nodes", type=click.IntRange(100), default=100_000, help="Sources, and as many targets.")
@click.option("--only", type=click.Choice(["start-up", "top-k"]))
def main(nodes: int, only: str | None) -> None:
    if only != "top-k":
        with tempfile.TemporaryDirectory() as folder:
            race(start_up(folder), repeats=5)
    if only != "start-up":
        race(every_source(nodes), repeats=1)


if __name__ == "__main__":
    main()
