"""What one window teaches: who was active, and a weighted sample of the active sources' pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET
from dgl_hvgae.models.forecast.windows import Window
from dgl_hvgae.scoring.scorer import blocks

MOST_SOURCES = 20_000  # of one window, idle ones too
# The expected numbers of a source's pairs in the sample. Linked pairs are those with a past of their own.
FOUND, LINKED, UNLINKED = 16, 24, 56
GUIDES = ("shared visits", "low rank, lately")  # products that point the sample to the likely pairs


class Sources(NamedTuple):
    """N sources that had appeared by a cut-off."""

    features: Floats  # (N, source columns)
    is_active: Mask  # (N,) it had an event in the window
    weight: Floats  # (N,)


class Lists(NamedTuple):
    """L active sources, and n of their pairs in the same order."""

    sources: Floats  # (L, source columns)
    list_weight: Floats  # (L,)
    is_cold: Mask  # (L,) it had no event before
    length: Ints  # (L,)
    pairs: Floats  # (n, pair columns)
    is_found: Mask  # (n,)
    is_repeat: Mask  # (n,)
    is_linked: Mask  # (n,)
    weight: Floats  # (n,) how many of its source's pairs each stands for

    @property
    def row(self) -> Ints:
        """(n,) each pair's list."""
        return np.repeat(np.arange(len(self.length)), self.length)


class Examples(NamedTuple):
    names: list[str]  # of the columns
    retrieving: int  # as in `ForecastFeatures`
    sources: Sources
    lists: Lists

    @classmethod
    def joined(cls, windows: Sequence["Examples"], weights: Floats) -> "Examples":
        """Several windows as one, each under a weight."""
        weighted = list(zip(windows, map(np.float32, weights), strict=True))
        sources = [each.sources._replace(weight=each.sources.weight * weight) for each, weight in weighted]
        lists = [each.lists._replace(list_weight=each.lists.list_weight * weight) for each, weight in weighted]
        return windows[0]._replace(
            sources=Sources(*map(np.concatenate, zip(*sources, strict=True))),
            lists=Lists(*map(np.concatenate, zip(*lists, strict=True))),
        )


def draw_examples(window: Window, most_lists: int, rng: np.random.Generator) -> Examples:
    features, is_active = window.features, np.diff(window.found.indptr) > 0
    known = np.sort(rng.permutation(np.flatnonzero(window.past.known[SOURCE]))[:MOST_SOURCES])
    active = np.sort(rng.permutation(np.flatnonzero(is_active))[:most_lists])
    parts = [_sample_pairs(window, active[block], rng) for block in blocks(len(active), 4 * window.past.shape[TARGET])]
    source, target, *marks = map(np.concatenate, zip(*parts, strict=True))
    length = np.bincount(np.searchsorted(active, source), minlength=len(active))
    return Examples(
        features.names,
        features.retrieving,
        Sources(features.sources[known], is_active[known], np.ones(len(known), np.float32)),
        Lists(
            features.sources[active],
            np.ones(len(active), np.float32),
            ~window.past.seen[SOURCE][active],
            length,
            features.pairs(source, target),
            *marks,
        ),
    )


def _sample_pairs(window: Window, nodes: Ints, rng: np.random.Generator) -> tuple[Floats, ...]:
    """Each pair is drawn on its own with a known chance, so that weighted sums are those over all pairs."""
    past, features = window.past, window.features
    is_found, is_repeat, is_linked = (pairs[nodes].toarray() for pairs in (window.found, past.repeats, features.linked))
    demand = past.occasions.by_node(TARGET, past.occasions.decayed(0.5)).astype(np.float32)
    guesses = np.tile(0.6 * np.log(demand + 0.1 * demand.mean() + 1e-3), (len(nodes), 1))
    for product in features.products:
        if product.name in GUIDES:
            product.add_rows(nodes, False, 0.5, guesses)
    chance = np.exp(guesses, out=guesses)
    chance[is_linked] = 0
    chance *= UNLINKED / (chance.sum(axis=1, keepdims=True) + 1e-9)
    for stratum, count in (
        (is_linked & ~is_found, LINKED),
        (is_found & is_repeat, FOUND),
        (is_found & ~is_repeat, FOUND),
    ):
        row, target = np.nonzero(stratum)
        chance[row, target] = count / np.bincount(row)[row]
    if past.relation.within_type:
        chance[np.arange(len(nodes)), nodes] = 0
    cells = np.nonzero(rng.random(chance.shape, np.float32) < chance)
    weight = 1 / np.minimum(chance[cells], 1)
    return nodes[cells[0]], cells[1], is_found[cells], is_repeat[cells], is_linked[cells], weight
