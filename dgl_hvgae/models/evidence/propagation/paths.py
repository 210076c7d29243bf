"""The paths along which the propagation carries a pair's score."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.models.evidence.propagation.subgraphs import Subgraphs

LEAST_INFLUENCE = 0.02  # on the logit
STEP_DISCOUNT = 0.9
MOST_EXTENSIONS = 2000

Route = tuple[
    float, list[tuple[int, int]]
]  # a path's weight, and each step's kind of edge and the node that it reaches


@torch.enable_grad()
def _influences(networks: Sequence[nn.Module], subgraphs: Subgraphs, places: Ints) -> Floats:
    """For each edge, Σ α ∂s/∂α over the layers, where α is its attention and s the logit of its subgraph's `places`."""
    weights = subgraphs.edges.weights.clone().requires_grad_()
    given = subgraphs._replace(edges=subgraphs.edges._replace(weights=weights))
    for network in networks:
        (network(given)[np.arange(len(places)), places].sum() / len(networks)).backward()
    return weights.grad.numpy()


def edge_strengths(networks: Sequence[nn.Module], subgraphs: Subgraphs, places: Ints, is_matched: Mask) -> Floats:
    """How much each edge carries of the score of its subgraph's `places`; 0 where that is too little to be a reason.

    A node that no strong rule `is_matched` owes its score also to being near, so there every edge counts a little, and
    a hub's least.
    """
    edges, influence = subgraphs.edges, _influences(networks, subgraphs, places)
    row = np.repeat(np.arange(len(places)), np.diff(edges.indptr[edges.starts]))
    nearness = LEAST_INFLUENCE / np.sqrt(np.diff(subgraphs.graph.node_edges)[subgraphs.members[row, edges.senders]])
    return np.where(influence > LEAST_INFLUENCE, influence, nearness * ~is_matched[row])


def strongest_routes(
    subgraphs: Subgraphs, strengths: Floats, row: int, place: int, count: int, longest: int, is_allowed: Mask
) -> list[Route]:
    """Up to `count` simple paths from the asking node to `place`, best first. Its weakest edge weighs a path."""
    edges, members = subgraphs.edges, subgraphs.members[row]
    indptr = edges.indptr[edges.starts[row] : edges.starts[row + 1] + 1]
    span = slice(indptr[0], indptr[-1])
    strong = indptr[0] + np.flatnonzero((strengths[span] > 0) & is_allowed[edges.relations[span]])
    arriving = defaultdict(list)
    for edge, receiver in zip(strong.tolist(), np.searchsorted(indptr, strong, side="right") - 1, strict=True):
        arriving[receiver].append((int(edges.senders[edge]), int(edges.relations[edge]), float(strengths[edge])))
    found: list[Route] = []
    pending: list[tuple[float, float, tuple[int, ...], tuple[int, ...]]] = [(-np.inf, np.inf, (place,), ())]
    for _ in range(MOST_EXTENSIONS):
        if not pending or len(found) == count:
            break
        weight, weakest, nodes, kinds = heapq.heappop(pending)
        if nodes[0] == 0:
            found.append((-weight, list(zip(kinds, members[list(nodes[1:])].tolist(), strict=True))))
        elif len(kinds) < longest:
            for sender, kind, strength in arriving[nodes[0]]:
                if sender not in nodes:
                    least = min(weakest, strength)
                    heapq.heappush(
                        pending, (-least * STEP_DISCOUNT ** len(kinds), least, (sender, *nodes), (kind, *kinds))
                    )
    return found
