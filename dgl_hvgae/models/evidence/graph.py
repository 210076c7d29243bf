"""One graph as the matrices that its evidence is read from."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.walks import nearest
from dgl_hvgae.models.evidence.across import AcrossRelations
from dgl_hvgae.models.evidence.attributes import AttributeCoder, smoothed_codes
from dgl_hvgae.models.evidence.paths import ATTRIBUTE, BUNDLE, OWN, RELATION, SIMILAR, Step, bundles, unnamed

SIMILAR_NODES = 100


class Attributes:
    """What depends on the nodes alone, and so serves every masked copy of a graph."""

    def __init__(self, data: Dataset, coders: Mapping[str, AttributeCoder]) -> None:
        features = {node_type: data.nodes[node_type].features for node_type in coders}
        self.codes = {node_type: coder.code(features[node_type]) for node_type, coder in coders.items()}
        self.words = {
            node_type: coder.words(features[node_type]) for node_type, coder in coders.items() if coder.is_word.any()
        }

    def coded(self, data: Dataset) -> Dataset:
        """`data` as the encoder reads it, with the codes as its only features."""
        nodes = {name: Nodes(own.ids, features=self.codes.get(name)) for name, own in data.nodes.items()}
        return replace(data, nodes=nodes)


class EvidenceGraph:
    def __init__(self, data: Dataset, attributes: Attributes) -> None:
        self.data, self.attributes = data, attributes
        self._matrices: dict[Step, sp.csr_matrix] = {}
        self._across: dict[Relation, AcrossRelations] = {}

    @cached_property
    def smoothed(self) -> dict[str, Floats]:
        return smoothed_codes(self.data, self.attributes.codes) if self.attributes.codes else {}

    def latest_degrees(self, relation: Relation, share: float) -> list[Ints]:
        """Of the sources and of the targets, in the latest `share` of the links."""
        links = self.data.links[relation]
        if links.time is not None and len(links):
            links = links.select(links.time >= np.quantile(links.time, 1 - share))
        return links.degrees(self.data.shape(relation))

    def across(self, relation: Relation) -> AcrossRelations:
        ends = unnamed(relation)
        if ends not in self._across:
            self._across[ends] = AcrossRelations(self.data, bundles(self.data.links)[ends])
        return self._across[ends]

    def matrix(self, step: Step, target: Relation) -> sp.csr_matrix:
        """From where a step starts to where it ends, with positive weights near 1."""
        if step.kind in (OWN, SIMILAR):
            step = Step(RELATION if step.kind == OWN else SIMILAR, target, step.reverse)
        if step not in self._matrices:
            self._matrices[step] = self.matrix(step.back(), target).T.tocsr() if step.reverse else self._forward(step)
        return self._matrices[step]

    def _forward(self, step: Step) -> sp.csr_matrix:
        if step.kind == ATTRIBUTE:
            return self.attributes.words[step.relation.source_type]
        if step.kind == SIMILAR:
            return nearest(self.data.adjacency(step.relation), SIMILAR_NODES)
        if step.kind == BUNDLE:
            ends = [self.data.links[member].both_ways() for member in bundles(self.data.links)[step.relation]]
            source, target = (np.concatenate([own[side] for own in ends]) for side in (0, 1))
            return sp.csr_matrix((np.ones(len(source), np.float32), (source, target)), self.data.shape(step.relation))
        matrix = self.data.adjacency(step.relation, weighted=True)
        if self.data.links[step.relation].weight is not None:
            matrix.data = _relative_weights(matrix.data)
        return matrix


def _relative_weights(weights: Floats) -> Floats:
    """Twice each weight's mean quantile: stars, counts and prices then all lie in (0, 2)."""
    _, level, counts = np.unique(weights, return_inverse=True, return_counts=True)
    return ((2 * np.cumsum(counts) - counts) / max(len(weights), 1)).astype(np.float32)[level]
