"""Other relations that hold a target's test links, directly or in two steps."""

from collections.abc import Iterator

import numpy as np

from dgl_hvgae.evaluation.audit.suspect import Suspect
from dgl_hvgae.graph.arrays import find_sorted
from dgl_hvgae.graph.copies import oriented_keys
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.paths import RELATION, paths_for, steps_for
from dgl_hvgae.models.step_matrices import StepMatrices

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
    evidence, relation = suspect.data.before_test, suspect.relation
    along, *steps = steps_for(evidence, relation, ())
    paths = paths_for([along, *(step for step in steps if step.kind == RELATION)])
    matrices = StepMatrices(evidence)
    for first, last in [path for path in paths if [step.kind for step in path] == [RELATION] * 2][:MOST_PATHS]:
        if share := suspect.given_away(matrices.matrix(first, relation), matrices.matrix(last, relation)):
            labels = suspect.labels
            yield (
                f"Following '{labels[first.relation]}' and then '{labels[last.relation]}' names {share:.0%} of "
                f"the test links of '{suspect.label}' and little else. If '{suspect.label}' was made that way, "
                f"its figures say nothing of real missing links."
            )
            return
