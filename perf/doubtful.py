"""How well `--doubtful` tells planted random links from real ones. The model trains on both.

python -m perf.doubtful hetionet binds
"""

import time
from dataclasses import replace

import click
import numpy as np
import pandas as pd

import dgl_hvgae as hv
from dgl_hvgae.config import DEFAULT_MODEL
from dgl_hvgae.graph.arrays import pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.negatives import Pairs, draw_unlinked
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.metrics import auc_and_ap

PLANTED_SHARE = 0.05


def plant(data: Dataset, relation: Relation, by_degree: bool, seed: int) -> tuple[Dataset, Pairs]:
    """Ends are drawn evenly or by degree, and weights from those of the real links."""
    links, rng = data.links[relation], np.random.default_rng(seed)
    pools = (links.source, links.target) if by_degree else data.shape(relation)
    count = round(PLANTED_SHARE * len(links))
    source, target = draw_unlinked(data, relation, count, lambda n: (rng.choice(pools[0], n), rng.choice(pools[1], n)))
    merged = merge_links(
        np.append(links.source, source),
        np.append(links.target, target),
        within_type=relation.within_type,
        directed=links.directed,
        weight=None if links.weight is None else np.append(links.weight, rng.choice(links.weight, len(source))),
    )
    return replace(data, links={**data.links, relation: merged}), (source, target)


def detection(data: Dataset, relation: Relation, planted: Pairs, listed: pd.DataFrame) -> dict[str, float]:
    """In `auc`, the links that were not judged tie for the last place."""
    links, unordered = data.links[relation], not data.links[relation].directed
    rows = data.nodes[relation.source_type].rows(listed.source), data.nodes[relation.target_type].rows(listed.target)
    keys = pair_keys(links.source, links.target)
    places = np.searchsorted(keys, pair_keys(*rows))
    doubt, is_planted = np.zeros(len(links)), np.isin(keys, pair_keys(*planted, unordered))
    doubt[places] = np.arange(len(listed), 0, -1)
    return {
        "auc": auc_and_ap(doubt[is_planted], doubt[~is_planted])["auc"],
        "auc among the judged": auc_and_ap(doubt[is_planted], doubt[~is_planted & (doubt > 0)])["auc"],
        "judged": len(listed) / len(links),
        "planted among the first 100": is_planted[places[:100]].mean(),
    }


@click.command(help=__doc__)
@click.argument("source")
@click.argument("relation")
@click.option("--model", "name", default=DEFAULT_MODEL, show_default=True)
@click.option("--by-degree", is_flag=True, help="Give the planted links ends as popular as the real ones have.")
@click.option("--seed", default=0, show_default=True)
def main(source: str, relation: str, name: str, by_degree: bool, seed: int) -> None:
    data = hv.load_dataset(source)
    found = data.relation(relation)
    data, planted = plant(data, found, by_degree, seed)
    model = hv.fit(data, name, targets=found, seed=seed)
    start = time.perf_counter()
    listed = model.doubtful(k=len(data.links[found]))
    figures = detection(data, found, planted, listed) | {"seconds": time.perf_counter() - start}
    click.echo(", ".join(f"{title} {value:.3f}" for title, value in figures.items()))


if __name__ == "__main__":
    main()
