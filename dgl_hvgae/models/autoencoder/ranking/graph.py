"""A dataset as the network reads it: a weighted DGL graph, and each node's number of links in each target."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.ranking.settings import CUSTOM, RankingSettings
from dgl_hvgae.nn.message_index import WEIGHT
from dgl_hvgae.nn.messages import MessageSchema

MOST_SEPARATE_RELATIONS = 16
WEIGHT_RANGE = 0.1, 4.0  # of the factor on a link's message


class Degrees(NamedTuple):
    """The numbers of links of one node type's N nodes."""

    as_answer: sp.csr_matrix  # (roles, N): as the answer of each role
    in_targets: Floats  # (N,) over all targets
    total: Floats  # (N,) over all relations, with known negatives


@dataclass(frozen=True, eq=False)
class GraphReader:
    """What training fixed about how a graph is read, so that a newer graph is read alike.

    A *role* is a target asked from one end: 2r asks the sources of target r for targets, and 2r + 1 the reverse. An
    undirected target has only the first.
    """

    directed: Mapping[Relation, bool]
    targets: tuple[Relation, ...]
    with_negatives: tuple[Relation, ...]  # their known negatives send messages as a relation of their own
    typical_weights: Mapping[Relation, float]
    bundles: bool

    @classmethod
    def of(cls, task: Task, settings: RankingSettings) -> "GraphReader":
        links = task.data.links
        weights = {relation: links[relation].weight for relation in links if settings.edge_weights}
        return cls(
            {relation: links[relation].directed for relation in links},
            task.targets,
            tuple(relation for relation in links if len(links[relation].known_negatives())),
            {key: float(np.median(weight)) for key, weight in weights.items() if weight is not None and len(weight)},
            settings.layer != CUSTOM and len(links) > MOST_SEPARATE_RELATIONS,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "relations": MessageSchema(self.directed).to_json(),
            "targets": list(map(list, self.targets)),
            "with_negatives": list(map(list, self.with_negatives)),
            "typical_weights": [[*relation, weight] for relation, weight in self.typical_weights.items()],
            "bundles": self.bundles,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "GraphReader":
        return cls(
            MessageSchema.from_json(stored["relations"]).directed,
            tuple(Relation(*row) for row in stored["targets"]),
            tuple(Relation(*row) for row in stored["with_negatives"]),
            {Relation(*row[:3]): row[3] for row in stored["typical_weights"]},
            stored["bundles"],
        )

    @cached_property
    def negations(self) -> dict[Relation, Relation]:
        """The relation that carries the known negatives of each of `with_negatives`."""
        prefix = "not "
        while any(relation.name.startswith(prefix) for relation in self.directed):
            prefix = "_" + prefix
        return {relation: relation._replace(name=prefix + relation.name) for relation in self.with_negatives}

    @cached_property
    def schema(self) -> MessageSchema:
        negations = {negation: self.directed[relation] for relation, negation in self.negations.items()}
        return MessageSchema({**self.directed, **negations}, self.bundles)

    @cached_property
    def _numbers(self) -> dict[Relation, int]:
        return {relation: number for number, relation in enumerate(self.targets)}

    def role(self, relation: Relation, reverse: bool) -> int:
        return 2 * self._numbers[relation] + (reverse and self.directed[relation])

    def evidence(self, data: Dataset) -> Dataset:
        """`data` with its known negatives as relations."""
        negatives = {negation: data.links[relation].known_negatives() for relation, negation in self.negations.items()}
        return replace(data, links={**data.links, **negatives}, split=None)

    def graph(self, data: Dataset) -> Any:
        """The message graph. A weighted link has the factor log₂(1 + weight / the median weight) in `edata[WEIGHT]`."""
        evidence = self.evidence(data)
        factors = {
            relation: np.clip(np.log2(1 + weight / typical), *WEIGHT_RANGE)
            for relation, typical in self.typical_weights.items()
            if (weight := data.links[relation].weight) is not None
        }
        graph = self.schema.graph(evidence)
        for kind, flows in self.schema.flows(evidence).items() if factors else ():
            if any(flow.relation in factors for flow in flows):
                parts = [
                    factors[flow.relation][flow.links] if flow.relation in factors else np.ones(len(flow.links))
                    for flow in flows
                ]
                graph.edges[kind].data[WEIGHT] = torch.from_numpy(np.concatenate(parts, dtype=np.float32))
        return graph

    def degrees(self, data: Dataset) -> dict[str, Degrees]:
        nothing = np.empty(0, np.int32)
        entries: dict[str, list[tuple[Ints, Ints]]] = {name: [(nothing, nothing)] for name in data.nodes}
        for relation in self.targets:
            for reverse, answers in ((True, data.links[relation].source), (False, data.links[relation].target)):
                entries[relation.ends(reverse)[1]].append(
                    (np.full(len(answers), self.role(relation, reverse)), answers)
                )
        degrees, evidence = {}, self.evidence(data)
        for name, parts in entries.items():
            roles, nodes = map(np.concatenate, zip(*parts, strict=True))
            shape = 2 * len(self.targets), len(data.nodes[name])
            as_answer = sp.csr_matrix((np.ones(len(nodes), np.float32), (roles, nodes)), shape)
            totals = np.bincount(nodes, minlength=shape[1]), evidence.degree(name)
            degrees[name] = Degrees(as_answer, *(counts.astype(np.float32) for counts in totals))
        return degrees
