"""Nodes that are listed twice, so that one keeps in training a link that the other holds out."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.evaluation.audit.suspect import Suspect, links_from
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.nodes import Nodes

MOST_TWINS = 5  # more nodes than this with the same attributes are a category
TWIN_PRECISION, TWIN_COVERAGE = 0.6, 0.01


def duplicate_nodes(suspect: Suspect) -> Iterator[str]:
    links = links_from(suspect.data.before_test, suspect.relation, reverse=False)
    for node_type, _, reverse in suspect.ends():
        nodes = suspect.data.nodes[node_type]
        for likeness, groups in _groupings(nodes):
            sizes = np.bincount(groups)
            twins = np.flatnonzero((sizes[groups] > 1) & (sizes[groups] <= MOST_TWINS))
            members = sp.csr_matrix((np.ones(len(twins)), (twins, groups[twins])), shape=(len(nodes), len(sizes)))
            alike = members @ members.T
            rule = (links, alike) if reverse else (alike, links)
            if share := suspect.given_away(*rule, TWIN_PRECISION, TWIN_COVERAGE):
                first, second = nodes.ids.take(np.flatnonzero(groups == groups[twins[0]])[:2]).to_pylist()
                yield (
                    f"{len(twins) - len(np.unique(groups[twins]))} nodes of '{node_type}' repeat the {likeness} of "
                    f"another, as {second!r} does of {first!r}. {share:.1%} of the test links of '{suspect.label}' "
                    f"are training links of such a twin. Merge them."
                )
                break


def _groupings(nodes: Nodes) -> Iterator[tuple[str, Ints]]:
    """A number for each node, shared by those that are alike."""
    if nodes.names is not None:
        names = nodes.names.dictionary_encode(null_encoding="encode")
        yield "name", names.indices.to_numpy()
    if nodes.features is not None:
        # Equal rows have equal random projections, and unequal ones next to never do.
        direction = np.random.default_rng(0).normal(size=nodes.features.shape[1])
        features = nodes.features
        marks = features @ direction if sp.issparse(features) else np.einsum("ij,j->i", features, direction)
        yield "attributes", np.unique(marks, return_inverse=True)[1]
