"""Scores that are a product of matrices, multiplied out only for the rows that are asked for."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Features, Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.scorer import Scorer, blocks, without

Factors = Sequence[Features]  # two or more, dense or sparse; their product is sources by targets
DENSE_FROM = 0.05  # the share of filled cells from which a partial product is faster dense
PAIRS_AT_ONCE = 512


class ProductScorer(Scorer):
    """Scores one relation, whichever is named."""

    def __init__(self, factors: Factors) -> None:
        self._factors = [_by_rows(factor) for factor in factors]
        self._widest = max(factor.shape[1] for factor in factors[:-1])

    @cached_property
    def _transposed(self) -> Factors:
        return [_by_rows(factor.T) for factor in reversed(self._factors)]

    def with_sources(self, first: Features) -> "ProductScorer":
        """The same for other sources, whose rows of the first factor are given."""
        scorer = copy(self)
        scorer._factors = [_by_rows(first), *self._factors[1:]]
        vars(scorer).pop("_transposed", None)
        return scorer

    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        scores, order = np.empty(len(source), np.float32), np.argsort(source, kind="stable")
        for start in range(0, len(order), PAIRS_AT_ONCE):
            chunk = order[start : start + PAIRS_AT_ONCE]
            nodes, row = np.unique(source[chunk], return_inverse=True)
            chosen = self._transposed[0][target[chunk]].T
            scores[chunk] = self._multiply([*self._factors[:-1], chosen], nodes)[row, np.arange(len(chunk))]
        return scores

    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        return without(self._multiply(self._transposed if reverse else self._factors, nodes), exclude)

    def _multiply(self, factors: Factors, nodes: Ints) -> Floats:
        parts = []
        for block in blocks(len(nodes), self._widest):
            product = factors[0][nodes[block]]
            for factor in factors[1:]:
                if sp.issparse(product) and product.nnz > DENSE_FROM * np.prod(product.shape):  # type: ignore[union-attr]
                    product = dense(product)
                product = product @ factor
            parts.append(dense(product))
        return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.vstack(parts), np.float32)


def scaled_rows(matrix: Features, divisor: Floats) -> Features:
    """Each row over its divisor; a row whose divisor is 0 becomes 0."""
    factor = np.divide(1, divisor, out=np.zeros(len(divisor), np.float32), where=divisor > 0)
    return sp.diags(factor) @ matrix


def unit_rows(features: Features) -> Features:
    return scaled_rows(features, np.sqrt(row_products(features, features)))


def row_products(left: Features, right: Features) -> Floats:
    if sp.issparse(right):
        left, right = right, left
    if sp.issparse(left):
        return np.ravel(left.multiply(right).sum(axis=1, dtype=np.float64))  # type: ignore[union-attr]
    return np.einsum("ij,ij->i", left, right, dtype=np.float64)


def dense(matrix: Features) -> Floats:
    return matrix.toarray() if sp.issparse(matrix) else matrix  # type: ignore[union-attr]


def _by_rows(matrix: Features) -> Features:
    return sp.csr_matrix(matrix, dtype=np.float32) if sp.issparse(matrix) else np.asarray(matrix, np.float32)
