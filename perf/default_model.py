"""The default model on real graphs: beside its peers, and without each kind of evidence.

python -m perf.default_model peers hetionet movielens lastfm aminer-hetgnn
python -m perf.default_model ablation hetionet cora
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa

import dgl_hvgae as hv
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.baselines.methods import METHODS
from dgl_hvgae.models.baselines.simple import tune
from dgl_hvgae.scoring.product import ProductScorer
from dgl_hvgae.scoring.scorer import Scorer
from perf.everything.commands import run_python
from perf.probabilities import ENDS, given_and_missing
from perf.recipe import train_recipe

TOP_K = 20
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


def _ndcg(top: pd.DataFrame, removed: pd.DataFrame) -> float:
    hits, wanted = top.merge(removed, on=ENDS), removed.groupby("source").size()
    gain = (1 / np.log2(1 + hits["rank"])).groupby(hits.source).sum().reindex(wanted.index, fill_value=0)
    return float((gain / np.cumsum(1 / np.log2(2 + np.arange(TOP_K)))[wanted.clip(upper=TOP_K) - 1]).mean())


def _top(scorer: Scorer, data: Dataset, relation: Relation, sources: Ints) -> pd.DataFrame:
    best = scorer.top_k(relation, sources, TOP_K, excluded_pairs(data, relation)[sources])[0]
    row, place = np.nonzero(best >= 0)
    ends = (
        data.nodes[name].ids.take(entry)
        for name, entry in zip(relation.ends(), (sources[row], best[row, place]), strict=True)
    )
    return pd.DataFrame({**{end: ids.to_pylist() for end, ids in zip(ENDS, ends, strict=True)}, "rank": place + 1})


def _baselines(data: Dataset, relation: Relation) -> dict[str, Scorer]:
    """Each tuned on an inner split, and then fitted to all given links."""
    task = Task.of(hv.split_dataset(data, hv.SplitConfig(), [relation]))
    return {
        name: ProductScorer(method.factors(data, relation, *tune(method, task, relation)[0]))
        for name, method in METHODS.items()
        if method.is_compared(data, relation)
    }


@main.command()
@click.argument("graphs", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seed", default=0, help="Of the removed tenth.")
def peers(graphs: tuple[str, ...], seed: int) -> None:
    """NDCG@20 on a removed tenth of the links, and `train` plus `predict` beside the recipe's 300 epochs alone."""
    for name in graphs:
        given, removed = given_and_missing(name, TARGETS[name], seed)
        with tempfile.TemporaryDirectory() as folder:
            given.to_csv(Path(folder) / "edges.csv", index=False)
            lines = f"train edges.csv -o run --target {TARGETS[name]}", f"predict run --top-k {TOP_K} -o top.parquet"
            ours = [run_python(["-m", "hvgae_cli", *line.split()], Path(folder), {}).seconds for line in lines]
            tops = {"hvgae": pd.read_parquet(Path(folder) / "top.parquet")}
            data = hv.load_dataset(Path(folder) / "edges.csv")
        relation = data.relation(TARGETS[name])
        source, target = (
            data.nodes[entry].rows(pa.array(list(removed[end])))
            for entry, end in zip(relation.ends(), ENDS, strict=True)
        )
        removed = removed[(source >= 0) & (target >= 0)]
        recipe, seconds = train_recipe(data, relation)
        for title, scorer in {"PyG": recipe, **_baselines(data, relation)}.items():
            tops[title] = _top(scorer, data, relation, np.unique(source[source >= 0]))
        click.echo(f"{name}: " + ", ".join(f"{title} {_ndcg(top, removed):.3f}" for title, top in tops.items()))
        click.echo(f"  {ours[0]:.1f} + {ours[1]:.1f} s; PyG {seconds:.1f} s; ratio {sum(ours) / seconds:.2f}")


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
                ndcg, auc = (np.mean([entry[key] for entry in figures]) for key in ("ndcg@20", "auc"))
                click.echo(f"{name}, {label}: NDCG@20 {ndcg:.3f}, AUC {auc:.3f}")


if __name__ == "__main__":
    main()
