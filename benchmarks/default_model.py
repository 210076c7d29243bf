"""The default model on real graphs: beside PyG's recipe, and without each kind of evidence.

python -m benchmarks.default_model speed hetionet movielens lastfm aminer-hetgnn
python -m benchmarks.default_model ablation hetionet cora
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from pyarrow import csv

import dgl_hvgae as hv
from benchmarks.everything.commands import run_python
from benchmarks.generate import edge_table
from benchmarks.recipe import train_recipe
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation

TARGETS = {"hetionet": "binds", "movielens": "rates", "lastfm": "plays", "aminer-hetgnn": "written_by"}
ABLATIONS = {
    "all": {},
    "no encoder": {"encoder": False},
    "no walks": {"walks": False},
    "no linear": {"linear": False},
    "no attributes": {"attributes": False},
    "no walks or linear": {"walks": False, "linear": False},
    "nor encoder": {"walks": False, "linear": False, "encoder": False},
}


@click.group(help=__doc__)
def main() -> None:
    pass


def _bare(name: str) -> tuple[Dataset, Relation]:
    """A built-in graph's links alone, as an edge table lists them."""
    data = hv.load_dataset(name)
    links = {relation: Links(*own.both_ways()[:2]) for relation, own in data.links.items()}
    return replace(data, links=links), data.relation(TARGETS[name])


@main.command()
@click.argument("graphs", nargs=-1, type=click.Choice(list(TARGETS)))
def speed(graphs: tuple[str, ...]) -> None:
    """`train` plus `predict` as two commands, beside the recipe's 300 epochs with no imports or prediction."""
    for name in graphs:
        data, relation = _bare(name)
        with tempfile.TemporaryDirectory() as folder:
            csv.write_csv(edge_table(data), Path(folder) / "edges.csv")
            lines = f"train edges.csv -o run --target {relation.name}", "predict run --top-k 20 -o top.csv"
            ours = [run_python(["-m", "hvgae_cli", *line.split()], Path(folder), {}).seconds for line in lines]
            peer = train_recipe(hv.load_dataset(Path(folder) / "edges.csv"), relation)[1]
        click.echo(f"{name}: {ours[0]:.1f} + {ours[1]:.1f} s; PyG {peer:.1f} s; ours/PyG {sum(ours) / peer:.2f}")


@main.command()
@click.argument("graphs", nargs=-1)
@click.option("--runs", default=1)
def ablation(graphs: tuple[str, ...], runs: int) -> None:
    """NDCG@20 and AUC on test links, averaged over splits."""
    for name in graphs:
        data = hv.load_dataset(name)
        has_attributes = any(nodes.features is not None for nodes in data.nodes.values())
        for label, options in ABLATIONS.items():
            if has_attributes or "attributes" not in options:
                models = (
                    hv.fit(data, targets=TARGETS.get(name, ()), seed=seed, options=options) for seed in range(runs)
                )
                figures = [model.evaluate(baselines=False, audit=False).overall for model in models]
                ndcg, auc = (np.mean([own[key] for own in figures]) for key in ("ndcg@20", "auc"))
                click.echo(f"{name}, {label}: NDCG@20 {ndcg:.3f}, AUC {auc:.3f}")


if __name__ == "__main__":
    main()
