"""node2vec's link scores: a linear model over one of four ways to join two nodes' vectors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.scorer import Scorer, blocks, without

OPERATORS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "average": lambda left, right: (left + right) / 2,
    "hadamard": lambda left, right: left * right,
    "l1": lambda left, right: np.abs(left - right),
    "l2": lambda left, right: np.square(left - right),
}


@dataclass(frozen=True, eq=False)
class OperatorScorer(Scorer):
    """Logits without the intercept, which changes no order."""

    embeddings: Mapping[str, Floats]
    operator: str
    weights: Floats  # (D,) float32

    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        return self.mistyped_pairs(relation.source_type, source, relation.target_type, target)

    def mistyped_pairs(self, source_type: str, source: Ints, target_type: str, target: Ints) -> Floats:
        left, right, join = self.embeddings[source_type], self.embeddings[target_type], OPERATORS[self.operator]
        parts = [
            np.einsum("ij,j->i", join(left[source[block]], right[target[block]]), self.weights, dtype=np.float64)
            for block in blocks(len(source), len(self.weights))
        ]
        return np.concatenate(parts).astype(np.float32)

    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        queries, candidates = (self.embeddings[node_type] for node_type in relation.ends(reverse))
        return without(self._all_pairs(queries[nodes], candidates), exclude)

    def _all_pairs(self, left: Floats, right: Floats) -> Floats:
        """The same scores, with no joined vector for each pair."""
        weights = self.weights
        if self.operator == "average":
            return np.add.outer(left @ weights, right @ weights) / 2
        if self.operator == "l1":  # w·|a − b| is the distance where w is positive, less that where it is negative
            positive, negative = (
                torch.cdist(
                    torch.from_numpy((left * weights)[:, side]), torch.from_numpy((right * weights)[:, side]), 1
                )
                for side in (weights > 0, ~(weights > 0))  # so that a NaN is not left out
            )
            return (positive - negative).numpy()
        products = (left * weights) @ right.T
        if self.operator == "hadamard":
            return products
        return np.add.outer(np.square(left) @ weights, np.square(right) @ weights) - 2 * products
