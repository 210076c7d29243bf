"""One graph in the forms that the blocks of evidence read."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.multigraph import Multigraph
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.models.evidence.attributes import AttributeCoder
from dgl_hvgae.models.step_matrices import StepMatrices, Words

Value = TypeVar("Value")


class Shared:
    """Values that are worked out once, and live as long as the object that they are about."""

    def __init__(self) -> None:
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]


class Attributes:
    """The nodes' attributes as dense codes and as sparse words. They serve every masked copy of a graph."""

    def __init__(self, data: Dataset, coders: Mapping[str, AttributeCoder]) -> None:
        features = {node_type: data.nodes[node_type].features for node_type in coders}
        self.codes = {node_type: coder.code(features[node_type]) for node_type, coder in coders.items()}
        self.words = {
            node_type: Words(coder.words(features[node_type]), np.flatnonzero(coder.is_word))
            for node_type, coder in coders.items()
            if coder.is_word.any()
        }

    def coded(self, data: Dataset) -> Dataset:
        """`data` as the encoder reads it, with the codes as its only features."""
        nodes = {name: Nodes(nodes.ids, features=self.codes.get(name)) for name, nodes in data.nodes.items()}
        return replace(data, nodes=nodes)


class EvidenceGraph(Shared):
    def __init__(self, data: Dataset, attributes: Attributes) -> None:
        super().__init__()
        self.data, self.attributes, self.steps = data, attributes, StepMatrices(data, attributes.words)

    @cached_property
    def multigraph(self) -> Multigraph:
        return Multigraph(self.data)
