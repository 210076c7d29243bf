"""Seeded subgraphs near the sizes that Dalvi et al. report. Their own pruning is not published."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dgl_hvgae.datasets import aminer, dblp
from dgl_hvgae.graph.arrays import Mask, seeded
from dgl_hvgae.graph.dataset import Dataset

SEED = 0
DBLP_VENUES, DBLP_TERMS = 9, 4007
DBLP_SIZES = (5328, 2303, 7127, 31740)  # papers, authors, authorships, term links
VENUE_DRAWS = 1000
AMINER_SIZES = {"paper": 8129, "author": 3588}


def load_dblp() -> Dataset:
    """The papers of nine venues, their authors and their commonest terms: of many draws, the nearest in size."""
    data = dblp.load()
    papers_of = data.adjacency(dblp.PUBLISHED_IN).T
    authors_of, terms_of = (
        (papers_of @ data.adjacency(relation)).toarray() for relation in (dblp.WRITTEN_BY, dblp.HAS_TERM)
    )
    rng = seeded(SEED, "dblp-pruned")
    draws = rng.permuted(np.tile(np.arange(len(authors_of)) < DBLP_VENUES, (VENUE_DRAWS, 1)), axis=1)
    sizes = [
        draws @ papers_of.getnnz(axis=1),
        np.count_nonzero(draws @ authors_of, axis=1),
        draws @ authors_of.sum(axis=1),
        draws @ terms_of.sum(axis=1),
    ]
    venues = draws[np.abs(np.transpose(sizes) / DBLP_SIZES - 1).sum(axis=1).argmin()]
    terms = _highest(venues @ terms_of + rng.random(terms_of.shape[1]), DBLP_TERMS)
    return induced(
        data, {"venue": venues, "paper": papers_of.T @ venues > 0, "author": venues @ authors_of > 0, "term": terms}
    )


def load_aminer() -> Dataset:
    """A uniform sample of each type."""
    data = aminer.load()
    rng = seeded(SEED, "aminer-pruned")
    return induced(data, {name: _highest(rng.random(len(data.nodes[name])), n) for name, n in AMINER_SIZES.items()})


def load_aminer_hetgnn() -> Dataset:
    """Papers and authors, drawn in proportion to their links: a uniform sample of this sparser graph has too few."""
    whole = aminer.load_hetgnn()
    data = Dataset(
        {name: whole.nodes[name] for name in AMINER_SIZES},
        {relation: links for relation, links in whole.links.items() if relation != dblp.PUBLISHED_IN},
    )
    rng = seeded(SEED, "aminer-hetgnn-pruned")
    keys = {name: data.degree(name) / rng.exponential(size=len(nodes)) for name, nodes in data.nodes.items()}
    return induced(data, {name: _highest(keys[name], count) for name, count in AMINER_SIZES.items()})


def induced(data: Dataset, kept: Mapping[str, Mask]) -> Dataset:
    """The masked nodes of every type, and the links among them."""
    nodes = {
        name: replace(
            members,
            ids=members.ids.filter(kept[name]),
            names=None if members.names is None else members.names.filter(kept[name]),
            features=None if members.features is None else members.features[kept[name]],
        )
        for name, members in data.nodes.items()
    }
    rows = {name: (np.cumsum(mask) - 1).astype(np.int32) for name, mask in kept.items()}
    links = {}
    for relation, whole in data.links.items():
        source_type, target_type = relation.ends()
        inside = whole.select(kept[source_type][whole.source] & kept[target_type][whole.target])
        links[relation] = replace(
            inside, source=rows[source_type][inside.source], target=rows[target_type][inside.target]
        )
    return Dataset(nodes, links)


def _highest(keys: np.ndarray, count: int) -> Mask:
    return np.isin(np.arange(len(keys)), np.argsort(-keys, kind="stable")[:count])
