"""The fallback for a cold node, which has no link, no known negative and no attributes: popularity."""

from copy import copy

import numpy as np

from dgl_hvgae.graph.arrays import Arrays, Floats, Ints, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.evidence.graph import EvidenceGraph

HALF_LIFE = 0.25  # of a dated link, as a share of the relation's links: a newcomer meets what is popular now
LAST_PLACE = -1e3


class ColdStart:
    """A pair with a cold end scores log(pₛ pₜ), where popularity p is 1 + degree, over its mean."""

    def __init__(self, graph: EvidenceGraph, relation: Relation) -> None:
        arrays = graph.stored(relation, "cold start", lambda: _popularity(graph.data, relation))
        self.log_popularity = [arrays[f"log popularity {end}"] for end in (0, 1)]
        self.is_warm = [arrays[f"is warm {end}"] for end in (0, 1)]
        links = graph.data.links[relation]
        self.mean_size = 1 + len(links) * (2 - links.directed) / max(len(self.is_warm[0]), 1)

    def for_visitor(self, visitor: Visitor) -> "ColdStart":
        folded, is_warm = copy(self), len(visitor.liked) > 0 or visitor.has_attributes
        folded.log_popularity = [
            np.log([(1 + len(visitor.liked)) / self.mean_size], dtype=np.float32),
            self.log_popularity[1],
        ]
        folded.is_warm = [np.array([is_warm]), self.is_warm[1]]
        return folded

    def applies(self, source: Ints, target: Ints) -> Mask:
        return ~(self.is_warm[0][source] & self.is_warm[1][target])

    def pairs(self, source: Ints, target: Ints) -> Floats:
        return self.log_popularity[0][source] + self.log_popularity[1][target]

    def retrieve(self, nodes: Ints, reverse: bool, scores: Floats) -> Floats:
        """`scores`, changed in place: a cold query ranks by popularity, and a warm one has the cold candidates last."""
        scores[:, ~self.is_warm[not reverse]] = LAST_PLACE
        scores[~self.is_warm[reverse][nodes]] = self.log_popularity[not reverse]
        return scores


def _popularity(data: Dataset, relation: Relation) -> Arrays:
    links, arrays = data.links[relation], {}
    *ends, positions = links.both_ways()
    weight = np.ones(len(links))
    if links.time is not None and len(links):
        weight = 2 ** (np.searchsorted(np.sort(links.time), links.time) / (HALF_LIFE * len(links)))
        weight /= weight.mean()
    for end, node_type in enumerate(relation.ends()):
        size = 1 + np.bincount(ends[end], weight[positions], len(data.nodes[node_type]))
        arrays[f"log popularity {end}"] = np.log(size / size.mean()).astype(np.float32)
        arrays[f"is warm {end}"] = data.is_warm(node_type)
    return arrays
