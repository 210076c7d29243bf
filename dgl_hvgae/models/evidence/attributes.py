"""Node attributes in the two forms that the model reads: a short dense code, and sparse columns to walk through."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Features, Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.linear import leading_directions

CODE_WIDTH = 128
WORD_DENSITY = 0.3  # a column that more nodes have says little about any two of them


class AttributeCoder(NamedTuple):
    """Fitted once, so that newer nodes get codes in the same space."""

    is_word: Floats  # (F,) bool: a column that is mostly zero and never negative
    scale: Floats  # (F,) inverse document frequency for words, inverse deviation for the rest
    centre: Floats  # (F,) the mean of the other columns, 0 for words
    basis: Floats  # (F, width) principal directions
    offset: Floats  # (width,)

    @classmethod
    def fit(cls, features: Features) -> "AttributeCoder":
        columns = sp.csc_matrix(features, dtype=np.float64)
        count, used = columns.shape[0], columns.getnnz(axis=0)
        is_word = (used <= WORD_DENSITY * count) & ((columns < 0).getnnz(axis=0) == 0)
        mean = np.asarray(columns.mean(axis=0)).ravel()
        deviation = np.sqrt(np.maximum(np.asarray(columns.power(2).mean(axis=0)).ravel() - mean**2, 0))
        spread = np.where(deviation > 1e-6 * np.abs(mean), deviation, np.inf)
        scale = np.where(is_word, np.log((1 + count) / (1 + used)) + 1, 1 / spread).astype(np.float32)
        coder = cls(is_word, scale, np.where(is_word, 0, mean).astype(np.float32), np.empty(0), np.empty(0))
        scaled = coder._scaled(features)
        middle = np.asarray(scaled.mean(axis=0)).ravel()
        basis = leading_directions(scaled, CODE_WIDTH, middle)
        return coder._replace(basis=basis, offset=middle @ basis)

    def words(self, features: Features) -> sp.csr_matrix:
        """TF-IDF rows of length 1."""
        words = sp.csr_matrix(features)[:, self.is_word].multiply(self.scale[self.is_word]).tocsr().maximum(0)
        lengths = np.sqrt(np.asarray(words.power(2).sum(axis=1, dtype=np.float64))).ravel()
        words.data /= np.repeat(lengths, np.diff(words.indptr))
        return words

    def code(self, features: Features) -> Floats:
        """Rows of length 1, or 0 for a node with no attributes."""
        scaled = self._scaled(features)
        return unit_rows((scaled @ self.basis - self.offset) * (scaled.getnnz(axis=1) > 0)[:, None])

    def _scaled(self, features: Features) -> sp.csr_matrix:
        others = features[:, ~self.is_word]
        others = others.toarray() if sp.issparse(others) else others
        others = (others - self.centre[~self.is_word]) * self.scale[~self.is_word] / np.sqrt(max(others.shape[1], 4))
        return sp.hstack([self.words(features), sp.csr_matrix(others)], format="csr", dtype=np.float32)


def unit_rows(values: Floats) -> Floats:
    return (values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-12)).astype(np.float32, copy=False)


def fit_coders(data: Dataset) -> dict[str, AttributeCoder]:
    return {
        node_type: AttributeCoder.fit(nodes.features)
        for node_type, nodes in data.nodes.items()
        if nodes.features is not None and nodes.features.shape[1]
    }
