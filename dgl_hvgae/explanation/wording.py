"""Rows and steps in the user's own names."""

from collections.abc import Mapping, Sequence
from functools import cache

from dgl_hvgae.explanation.result import Link, NamedPath, Node
from dgl_hvgae.explanation.trails import Hop, Trail
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.paths import ATTRIBUTE, BUNDLE, NEGATIVE, SIMILAR, Path, Place, Step
from dgl_hvgae.graph.schema import Relation, relation_labels
from dgl_hvgae.graph.visitor import VISITOR, Visitor

VERBS = {ATTRIBUTE: "has", BUNDLE: "any relation", SIMILAR: "similar"}


class Wording:
    def __init__(
        self, data: Dataset, relation: Relation, word_columns: Mapping[str, Ints], visitor: Visitor | None = None
    ) -> None:
        """`word_columns` gives, by node type, the feature column of each attribute that a path can pass."""
        self.data, self.relation, self.word_columns, self.visitor = data, relation, word_columns, visitor
        self.labels = relation_labels(data.links)
        self._feature_names = cache(lambda node_type: feature_names(data.nodes[node_type]))
        self._shown = cache(lambda place, row: str(self.node(place, row)))
        self._arrow = cache(self.arrow)

    def node(self, place: Place, row: int) -> Node:
        node_type, is_attribute = place
        if is_attribute:
            return Node(node_type, None, self._feature_names(node_type)[self.word_columns[node_type][row]])
        if row == VISITOR and self.visitor is not None:
            return Node(node_type, self.visitor.id, None)
        return Node.at(self.data, node_type, row)

    def arrow(self, step: Step) -> str:
        name = step.resolved(self.relation).relation.name
        verb = f"not {name}" if step.kind == NEGATIVE else VERBS.get(step.kind, name)
        if step.reverse is None or step.kind == SIMILAR:
            return f" –{verb}– "
        return f" ←{verb}– " if step.reverse else f" –{verb}→ "

    def text(self, hops: Sequence[Hop]) -> str:
        start = self._shown(hops[0].step.places[0], hops[0].start)
        return start + "".join(self._arrow(hop.step) + self._shown(hop.step.places[1], hop.end) for hop in hops)

    def kind(self, path: Path) -> str:
        return path[0].places[0][0] + "".join(
            self.arrow(step) + ("attribute" if step.places[1][1] else step.places[1][0]) for step in path
        )

    def path(self, kind: Path, trail: Trail) -> NamedPath:
        first = trail.hops[0]
        nodes = [self.node(first.step.places[0], first.start)]
        links = []
        for step, _, end in trail.hops:
            nodes.append(self.node(step.places[1], end))
            source, target = nodes[-2:][:: -1 if step.reverse else 1]
            label = None if step.kind == ATTRIBUTE else self.labels[step.relation]
            links.append(Link(label, source.id, target.id, step.kind == NEGATIVE))
        return NamedPath(self.text(trail.hops), self.kind(kind), trail.weight, nodes, links)


def feature_names(nodes: Nodes) -> list[str]:
    """Such as "genre: drama" where the reader kept a vocabulary, and else "feature 12"."""
    assert nodes.features is not None
    encoding = nodes.encoding or {}
    names = list(encoding.get("feature_names", ()))
    for column in encoding.get("columns", ()):
        name, width = column["column"], column["width"]
        values = column["state"].get("vocabulary")
        names += [name] if width == 1 and not values else [f"{name}: {value}" for value in values or range(width)]
    return names or [f"feature {at}" for at in range(nodes.features.shape[1])]
