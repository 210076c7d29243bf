"""The one rule for what may be a missing link. Splitting, training, calibration, evaluation and prediction read it.

A pair is a candidate unless it is a known link, a known negative, or a node with itself in a relation that is not
mostly such loops. In a directed relation, a known a→b is evidence about b→a and does not rule it out.
"""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Ints, Mask, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.memo import remembered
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
    """A boolean matrix of sources by targets, or its transpose, that is true where a pair is no candidate.

    All callers share it, so none may change it.
    """
    return _excluded_pairs(data, relation, reverse and data.links[relation].directed)


@remembered
def _excluded_pairs(data: Dataset, relation: Relation, reverse: bool) -> sp.csr_matrix:
    links, excluded = data.links[relation], linked_pairs(data, relation, reverse)
    if links.negatives is not None:
        excluded = excluded + links.negatives.pattern(data.shape(relation), reverse)
    return excluded + sp.identity(excluded.shape[0], bool, "csr") if bars_loops(relation, links) else excluded


@remembered
def linked_pairs(data: Dataset, relation: Relation, reverse: bool) -> sp.csr_matrix:
    """The part of `excluded_pairs` that is known links."""
    return data.links[relation].pattern(data.shape(relation), reverse)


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
