"""The sparse matrix of each step of a typed path, on one graph."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.paths import ATTRIBUTE, BUNDLE, NEGATIVE, SIMILAR, Step, bundles
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.neighbours import nearest
from dgl_hvgae.kernels.path_search import damped

SIMILAR_NODES = 100


class Words(NamedTuple):
    """The sparse attributes of one node type, through which a path can pass."""

    matrix: sp.csr_matrix  # (N, W) TF-IDF rows of length 1
    columns: Ints  # (W,) the feature column of each


class StepMatrices:
    def __init__(self, data: Dataset, words: Callable[[], Mapping[str, Words]] = dict) -> None:
        self.data, self._words = data, words
        self._matrices: dict[Step, sp.csr_matrix] = {}
        self._damped: dict[Step, sp.csr_matrix] = {}

    @cached_property
    def words(self) -> Mapping[str, Words]:
        return self._words()

    def provide(self, step: Step, target: Relation, matrix: sp.csr_matrix) -> None:
        """Take a step's matrix from elsewhere, such as a run's index."""
        self._matrices[step.resolved(target)] = matrix

    def matrix(self, step: Step, target: Relation) -> sp.csr_matrix:
        """From where `step` starts to where it ends when `target` is predicted, with positive weights near 1."""
        step = step.resolved(target)
        if step not in self._matrices:
            self._matrices[step] = self.matrix(step.back(), target).T.tocsr() if step.reverse else self._forward(step)
        return self._matrices[step]

    def damped(self, step: Step, target: Relation) -> sp.csr_matrix:
        """`matrix` as the search for reasons reads it."""
        key = step.resolved(target)
        if key not in self._damped:
            self._damped[key] = damped(self.matrix(step, target), step.places[0] == step.places[1])
        return self._damped[key]

    def _forward(self, step: Step) -> sp.csr_matrix:
        data, relation = self.data, step.relation
        if step.kind == ATTRIBUTE:
            return self.words[relation.source_type].matrix
        if step.kind == SIMILAR:
            return nearest(data.adjacency(relation), SIMILAR_NODES)
        if step.kind == NEGATIVE:
            return data.links[relation].known_negatives().matrix(data.shape(relation))
        if step.kind == BUNDLE:
            ends = [data.links[member].both_ways() for member in bundles(data.links)[relation]]
            source, target = (np.concatenate([member[side] for member in ends]) for side in (0, 1))
            return sp.csr_matrix((np.ones(len(source), np.float32), (source, target)), data.shape(relation))
        matrix = data.adjacency(relation, weighted=True)
        if data.links[relation].weight is not None:
            matrix.data = _relative_weights(matrix.data)
        return matrix


def _relative_weights(weights: Floats) -> Floats:
    """Twice each weight's mean quantile: stars, counts and prices then all lie in (0, 2)."""
    _, level, counts = np.unique(weights, return_inverse=True, return_counts=True)
    return ((2 * np.cumsum(counts) - counts) / max(len(weights), 1)).astype(np.float32)[level]
