"""Training on the GPU beside the CPU: time, quality, and the GPU's peak memory beside its estimate.

python -m perf.gpu --dataset lastfm --dataset generated --model evidence --model hetsann:paper
"""

import time
from typing import Any

import click
import torch
import yaml

import dgl_hvgae as hv
from dgl_hvgae.training.memory import GB
from perf.generate import power_law_graph


def load(name: str) -> Any:
    """A built-in dataset, or `generated`, with 2 million edges unless it is written as `generated:EDGES`."""
    if not name.startswith("generated"):
        return hv.split_dataset(hv.load_dataset(name))
    edges = int(name.partition(":")[2] or 2_000_000)
    return hv.split_dataset(power_law_graph(edges // 10, edges))


def measure(data: Any, model: str, **settings: Any) -> str:
    name, _, preset = model.partition(":")
    settings["preset"] = preset or None
    hv.fit(load("example"), name, **{**settings, "epochs": 1})  # loads the kernels of this device
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    started = time.perf_counter()
    trained = hv.fit(data, name, **settings)
    seconds, facts = time.perf_counter() - started, trained.facts
    peak = torch.cuda.max_memory_allocated() / GB
    figures = trained.evaluate(baselines=False, audit=False).overall
    line = f"{seconds:7.1f} s  {facts.get('epochs', 0):>3} epochs  AUC {figures['auc']:.3f}"
    line += f"  NDCG@20 {figures['ndcg@20']:.3f}  {facts.get('batching', '')} on {facts.get('device', 'cpu')}"
    return line + (f", {peak:.2f} GB of an estimated {facts['estimated_gb']}" if facts.get("device") == "cuda" else "")


@click.command(help=__doc__)
@click.option("--dataset", "datasets", multiple=True, default=["example"])
@click.option("--model", "models", multiple=True, default=["evidence", "h-gvae", "hetsann", "hetsann:paper"])
@click.option("--device", "devices", multiple=True, default=["cpu", "cuda"])
@click.option("--epochs", type=int)
@click.option("--option", "options", multiple=True, metavar="NAME=VALUE")
def main(datasets: list[str], models: list[str], devices: list[str], epochs: int | None, options: list[str]) -> None:
    chosen = {name: yaml.safe_load(value) for name, value in (option.split("=") for option in options)}
    click.echo(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for name in datasets:
        data = load(name)
        for model in models:
            for device in devices:
                line = measure(data, model, device=device, epochs=epochs, options=chosen)
                click.echo(f"{name:<18}{model:<15}{device:<5}{line}")


if __name__ == "__main__":
    main()
