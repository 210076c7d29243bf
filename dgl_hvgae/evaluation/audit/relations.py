"""Other relations that hold a target's test links, directly or in two steps."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from dgl_hvgae.evaluation.audit.suspect import Suspect, links_from
from dgl_hvgae.graph.arrays import find_sorted
from dgl_hvgae.graph.copies import oriented_keys
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation

# A relation that holds every test link, and is itself a target, still trains on the split's share of them.
COVERING_SHARE = 0.75
FEWEST_TEST_LINKS = 20
MOST_PATHS = 100


def covering_relation(suspect: Suspect) -> Iterator[str]:
    """A wider relation is no copy, so the split leaves it. Only the user knows whether it exists before the target."""
    data, relation = suspect.data, suspect.relation
    test = np.unique(oriented_keys(relation, data.held_out(relation, Part.TEST)))
    shares = {
        other: len(np.unique(found[found >= 0])) / len(test)
        for other, links in data.before_test.links.items()
        if other != relation and set(other.ends()) == set(relation.ends())
        for found in [find_sorted(test, oriented_keys(other, links))]
    }
    widest = max(shares, key=shares.__getitem__, default=None)
    if widest and shares[widest] >= COVERING_SHARE and len(test) >= FEWEST_TEST_LINKS:
        yield (
            f"'{suspect.labels[widest]}' holds {shares[widest]:.0%} of the test links of '{suspect.label}'. "
            f"If it would not hold a link that is really missing, the figures are too high: leave it out."
        )


def revealing_path(suspect: Suspect) -> Iterator[str]:
    """Such as co-authors, where the papers that made them co-authors are in the graph."""
    training, relation = suspect.data.before_test, suspect.relation
    steps = [
        (other, reverse)
        for other in training.links
        if other != relation
        for reverse in ((False,) if other.within_type else (False, True))
    ]
    # Steps to another type first: where relations are many, most join the same two types.
    firsts = sorted(
        (step for step in steps if step[0].ends(step[1])[0] == relation.source_type),
        key=lambda step: step[0].ends(step[1])[1] in relation.ends(),
    )
    paths = (
        (first, last)
        for first in firsts
        for last in steps
        if last[0].ends(last[1]) == (first[0].ends(first[1])[1], relation.target_type)
    )

    @cache
    def matrix(other: Relation, reverse: bool) -> object:
        return links_from(training, other, reverse)

    for first, last in islice(paths, MOST_PATHS):
        if share := suspect.given_away(matrix(*first), matrix(*last)):
            yield (
                f"Following '{suspect.labels[first[0]]}' and then '{suspect.labels[last[0]]}' names {share:.0%} of "
                f"the test links of '{suspect.label}' and little else. If '{suspect.label}' was made that way, "
                f"its figures say nothing of real missing links."
            )
            return
