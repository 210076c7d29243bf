"""Which pairs may be suggested as missing links."""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import find_sorted, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.negatives import linked_pairs
from dgl_hvgae.graph.schema import Relation

# Citations stay far below this share of links that are returned; follows and messages lie above it.
RECIPROCATED_SHARE = 0.1


def excluded_pairs(data: Dataset, relation: Relation, reverse: bool = False) -> sp.csr_matrix:
    """Asking nodes by candidates, true where a pair is no candidate.

    Within one type, a node is not its own candidate, and a known a→b rules out b→a too, unless the relation is
    directed and its training links are often returned.
    """
    training = (data.training if data.split else data).links[relation]
    if relation.within_type and training.directed and _is_often_returned(training):
        excluded = data.adjacency(relation).astype(bool) + sp.identity(data.shape(relation)[0], bool, "csr")
    else:
        excluded = linked_pairs(data, relation)
    return (excluded.T if reverse else excluded).tocsr()


def _is_often_returned(links: Links) -> bool:
    proper = links.source != links.target
    back = np.sort(pair_keys(links.target[proper], links.source[proper]))
    returned = np.count_nonzero(find_sorted(pair_keys(links.source, links.target), back) >= 0)
    return bool(returned > 0 and returned >= RECIPROCATED_SHARE * len(back))
