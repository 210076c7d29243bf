"""The default model on real graphs: beside its peers, and without each kind of evidence.

python -m perf.default_model peers hetionet movielens lastfm aminer-hetgnn
python -m perf.default_model ablation hetionet cora
python -m perf.default_model given-split gowalla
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
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.baselines.methods import METHODS
from dgl_hvgae.models.baselines.simple import tune
from dgl_hvgae.scoring.product import ProductScorer
from dgl_hvgae.scoring.scorer import Scorer
from perf.everything.commands import run_python
from perf.generate import edge_table
from perf.probabilities import ENDS, given_and_missing
from perf.recipe import train_recipe

TOP_K = 20
TARGETS = {"hetionet": "binds", "movielens": "rates", "lastfm": "plays", "aminer-hetgnn": "written_by"}
ABLATIONS = {
    "all": [],
    **{f"no {block}": [block] for block in ("encoder", "walks", "linear", "filter", "attributes")},
    "no walks or linear": ["walks", "linear", "filter"],
    "nor encoder": ["walks", "linear", "filter", "encoder"],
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


def _train_and_predict(given: pd.DataFrame, target: str) -> tuple[pd.DataFrame, list[float], Dataset]:
    """Through the commands: every source's list, the seconds of each command, and the graph as they read it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        given.to_csv(folder / "edges.csv", index=False)
        lines = f"train edges.csv -o run --target {target}", f"predict run --top-k {TOP_K} -o top.parquet"
        seconds = [run_python(["-m", "hvgae_cli", *line.split()], folder, {}).seconds for line in lines]
        return pd.read_parquet(folder / "top.parquet"), seconds, hv.load_dataset(folder / "edges.csv")


@main.command()
@click.argument("graph")
def given_split(graph: str) -> None:
    """Recall@20 and NDCG@20 of every source on a built-in graph's own test links, and the time for all lists."""
    data = hv.load_dataset(graph)
    tested = {relation: np.asarray(links.given_part == Part.TEST) for relation, links in data.links.items()}
    relation, is_test = max(tested.items(), key=lambda entry: entry[1].sum())
    if not is_test.any():
        raise click.UsageError(f"{graph} brings no test links.")
    given, removed = (edge_table(data.keeping({relation: kept})).to_pandas() for kept in (~is_test, is_test))
    removed = removed[removed.relation == relation.name]
    top, seconds, _ = _train_and_predict(given, relation.name)
    recall = (top.merge(removed, on=ENDS).groupby("source").size() / removed.groupby("source").size()).fillna(0).mean()
    click.echo(f"{graph}: recall {recall:.3f}, NDCG {_ndcg(top, removed):.3f}; {seconds[0]:.0f} + {seconds[1]:.0f} s")


@main.command()
@click.argument("graphs", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seed", default=0, help="Of the removed tenth.")
def peers(graphs: tuple[str, ...], seed: int) -> None:
    """NDCG@20 on a removed tenth of the links, and `train` plus `predict` beside the recipe's 300 epochs alone."""
    for name in graphs:
        given, removed = given_and_missing(name, TARGETS[name], seed)
        top, ours, data = _train_and_predict(given, TARGETS[name])
        tops = {"hvgae": top}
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
        used: set[str] = set()
        for label, without in ABLATIONS.items():
            if not without or used.intersection(without):
                options = {"without": without, "attributes": "attributes" not in without, "select_blocks": False}
                figures = []
                for seed in range(runs):
                    model = hv.fit(data, targets=TARGETS.get(name, ()), seed=seed, options=options)
                    used.update(str(model.facts["evidence"]).split(", "))
                    figures.append(model.evaluate(baselines=False, audit=False).overall)
                ndcg, auc = (np.mean([entry[key] for entry in figures]) for key in ("ndcg@20", "auc"))
                click.echo(f"{name}, {label}: NDCG@20 {ndcg:.3f}, AUC {auc:.3f}")


if __name__ == "__main__":
    main()
