"""Training links, of which a share is false."""

from dataclasses import replace

from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, merge_links
from dgl_hvgae.graph.negatives import draw_unlinked
from dgl_hvgae.graph.schema import Relation


def noisy_training(data: Dataset, share: float, seed: int) -> Dataset:
    """`data.training` with a share of each target's links replaced by uniform pairs that are no link of any split."""
    if not share:
        return data.training
    noisy = {relation: _noisy_links(data, relation, share, seed) for relation in data.targets}
    return replace(data.training, links={**data.training.links, **noisy})


def _noisy_links(data: Dataset, relation: Relation, share: float, seed: int) -> Links:
    links, rng = data.training.links[relation], seeded(seed, "noise", relation)
    sources, targets = data.shape(relation)
    false = draw_unlinked(
        data,
        relation,
        round(share * len(links)),
        lambda n: (rng.integers(sources, size=n), rng.integers(targets, size=n)),
    )
    replaced = rng.choice(len(links), len(false[0]), replace=False)
    source, target = links.source.copy(), links.target.copy()
    source[replaced], target[replaced] = false
    return merge_links(
        source, target, within_type=relation.within_type, directed=links.directed, weight=links.weight, time=links.time
    )
