"""Which pairs may be suggested as missing links."""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import find_sorted, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation

# Citations stay far below this share of links that are returned; follows and messages lie above it.
RECIPROCATED_SHARE = 0.1


def excluded_pairs(
    data: Dataset, relation: Relation, reverse: bool = False, known: Links | None = None
) -> sp.csr_matrix:
    """Asking nodes by candidates, true where a pair is no candidate. `known` defaults to all of `data`'s links.

    Within one type, a node is not its own candidate, and a known a→b rules out b→a too, unless the relation is
    directed and its training links are often returned.
    """
    links = data.links[relation] if known is None else known
    source, target = links.source, links.target
    if relation.within_type:
        if not (links.directed and _is_often_returned((data.training if data.split else data).links[relation])):
            source, target = np.concatenate([source, target]), np.concatenate([target, source])
        loops = np.arange(data.shape(relation)[0], dtype=source.dtype)
        source, target = np.concatenate([source, loops]), np.concatenate([target, loops])
    ends, shape = (source, target), data.shape(relation)
    step = -1 if reverse else 1
    return sp.csr_matrix((np.ones(len(source), bool), ends[::step]), shape=shape[::step])


def _is_often_returned(links: Links) -> bool:
    proper = links.source != links.target
    back = np.sort(pair_keys(links.target[proper], links.source[proper]))
    returned = np.count_nonzero(find_sorted(pair_keys(links.source, links.target), back) >= 0)
    return bool(returned > 0 and returned >= RECIPROCATED_SHARE * len(back))
