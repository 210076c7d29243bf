"""Whether the mixture prior helps `h-gvae`, and whether σ says whose links are ranked badly.

python -m perf.priors --dataset cora --dataset citeseer --runs 3
"""

import click
import numpy as np
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

import dgl_hvgae as hv
from dgl_hvgae.datasets import planetoid
from dgl_hvgae.graph.links import Part
from dgl_hvgae.scoring.metrics import ranking_figures, ranking_totals
from dgl_hvgae.scoring.queries import HeldOut
from dgl_hvgae.scoring.ranks import rank_answers

COLUMNS = ("NDCG@20", "NMI of cluster", "NMI of k-means", "ρ(σ, rank)")


def measure(dataset: str, prior: str, seed: int) -> list[float]:
    subjects = planetoid.subjects(dataset)
    options = {"components": int(subjects.max()) + 1, "refit": False}
    trained = hv.fit(dataset, "h-gvae", seed=seed, prior=prior, options=options)
    (relation,), data = trained.targets, trained.data
    queries = HeldOut(data, Part.TEST).queries(relation)
    ranks, counted = rank_answers(trained.fitted.held_out_scorer, queries), queries.in_headline
    sigma = trained.model.embed(data.training)[relation.source_type].deviation[queries.nodes[queries.query], 0]
    table = trained.embed()
    k_means = KMeans(options["components"], n_init=3, random_state=seed).fit_predict(table.filter(like="mu_"))
    return [
        ranking_figures(ranking_totals(queries, ranks, counted))["ndcg@20"],
        normalized_mutual_info_score(subjects, table["cluster"]) if "cluster" in table else np.nan,
        normalized_mutual_info_score(subjects, k_means),
        spearmanr(sigma[counted], ranks.above[counted]).statistic,
    ]


@click.command(help=__doc__)
@click.option("--dataset", "datasets", multiple=True, type=click.Choice(["cora", "citeseer"]), default=["cora"])
@click.option("--runs", default=3, help="Seeds, which also draw the splits.")
def main(datasets: tuple[str, ...], runs: int) -> None:
    click.echo(f"{'':20}" + "".join(f"{name:>16}" for name in COLUMNS))
    for dataset in datasets:
        for prior in ("gaussian", "mixture"):
            figures = np.mean([measure(dataset, prior, seed) for seed in range(runs)], axis=0)
            click.echo(f"{dataset:10}{prior:10}" + "".join(f"{figure:16.3f}" for figure in figures))


if __name__ == "__main__":
    main()
