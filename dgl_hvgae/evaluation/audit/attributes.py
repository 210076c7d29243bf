"""Attributes that were computed from all links, the held-out ones included."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.evaluation.audit.suspect import FEWEST_CASES, Suspect, bounded_product, links_from
from dgl_hvgae.graph.arrays import Features, Floats, Ints
from dgl_hvgae.scoring.product import dense, row_products, unit_rows
from dgl_hvgae.scoring.scorer import blocks

MOST_NODES = 1000
# Under homophily, one more neighbour explains a little more. Under a leak, it explains nearly all that was left.
AVERAGE_COSINE, AVERAGE_REMAINDER = 0.9, 0.35
NAMING_SHARE = 0.6  # of the nodes that have an attribute, linked in training to one and the same node
COUNT_REMAINDER = 0.01
ROUNDING = 1e-4


def averaged_attributes(suspect: Suspect) -> Iterator[str]:
    """A node's attributes are the mean, sum or union of its neighbours'."""
    data = suspect.data
    for node_type, other_type, reverse in suspect.ends():
        features, other = data.nodes[node_type].features, data.features(other_type)
        if features is None or other is None or features.shape[1] != other.shape[1]:
            continue
        everything, training = (links_from(seen, suspect.relation, reverse) for seen in (data, data.before_test))
        kept = training.getnnz(axis=1)
        nodes = np.flatnonzero((everything.getnnz(axis=1) > kept) & (kept > 0))[:MOST_NODES]
        with_all, with_training = (
            1 - row_products(unit_rows(features[nodes]), unit_rows(links[nodes] @ other))
            for links in (everything, training)
        )
        telling = with_training > ROUNDING
        explained = (with_all < 1 - AVERAGE_COSINE) & (with_all < AVERAGE_REMAINDER * with_training)
        if telling.sum() >= 2 * FEWEST_CASES and explained[telling].mean() >= 0.5:
            yield (
                f"The attributes of '{node_type}' were built from all of its '{other_type}' neighbours, held-out ones "
                f"included, so the figures of '{suspect.label}' are too high. Derive them from training links only."
            )


def naming_attributes(suspect: Suspect) -> Iterator[str]:
    """An attribute stands for one neighbour, as a film's director column does for the relation to its director."""
    training = suspect.data.before_test
    for node_type, other_type, reverse in suspect.ends():
        features = training.nodes[node_type].features
        if features is None:
            continue
        has = _rare_attributes(features)
        together = bounded_product(has.T, links_from(training, suspect.relation, reverse))
        if together is None:
            continue
        together.data[together.data < np.repeat(NAMING_SHARE * has.getnnz(axis=0), np.diff(together.indptr))] = 0
        together.data[together.data < 2] = 0
        together.eliminate_zeros()
        if share := suspect.given_away(*((together.T.tocsr(), has.T) if reverse else (has, together))):
            yield (
                f"Attributes of '{node_type}' name its '{other_type}', and give away {share:.0%} of the test links of "
                f"'{suspect.label}'. Leave out the column that they come from."
            )


def counting_attribute(suspect: Suspect) -> Iterator[str]:
    """An attribute is fixed by the node's number of links, and so tells which nodes have lost one."""
    data = suspect.data
    for node_type, _, reverse in suspect.ends():
        features = data.nodes[node_type].features
        if features is None:
            continue
        degrees = [links_from(seen, suspect.relation, reverse).getnnz(axis=1) for seen in (data, data.before_test)]
        if len(degrees[0]) - len(np.unique(degrees[0])) < 4 * FEWEST_CASES:
            continue  # with few nodes of equal degree, every attribute is a function of it
        filled = np.flatnonzero(np.ravel((features != 0).sum(axis=0)) > features.shape[0] / 2)
        named = [found.feature for found in suspect.later_attributes if found.node_type == node_type]
        filled = np.setdiff1d(filled, named)
        for block in blocks(len(filled), features.shape[0]):
            columns = dense(features[:, filled[block]]).astype(np.float64)
            with_all, with_training = (_variance_within(columns, degree) for degree in degrees)
            is_count = (with_all < COUNT_REMAINDER * with_training) & (with_training > 1e-9 * columns.var(axis=0))
            if (is_count & (np.ptp(columns, axis=0) > 0)).any():
                yield (
                    f"An attribute of '{node_type}' counts its links in '{suspect.label}', held-out ones included, "
                    f"so it shows which nodes lack one. Leave out that column."
                )
                break


def later_attribute(suspect: Suspect) -> Iterator[str]:
    """An attribute sums up rows of the test period, as a product's last sale or a customer's total spend does."""
    return (found.message for found in suspect.later_attributes)


def _rare_attributes(features: Features) -> sp.csr_matrix:
    """1 where a node has an attribute that most nodes lack."""
    has = features > 0
    rare = np.flatnonzero(np.ravel(has.sum(axis=0)) <= features.shape[0] / 3)
    return sp.csr_matrix(has[:, rare], dtype=np.float32)


def _variance_within(columns: Floats, groups: Ints) -> Floats:
    members = sp.csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    means = members @ columns / np.maximum(members.getnnz(axis=1), 1)[:, None]
    return (columns - means[groups]).var(axis=0)
