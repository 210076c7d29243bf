"""A new graph on the same nodes, drawn from a model's scores."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, seeded
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, merge_links
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.scorer import Scorer, blocks

Preference = Callable[[Relation, Floats], Floats]  # scores to log odds, up to a constant for each source
SMALLEST_POOL, POOL_PER_LINK = 64, 8  # a smaller pool runs out of good candidates


def draw_dataset(
    data: Dataset, scorer: Scorer, relations: Sequence[Relation], preference: Preference, seed: int = 0
) -> Dataset:
    """`data` with the links of `relations` drawn anew, as many as before; other relations stay.

    Each source's number of links is drawn around its own. Its targets are drawn without replacement, in proportion
    to their odds, and may be ones that it has now. Weights and times are not drawn.
    """
    drawn = {relation: _draw_links(data, scorer, relation, preference, seed) for relation in relations}
    return replace(data, links={**data.links, **drawn}, split=None)


def _draw_links(data: Dataset, scorer: Scorer, relation: Relation, preference: Preference, seed: int) -> Links:
    rng, links = seeded(seed, "draw", relation), data.links[relation]
    sources, candidates = data.shape(relation)
    counts = np.bincount(rng.choice(links.both_ways()[0], len(links)), minlength=sources)
    never = excluded_pairs(data.keeping({relation: np.zeros(len(links), bool)}), relation)
    pools = np.minimum(2 ** np.ceil(np.log2(np.maximum(POOL_PER_LINK * counts, SMALLEST_POOL))), candidates).astype(int)
    source, target, lateness = [], [], []
    for pool in np.unique(pools[counts > 0]).tolist():
        group = np.flatnonzero((pools == pool) & (counts > 0))
        for block in blocks(len(group), 16 * pool):
            nodes = group[block]
            best, log_odds = _candidate_pool(scorer, relation, nodes, pool, never[nodes], preference, rng)
            # Sorting log odds plus Gumbel noise is sampling without replacement.
            order = np.argsort(-(log_odds + rng.gumbel(size=best.shape)), axis=1)
            # Twice the count, so that spares can replace a link that both of its ends drew.
            row, place = np.nonzero(np.arange(best.shape[1]) < 2 * counts[nodes, None])
            is_possible = np.isfinite(log_odds[row, order[row, place]])
            row, place = row[is_possible], place[is_possible]
            source.append(nodes[row])
            target.append(best[row, order[row, place]])
            lateness.append((place + rng.random(len(place))) / counts[nodes[row]])
    # A pair's merged time is its earliest, which puts every first choice before any spare.
    pairs = np.concatenate(source), np.concatenate(target)
    merged = merge_links(
        *pairs, within_type=relation.within_type, directed=links.directed, time=np.concatenate(lateness)
    )
    assert merged.time is not None
    return replace(merged.select(np.sort(np.argsort(merged.time)[: len(links)])), time=None)


def _candidate_pool(
    scorer: Scorer,
    relation: Relation,
    nodes: Ints,
    pool: int,
    exclude: sp.csr_matrix,
    preference: Preference,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """Each source's best candidates, and as many random ones whose raised odds stand for all the rest."""
    candidates = exclude.shape[1]
    best, scores = scorer.top_k(relation, nodes, pool, exclude)
    if pool == candidates:
        return best, preference(relation, scores)
    edges = np.linspace(0, candidates, pool + 1).astype(int)  # one from each span of rows, so none comes twice
    others = rng.integers(edges[:-1], edges[1:], size=best.shape)
    other_scores = scorer.pairs(relation, np.repeat(nodes, pool), others.ravel()).reshape(best.shape)
    offsets = candidates * np.arange(len(nodes))[:, None]
    is_spent = np.isin(others + offsets, (best + offsets)[best >= 0])
    is_spent |= np.asarray(exclude[np.arange(len(nodes))[:, None], others].todense())
    other_odds = np.where(is_spent, -np.inf, preference(relation, other_scores) + np.log(np.diff(edges)))
    return np.hstack([best, others]), np.hstack([preference(relation, scores), other_odds])
