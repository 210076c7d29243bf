"""Columns of a node table that were computed from the links, and so would give the held-out ones away."""

from collections.abc import Sequence

import numpy as np

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.entries import DraftedEntry
from dgl_hvgae.readers.drafting.profile import Profile
from dgl_hvgae.readers.graphs.networkx import CENTRALITY
from dgl_hvgae.readers.table import column_key

LEAST_NODES = 30
LEAST_CORRELATION = 0.8


def computed_columns(profile: Profile, edges: Sequence[DraftedEntry]) -> list[str]:
    """The numbers that rise with a node's count of rows in a table of edges, or are named as a summary of them."""
    ends = [
        (entry, name)
        for entry in edges
        for name, reference in entry.references.items()
        if profile in reference.tables and name in entry.profile.flat_columns
    ]
    degrees = [_degrees(profile, entry.profile, name) for entry, name in ends]
    is_rated = any("positive" in entry.keys for entry, _ in ends)
    return [
        name
        for name in profile.flat_columns
        if name != profile.key and profile.kind(name) == "number" and not words.is_id_name(name)
        if CENTRALITY.fullmatch(column_key(name))
        or (is_rated and words.has_word(name, words.RATING_WORDS))
        or any(_rises_with(profile, name, degree) for degree in degrees)
    ]


def _degrees(nodes: Profile, edges: Profile, column: str) -> Ints:
    rows = Nodes(nodes.ids).rows(edges.table.text(column))
    return np.bincount(rows[rows >= 0], minlength=len(nodes.table))


def _rises_with(profile: Profile, name: str, degrees: Ints) -> bool:
    """Whether Spearman's correlation between a column and the degrees is high."""
    numbers = profile.numbers(name)
    if numbers is None or np.count_nonzero(is_known := ~np.isnan(numbers)) < LEAST_NODES:
        return False
    ranks = []
    for column in (numbers[is_known], degrees[is_known]):
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks.append((counts.cumsum() - counts / 2)[codes])
    return all(np.ptp(rank) > 0 for rank in ranks) and bool(np.corrcoef(ranks)[0, 1] > LEAST_CORRELATION)
