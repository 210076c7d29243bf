"""An epoch of `hetsann --preset paper` in hvgae, PyG and plain DGL.

hvgae's time includes validation; the peers' is given both ways.

python -m perf.epoch --graph imdb --loss sampled
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click
import numpy as np

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.datasets import load_builtin
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.settings import PRESETS
from dgl_hvgae.registry import model_entry
from dgl_hvgae.training.session import Session
from perf.generate import film_graph
from perf.isolated import isolated

WARM_UP = 2
SHAPES: dict[str, dict[str, Any]] = {"default": {}, "paper-imdb": {"widths": (32,), "heads": (3,)}}
Seconds = tuple[float, float]  # an epoch without validation, and with it


class TimedHistory(list):  # type: ignore[type-arg]
    """A session's history that notes when each epoch ends."""

    def append(self, row: dict[str, Any]) -> None:
        super().append({**row, "ended": time.perf_counter()})


def load_task(graph: str) -> Task:
    return Task.of(split_dataset(film_graph(10) if graph == "films-x10" else load_builtin(graph)))


def time_hvgae(model: str, graph: str, shape: str, loss: str, epochs: int) -> Seconds:
    session = Session(history=TimedHistory())
    options = {**SHAPES[shape], "pairs": "any" if loss == "all-pairs" else "typed"}  # all N × N, as the peers have it
    config = TrainConfig(model, epochs=WARM_UP + epochs, loss=loss, device="cpu", options=options, preset="paper")
    model_entry(model).load_fit()(load_task(graph), config, session)
    seconds = float(np.median(np.diff([row["ended"] for row in session.history])[WARM_UP - 1 :]))
    return np.nan, seconds


def time_peer(library: str, graph: str, shape: str, loss: str, epochs: int) -> Seconds:
    train, validate = _peer_epoch(library, load_task(graph), shape, loss)
    seconds = []
    for _ in range(WARM_UP + epochs):
        started = time.perf_counter()
        train()
        trained = time.perf_counter()
        validate()
        seconds.append((trained - started, time.perf_counter() - started))
    return tuple(np.median(seconds[WARM_UP:], axis=0))


def _peer_epoch(library: str, task: Task, shape: str, loss: str) -> tuple[Callable[[], None], Callable[[], object]]:
    import torch
    from torch.nn.functional import binary_cross_entropy_with_logits

    from dgl_hvgae.compat import dgl
    from dgl_hvgae.scoring.metrics import auc_and_ap
    from dgl_hvgae.training.pairs import Numbering
    from perf import gnn_peers as peers

    settings, numbering = replace(PRESETS["hetsann"], **SHAPES[shape]), Numbering(task.data)
    edges, feat = peers.peer_edges(task.data), peers.peer_features(task.data)
    graph = edges if library == "pyg" else dgl.heterograph({kind: tuple(ends) for kind, ends in edges.items()})
    encoder = peers.PeerEncoder(library, list(edges), {name: rows.shape[1] for name, rows in feat.items()}, settings)
    graphs, optimizer = [graph] * len(settings.widths), peers.peer_optimizer(encoder, settings)

    def numbered(pairs: Any) -> torch.Tensor:
        return torch.from_numpy(np.stack(numbering.joined(pairs))).long()

    links, held_out = (
        numbered({relation: (part[relation].source, part[relation].target) for relation in task.targets})
        for part in (task.data.links, task.validation)
    )
    unlinked, rng = numbered(task.validation_negatives), np.random.default_rng(0)
    if loss == "all-pairs":
        adjacency = torch.zeros(numbering.size, numbering.size)
        adjacency[links[0], links[1]] = adjacency[links[1], links[0]] = 1
        link_weight = adjacency.numel() / adjacency.sum() - 1

    def reconstruct(codes: torch.Tensor) -> torch.Tensor:
        if loss == "all-pairs":
            return 0.5 * binary_cross_entropy_with_logits(codes @ codes.T, adjacency, pos_weight=link_weight)
        drawn = {
            relation: [rng.integers(size, size=len(task.data.links[relation])) for size in task.data.shape(relation)]
            for relation in task.targets
        }
        return peers.sampled_loss(codes, links, numbered(drawn))

    def train() -> None:
        encoder.train()
        optimizer.zero_grad()
        peers.gaussian_loss(*encoder(graphs, feat), reconstruct).backward()
        optimizer.step()

    @torch.no_grad()
    def validate() -> object:
        codes, _ = encoder.eval()(graphs, feat)
        return auc_and_ap(*(peers.pair_logits(codes, pairs).numpy() for pairs in (held_out, unlinked)))

    return train, validate


@click.command(help=__doc__)
@click.option("--graph", default="imdb", help="A built-in dataset with features, or films-x10.")
@click.option("--shape", type=click.Choice(list(SHAPES)), default="default")
@click.option("--loss", type=click.Choice(["sampled", "all-pairs"]), default="sampled")
@click.option("--epochs", default=10)
def main(graph: str, shape: str, loss: str, epochs: int) -> None:
    contenders = {"hetsann": time_hvgae, "hetsann-bam": time_hvgae, "pyg": time_peer, "dgl": time_peer}
    results = {name: isolated(measure, name, graph, shape, loss, epochs) for name, measure in contenders.items()}
    (_, ours), our_peak = results["hetsann"]
    click.echo(f"{graph}, {shape} layers, {loss} loss; ratios are to hetsann with validation")
    click.echo(f"{'':12}{'epoch ms':>10}{'ratio':>7}{'no validation':>15}{'ratio':>7}{'peak MB':>9}{'ratio':>7}")
    for name, ((step, epoch), peak) in results.items():
        bare = " " * 22 if np.isnan(step) else f"{1e3 * step:15.1f}{step / ours:7.2f}"
        click.echo(f"{name:12}{1e3 * epoch:10.1f}{epoch / ours:7.2f}{bare}{peak:9.0f}{peak / our_peak:7.2f}")


if __name__ == "__main__":
    main()
