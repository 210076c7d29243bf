"""Scores that are the inner product of two nodes' embeddings."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.errors import TrainingError
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.inner_product_top import best_inner_products
from dgl_hvgae.scoring.scorer import Scorer, blocks, without


class InnerProductScorer(Scorer):
    """Scores z_s · z_t. `device` is where the top k are searched."""

    def __init__(self, embeddings: Mapping[str, Floats], device: torch.device | None = None) -> None:
        self.embeddings, self.device = checked_embeddings(embeddings), device

    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        return self.mistyped_pairs(relation.source_type, source, relation.target_type, target)

    def mistyped_pairs(self, source_type: str, source: Ints, target_type: str, target: Ints) -> Floats:
        left, right = self.embeddings[source_type], self.embeddings[target_type]
        parts = [
            np.einsum("ij,ij->i", left[source[block]], right[target[block]], dtype=np.float64)
            for block in blocks(len(source), left.shape[1])
        ]
        return np.concatenate(parts).astype(np.float32)

    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        queries, candidates = (self.embeddings[node_type] for node_type in relation.ends(reverse))
        return without((torch.from_numpy(queries[nodes]) @ torch.from_numpy(candidates).T).numpy(), exclude)

    def top_k(
        self, relation: Relation, nodes: Ints, k: int, exclude: sp.csr_matrix, reverse: bool = False
    ) -> tuple[Ints, Floats]:
        queries, candidates = (self.embeddings[node_type] for node_type in relation.ends(reverse))
        best = best_inner_products(queries[nodes], candidates, k, exclude, self.device)
        return rescored(self, relation, nodes, best, reverse)


def checked_embeddings(embeddings: Mapping[str, Floats]) -> dict[str, Floats]:
    """Contiguous float32 embeddings, unless one is not finite."""
    checked = {name: np.ascontiguousarray(values, np.float32) for name, values in embeddings.items()}
    for node_type, values in checked.items():
        if not np.isfinite(np.einsum("ij,ij->i", values, values)).all():
            raise TrainingError(f"The embeddings of {node_type!r} are not finite. Train the model again.")
    return checked


def rescored(scorer: Scorer, relation: Relation, nodes: Ints, best: Ints, reverse: bool) -> tuple[Ints, Floats]:
    """The lists `best` in the order of their `pairs` scores, since a matrix product's rounding depends on its shape."""
    scores, (rows, places) = np.full(best.shape, -np.inf, np.float32), np.nonzero(best >= 0)
    ends = nodes[rows], best[rows, places]
    scores[rows, places] = scorer.pairs(relation, *(ends[::-1] if reverse else ends))
    order = np.lexsort((best, -scores))
    return np.take_along_axis(best, order, 1), np.take_along_axis(scores, order, 1)
