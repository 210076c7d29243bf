"""One graph in the forms that the blocks of evidence read."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from dgl_hvgae.graph.arrays import Arrays, Floats, Index, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.multigraph import Multigraph, sorted_edges
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.paths import ATTRIBUTE, TARGET, Step
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.evidence.attributes import AttributeCoder
from dgl_hvgae.models.evidence.earlier import MOST_DRIFT, Earlier
from dgl_hvgae.models.step_matrices import StepMatrices, Words

Value = TypeVar("Value")
Patch = Callable[[Arrays, Earlier], Arrays | None]


class Shared:
    """Values that are worked out once, and live as long as the object that they are about."""

    def __init__(self) -> None:
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]


class Attributes(Shared):
    """The nodes' attributes as dense codes and as sparse words. They serve every masked copy of a graph."""

    def __init__(self, data: Dataset, coders: Mapping[str, AttributeCoder]) -> None:
        super().__init__()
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

    def code_of(self, visitor: Visitor) -> Floats | None:
        """(1, width), or None if its type has no attributes."""
        node_type, features = visitor.relation.source_type, visitor.features
        if node_type not in self.coders or features is None:
            return None
        code = partial(self.coders[node_type].code, features)
        return code() if visitor.has_attributes else self.shared(node_type, code)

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
        self.earlier: Earlier | None = None  # set while the index of an update is made

    def stored(
        self, relation: Relation | None, name: str, compute: Callable[[], Arrays], patch: Patch | None = None
    ) -> Arrays:
        """Arrays that a run keeps, so that they need not be computed when it is opened.

        They are about `relation`, or with None about the whole graph. A change to their meaning needs a new `name`.
        After an update, `patch` makes them from the earlier ones, unless it returns None.
        """
        if relation is not None and relation not in self.indexed:
            return compute()
        key = self.key(relation, name)
        if key not in self.index:
            self.index[key] = (patch and self._patched(relation, key, patch)) or compute()
        return self.index[key]

    def _patched(self, relation: Relation | None, key: str, patch: Patch) -> Arrays | None:
        earlier, drift_key = self.earlier, f"drift of {key}"
        if earlier is None or key not in earlier.index:
            return None
        drift = earlier.index.get(drift_key, {"share": np.zeros(1)})["share"] + earlier.drift(relation)
        arrays = patch(earlier.index[key], earlier) if drift <= MOST_DRIFT else None
        if arrays is not None:
            self.index[drift_key] = {"share": drift}
        return arrays

    def first_step(self, visitor: Visitor, step: Step) -> tuple[Ints, Floats]:
        """Where `step` leads from a source that is not in the graph, and the weights of those moves."""
        if step.kind == TARGET and not step.reverse:
            return visitor.liked, np.ones(len(visitor.liked), np.float32)
        if (
            step.kind == ATTRIBUTE
            and step.places[0] == (visitor.relation.source_type, False)
            and visitor.has_attributes
        ):
            words = self.attributes.coders[visitor.relation.source_type].words(visitor.features)
            return words.indices, words.data
        return visitor.liked[:0], np.empty(0, np.float32)

    def key(self, relation: Relation | None, name: str) -> str:
        return name if relation is None else f"{list(self.data.links).index(relation)}.{name}"

    @cached_property
    def multigraph(self) -> Multigraph:
        return Multigraph(self.data, self.stored(None, "multigraph", partial(sorted_edges, self.data)))
