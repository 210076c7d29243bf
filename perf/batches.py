"""Mini-batch training: its speed beside the samplers of DGL and PyG, and its quality beside the whole graph's.

python -m perf.batches speed --nodes 200000 --edges 2000000
python -m perf.batches quality --dataset cora --model hetsann
"""

import time
import warnings
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any, NamedTuple

import click
import numpy as np
import torch

import dgl_hvgae as hv
from dgl_hvgae.compat import dgl
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.settings import PRESETS
from dgl_hvgae.registry import model_entry
from dgl_hvgae.training.session import Session
from perf import gnn_peers as peers
from perf.epoch import TimedHistory
from perf.generate import BUYS, power_law_graph
from perf.isolated import isolated

SETTINGS = PRESETS["hetsann"]
FANOUTS = [SETTINGS.fanout] * len(SETTINGS.widths)
TARGET, BACK = tuple(BUYS), (BUYS.target_type, f"{BUYS.name}_back", BUYS.source_type)
Edges = dict[peers.EdgeType, torch.Tensor]


class PeerBatch(NamedTuple):
    graphs: list[Any]
    inputs: peers.Tensors  # node rows
    outputs: dict[str, int]  # how many codes each type gets
    links: torch.Tensor  # (2, n), as rows of those codes
    negatives: torch.Tensor


def dgl_batches(edges: Edges, sizes: dict[str, int]) -> Iterator[PeerBatch]:
    loading, graph = dgl.dataloading, dgl.heterograph({kind: tuple(ends) for kind, ends in edges.items()}, sizes)
    sampler = loading.as_edge_prediction_sampler(
        loading.NeighborSampler(FANOUTS),
        exclude="reverse_types",
        reverse_etypes={TARGET: BACK, BACK: TARGET},
        negative_sampler=loading.negative_sampler.Uniform(SETTINGS.negatives),
    )
    links = {TARGET: torch.arange(graph.num_edges(TARGET))}
    for inputs, *pairs, blocks in loading.DataLoader(
        graph, links, sampler, batch_size=SETTINGS.batch_size, shuffle=True
    ):
        outputs = {name: blocks[-1].num_dst_nodes(name) for name in sizes}
        yield PeerBatch(blocks, inputs, outputs, *(torch.stack(graph.edges(etype=TARGET)) for graph in pairs))


def pyg_batches(edges: Edges, sizes: dict[str, int]) -> Iterator[PeerBatch]:
    """PyG's loader leaves a batch's own links in its subgraph."""
    from torch_geometric.data import HeteroData
    from torch_geometric.loader import LinkNeighborLoader

    data = HeteroData()
    for name, size in sizes.items():
        data[name].num_nodes = size
    for kind, ends in edges.items():
        data[kind].edge_index = ends
    batching = {"batch_size": SETTINGS.batch_size, "shuffle": True, "neg_sampling_ratio": SETTINGS.negatives}
    for batch in LinkNeighborLoader(data, FANOUTS, edge_label_index=TARGET, **batching):
        pairs, is_link = batch[TARGET].edge_label_index, batch[TARGET].edge_label > 0
        graphs = [batch.edge_index_dict] * len(FANOUTS)
        yield PeerBatch(graphs, batch.n_id_dict, batch.num_nodes_dict, pairs[:, is_link], pairs[:, ~is_link])


def load_task(nodes: int, edges: int) -> Task:
    return Task.of(hv.split_dataset(power_law_graph(nodes, edges)))


def time_peer(library: str, nodes: int, edges: int, steps: int) -> float:
    """Seconds for a step, without validation."""
    warnings.simplefilter("ignore")
    data = load_task(nodes, edges).data
    sizes, ends = {name: len(rows) for name, rows in data.nodes.items()}, peers.peer_edges(data)
    tables = torch.nn.ModuleDict({name: torch.nn.Embedding(size, SETTINGS.id_width) for name, size in sizes.items()})
    encoder = peers.PeerEncoder(library, list(ends), dict.fromkeys(sizes, SETTINGS.id_width), SETTINGS)
    optimizer = peers.peer_optimizer(torch.nn.ModuleList([tables, encoder]), SETTINGS)

    def step(batch: PeerBatch) -> float:
        starts = dict(zip(sizes, accumulate((batch.outputs[name] for name in sizes), initial=0), strict=False))
        first = torch.tensor([[starts[name]] for name in BUYS.ends()])
        latent = encoder(batch.graphs, {name: table(batch.inputs[name]) for name, table in tables.items()})
        optimizer.zero_grad()
        pairs = batch.links + first, batch.negatives + first
        peers.gaussian_loss(*latent, lambda codes: peers.sampled_loss(codes, *pairs)).backward()
        optimizer.step()
        return time.perf_counter()

    batches = {"dgl": dgl_batches, "pyg": pyg_batches}[library](ends, sizes)
    return float(np.median(np.diff([step(batch) for batch in islice(batches, steps + 1)])))


def time_hvgae(_: str, nodes: int, edges: int, steps: int) -> float:
    """Seconds for a step, with its share of a validation after every `steps`."""
    session, options = Session(history=TimedHistory()), {"batching": "mini-batch", "epoch_batches": steps}
    config = TrainConfig("hetsann", epochs=2, device="cpu", options=options, preset="paper")
    model_entry("hetsann").load_fit()(load_task(nodes, edges), config, session)
    return float(np.diff([row["ended"] for row in session.history])[0]) / steps


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.option("--nodes", default=200_000)
@click.option("--edges", type=click.IntRange(500_000), default=2_000_000, help="Enough to fill every batch.")
@click.option("--steps", type=click.IntRange(3), default=15, help="hvgae's; the peers take a third as many.")
def speed(nodes: int, edges: int, steps: int) -> None:
    from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

    results = {"hvgae": isolated(time_hvgae, "hvgae", nodes, edges, steps)}
    for library in ("dgl", "pyg") if WITH_PYG_LIB or WITH_TORCH_SPARSE else ("dgl",):
        results[library] = isolated(time_peer, library, nodes, edges, steps // 3)
    click.echo(f"{'':8}{'links/s':>9}{'ratio':>7}{'peak MB':>9}")
    for name, (seconds, peak) in results.items():
        click.echo(f"{name:8}{SETTINGS.batch_size / seconds:9.0f}{seconds / results['hvgae'][0]:7.2f}{peak:9.0f}")
    if "pyg" not in results:
        click.echo("PyG's sampler needs pyg-lib or torch-sparse, and neither is installed.")


@main.command()
@click.option("--dataset", "datasets", multiple=True, default=("cora", "imdb", "lastfm"))
@click.option("--model", "models", multiple=True, type=click.Choice(list(PRESETS)), default=("h-gvae", "hetsann"))
@click.option("--runs", default=3, help="Seeds, which also draw the splits.")
@click.option("--preset", type=click.Choice(["paper"]))
def quality(datasets: tuple[str, ...], models: tuple[str, ...], runs: int, preset: str | None) -> None:
    click.echo(f"{'':34}{'AUC':>7}{'AP':>7}{'NDCG@20':>9}{'seconds':>9}")
    for dataset in datasets:
        for model in models:
            for batching in ("whole-graph", "mini-batch"):
                measured = [_run(dataset, model, preset, batching, seed) for seed in range(runs)]
                auc, ap, ndcg, seconds = np.mean(measured, 0)
                click.echo(f"{dataset:10}{model:12}{batching:12}{auc:7.3f}{ap:7.3f}{ndcg:9.3f}{seconds:9.1f}")


def _run(dataset: str, model: str, preset: str | None, batching: str, seed: int) -> list[float]:
    started = time.perf_counter()
    trained = hv.fit(dataset, model, seed=seed, preset=preset, options={"batching": batching})
    seconds, figures = time.perf_counter() - started, trained.evaluate(baselines=False, audit=False).overall
    return [figures["auc"], figures["ap"], figures["ndcg@20"], seconds]


if __name__ == "__main__":
    main()
