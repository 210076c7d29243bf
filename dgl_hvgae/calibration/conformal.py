"""Answer sets: how far down a source's ranking to go to hold a missing link with a stated probability."""

import math
from collections.abc import Sequence

import numpy as np

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.scoring.queries import Queries
from dgl_hvgae.scoring.ranks import Ranks

MOST_PLACES = 5000  # kept for one relation; they resolve coverage to a fiftieth of a point


def link_places(queries: Queries, ranks: Ranks, rng: np.random.Generator) -> Ints:
    """The filtered place of each answer that prediction could list, from 1, with ties broken at random."""
    return (1 + ranks.above + rng.integers(ranks.tied + 1))[queries.is_suggestible]


def kept_places(queries: Queries, ranks: Ranks, rng: np.random.Generator) -> list[int]:
    return np.sort(rng.permutation(link_places(queries, ranks, rng))[:MOST_PLACES]).tolist()


def most_coverage(places: Sequence[int]) -> float:
    return len(places) / (len(places) + 1)


def set_size(places: Sequence[int], coverage: float) -> int:
    """The split-conformal quantile of the ascending places of validation links."""
    if not 0 < coverage < 1:
        raise InputError(f"The coverage must lie between 0 and 1, such as 0.9; got {coverage}.")
    if coverage > most_coverage(places):
        most = math.floor(1e4 * most_coverage(places)) / 1e4
        raise InputError(
            f"With {len(places)} validation links, a coverage of at most {most} "
            f"can be promised; got {coverage}. Ask for less, or hold out more links for validation."
        )
    return places[max(math.ceil(coverage * (len(places) + 1) - 1e-9), 1) - 1]
