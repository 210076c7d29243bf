"""The one rule for what may be a missing link. Splitting, training, calibration, evaluation and prediction read it.

A pair is a candidate unless it is a known link, a known negative, or a node with itself in a relation that is not
mostly such loops. In a directed relation, a known a→b is evidence about b→a and does not rule it out.
"""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Ints, Mask, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation

DEFAULT_MISSING_SHARE = 0.1  # of the true links


def is_loop(relation: Relation, source: Ints, target: Ints) -> Mask:
    return (source == target) & relation.within_type


def bars_loops(relation: Relation, links: Links) -> bool:
    return relation.within_type and not links.is_reflexive


def can_be_missing(relation: Relation, links: Links, source: Ints, target: Ints) -> Mask:
    """Whether each pair would be a candidate beside the relation's `links` if nothing were known about it."""
    return ~(is_loop(relation, source, target) & bars_loops(relation, links))


def is_candidate(relation: Relation, known: Links, source: Ints, target: Ints) -> Mask:
    """Whether each pair is a candidate, given the relation's `known` links and negatives."""
    is_unknown = (known.find(source, target) < 0) & (known.known_negatives().find(source, target) < 0)
    return is_unknown & can_be_missing(relation, known, source, target)


def excluded_pairs(data: Dataset, relation: Relation, reverse: bool = False) -> sp.csr_matrix:
    """A boolean matrix of sources by targets, or its transpose, that is true where a pair is no candidate."""
    links, shape = data.links[relation], data.shape(relation)
    pairs = [known.both_ways()[:2] for known in (links, links.known_negatives())]
    if bars_loops(relation, links):
        nodes = np.arange(shape[0], dtype=np.int32)
        pairs.append((nodes, nodes))
    rows, columns = (np.concatenate([ends[side] for ends in pairs]) for side in (reverse, not reverse))
    return sp.csr_matrix((np.ones(len(rows), bool), (rows, columns)), shape[::-1] if reverse else shape)


def is_return(relation: Relation, known: Links, source: Ints, target: Ints) -> Mask:
    """Whether each pair b→a returns a known link a→b of a directed relation."""
    if not (relation.within_type and known.directed):
        return np.zeros(len(source), bool)
    return known.find(target, source) >= 0


def missing_together(relation: Relation, links: Links) -> tuple[Ints, int]:
    """A number for each link, shared by the links that would be missing together, and how many numbers there are.

    In a directed relation, a→b and b→a go missing apart, so that return links are learned and checked. That would
    leave a tenth of the links unreturned. Where fewer are, as many more pairs go missing as one.
    """
    groups = np.arange(len(links))
    if not (relation.within_type and links.directed and len(links)):
        return groups, len(links)
    returned = links.find(links.target, links.source)
    draws = seeded(0, "together", relation).random(len(links))
    is_tied = (returned >= 0) & (returned < groups) & (draws >= np.mean(returned < 0) / DEFAULT_MISSING_SHARE)
    numbers, groups = np.unique(np.where(is_tied, returned, groups), return_inverse=True)
    return groups, len(numbers)
