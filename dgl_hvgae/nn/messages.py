"""The DGL graph that messages pass over: every relation of a dataset, in both directions."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from dgl_hvgae.compat import dgl
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.nn.message_index import MEMBER, EdgeType

MOST_SEPARATE_RELATIONS = 64  # past this, the relations between two types travel as one edge type


class Flow(NamedTuple):
    """The edges that carry one relation one way."""

    relation: Relation
    reverse: bool
    member: int
    source: Ints
    target: Ints
    links: Ints  # the position of each edge's link in the relation


@dataclass(frozen=True, eq=False)
class MessageSchema:
    """How relations become edge types. A model keeps it, so that newer data gets the same ones."""

    directed: Mapping[Relation, bool]  # an undirected relation has one transform for both ways
    bundles: bool | None = None  # whether the relations between two types are one edge type; None if there are many

    @classmethod
    def of(cls, data: Dataset) -> "MessageSchema":
        return cls({relation: links.directed for relation, links in data.links.items()})

    def to_json(self) -> list[list[Any]]:
        return [[*relation, directed] for relation, directed in self.directed.items()]

    @classmethod
    def from_json(cls, rows: list[list[Any]]) -> "MessageSchema":
        return cls({Relation(*row[:3]): row[3] for row in rows})

    @cached_property
    def routes(self) -> dict[tuple[Relation, bool], tuple[EdgeType, int]]:
        """For a relation and whether it is reversed: its edge type, and its number among the relations in that."""
        bundled = len(self.directed) > MOST_SEPARATE_RELATIONS if self.bundles is None else self.bundles
        routes = {}
        filled: Counter[EdgeType] = Counter()
        for position, (relation, directed) in enumerate(self.directed.items()):
            for reverse in (False, True)[: 1 + directed]:
                source_type, target_type = relation.ends(reverse)
                name = "bundle" if bundled else f"{position}{'<' if reverse else '>'}{relation.name}"
                kind = (source_type, name, target_type)
                routes[relation, reverse] = kind, filled[kind]
                filled[kind] += 1
            routes.setdefault((relation, True), routes[relation, False])
        return routes

    @cached_property
    def edge_types(self) -> dict[EdgeType, int]:
        """What a layer takes: each edge type and the number of relations in it."""
        return dict(Counter(kind for kind, _ in dict.fromkeys(self.routes.values())))

    def flows(self, data: Dataset) -> dict[EdgeType, list[Flow]]:
        """The edges of `graph(data)`, in the order of their ids."""
        flows: dict[EdgeType, list[Flow]] = {kind: [] for kind in self.edge_types}
        for relation in self.directed:
            for reverse, source, target, positions in self._both_ways(data, relation):
                kind, member = self.routes[relation, reverse]
                flows[kind].append(Flow(relation, reverse, member, source, target, positions))
        return flows

    def _both_ways(self, data: Dataset, relation: Relation) -> Iterator[tuple[bool, Ints, Ints, Ints]]:
        links = data.links[relation]
        if self.directed[relation]:
            source, target, positions = links.both_ways()
            back: Ints | slice = slice(None)
        else:
            source, target, positions = links.source, links.target, np.arange(len(links))
            back = source != target
        yield False, source, target, positions
        yield True, target[back], source[back], positions[back]

    def graph(self, data: Dataset) -> Any:
        flows = self.flows(data)
        edges = {
            kind: (_joined([flow.source for flow in parts]), _joined([flow.target for flow in parts]))
            for kind, parts in flows.items()
        }
        graph = dgl.heterograph(edges, {name: len(nodes) for name, nodes in data.nodes.items()})
        for kind, parts in flows.items():
            if self.edge_types[kind] > 1:
                graph.edges[kind].data[MEMBER] = _joined([np.full(len(flow.source), flow.member) for flow in parts])
        return graph


def _joined(parts: list[Ints]) -> torch.Tensor:
    return torch.from_numpy(np.concatenate(parts, dtype=np.int64))
