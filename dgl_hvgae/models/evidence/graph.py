"""One graph in the forms that the blocks of evidence read."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dgl_hvgae.graph.arrays import Arrays, Floats, Index
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.multigraph import Multigraph
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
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
        self.coders, self._features = coders, {node_type: data.nodes[node_type].features for node_type in coders}

    @cached_property
    def codes(self) -> dict[str, Floats]:
        return {node_type: coder.code(self._features[node_type]) for node_type, coder in self.coders.items()}

    @cached_property
    def words(self) -> dict[str, Words]:
        return {
            node_type: Words(coder.words(self._features[node_type]), np.flatnonzero(coder.is_word))
            for node_type, coder in self.coders.items()
            if coder.is_word.any()
        }

    def coded(self, data: Dataset) -> Dataset:
        """`data` as the encoder reads it, with the codes as its only features."""
        nodes = {name: Nodes(nodes.ids, features=self.codes.get(name)) for name, nodes in data.nodes.items()}
        return replace(data, nodes=nodes)


class EvidenceGraph(Shared):
    """`index` holds what is `stored` for the whole graph and for the relations in `indexed`. It may come filled."""

    def __init__(
        self, data: Dataset, attributes: Attributes, indexed: Collection[Relation] = (), index: Index | None = None
    ) -> None:
        super().__init__()
        self.data, self.attributes, self.steps = data, attributes, StepMatrices(data, lambda: attributes.words)
        self.indexed, self.index = indexed, dict(index or {})

    def stored(self, relation: Relation | None, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Arrays that a run keeps, so that they need not be computed when it is opened.

        They are about `relation`, or with None about the whole graph. A change to their meaning needs a new `name`.
        """
        if relation is not None and relation not in self.indexed:
            return compute()
        key = self.key(relation, name)
        if key not in self.index:
            self.index[key] = compute()
        return self.index[key]

    def key(self, relation: Relation | None, name: str) -> str:
        return name if relation is None else f"{list(self.data.links).index(relation)}.{name}"

    @cached_property
    def multigraph(self) -> Multigraph:
        return Multigraph(self.data)
