"""A relational GNN on a small subgraph around the node that asks."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.backend import map_threads
from dgl_hvgae.models.evidence.blocks.base import (
    Block,
    Column,
    Evidence,
    FitInputs,
    PairBatch,
    QueryBatch,
    Reason,
    Spec,
    SpecInputs,
)
from dgl_hvgae.models.evidence.blocks.rules import RuleBlock
from dgl_hvgae.models.evidence.blocks.shortlists import ShortlistEvidence, batches
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.propagation.paths import edge_strengths, strongest_routes
from dgl_hvgae.models.evidence.propagation.plan import Plan
from dgl_hvgae.models.evidence.propagation.subgraphs import Neighbourhoods, Shape, Subgraphs
from dgl_hvgae.models.evidence.rules import Matches, PathRules, match_rules
from dgl_hvgae.scoring.scorer import ScoredPath
from dgl_hvgae.storage.codec import State

FLOOR = -14.0  # the log-probability of a candidate outside the subgraph
BATCHES_AT_ONCE = 8
TELLING_MATCH = 0.3  # a weaker rule is a poorer reason than being near
SECONDS_PER_NODE_LAYER = 2e-7
COLUMNS = ("log-probability", "probability", "is reached", "gap to the best", "log-probability of none")


@dataclass(frozen=True, eq=False)
class PropagationBlock(Block):
    """The networks' mean logits, as a softmax over the subgraph. Rules seed the subgraph and are among its inputs."""

    name = "propagation"

    rules: PathRules
    shape: Shape
    networks: tuple[nn.Module, ...]

    @classmethod
    def fit(cls, inputs: FitInputs) -> "PropagationBlock":
        from dgl_hvgae.models.evidence.propagation.fit import fit_networks

        plan, rules = Plan.of(inputs), RuleBlock.fit(inputs).rules
        return cls(rules, plan.shape, tuple(fit_networks(inputs, plan, rules) if inputs.propagated else ()))

    def spec(self, inputs: SpecInputs) -> Spec | None:
        return {} if inputs.relation in inputs.fit.propagated else None

    def columns(self, spec: Spec) -> list[Column]:
        return [Column(name, Reason("propagation along paths"), retrieves=name == COLUMNS[0]) for name in COLUMNS]

    def cost(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> float:
        size = self.shape.nodes * self.shape.layers * len(self.networks)
        return SECONDS_PER_NODE_LAYER * size * graph.data.shape(relation)[0]

    def out_of_fold(self, number: int) -> Block:
        return replace(self, networks=(self.networks[number % len(self.networks)],))

    def first_weight(self, retrieving_columns: int) -> float:
        return 1.0

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        return PropagationEvidence(graph, relation, self)

    def state(self) -> State:
        weights = {name: values.numpy() for name, values in nn.ModuleList(self.networks).state_dict().items()}
        parts = {"rules": RuleBlock(self.rules).state(), "networks": State({}, weights)}
        return State.joined({"shape": self.shape._asdict(), "networks": len(self.networks)}, parts)

    @classmethod
    def from_state(cls, state: State) -> "PropagationBlock":
        from dgl_hvgae.models.evidence.propagation.network import PropagationNetwork

        shape, weights = Shape(**state.settings["shape"]), state.part("networks", {}).arrays
        with torch.random.fork_rng([]):  # the discarded initial weights must not move the caller's random stream
            kinds, count = len(weights["0.asked"]), state.settings["networks"]
            networks = nn.ModuleList(PropagationNetwork(kinds, shape.layers) for _ in range(count))
        networks.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        return cls(RuleBlock.from_state(state.part("rules", {})).rules, shape, tuple(networks.requires_grad_(False)))


class PropagationEvidence(ShortlistEvidence):
    def __init__(self, graph: EvidenceGraph, relation: Relation, block: PropagationBlock) -> None:
        super().__init__(graph, relation, block.rules)
        self.shape, self.networks = block.shape, block.networks

    def shortlists(self, queries: QueryBatch) -> tuple[Ints, Floats]:
        return queries.shared(self, lambda: self._propagate(queries))

    def features(self, pairs: PairBatch) -> torch.Tensor:
        values, listed = self.values(pairs)[:, 0], torch.from_numpy(self.shortlists(pairs.queries)[1][..., 0])
        best, outside = listed.amax(1)[pairs.row], listed[pairs.row, 0]
        return torch.stack([values, (values + FLOOR).exp(), values > 0, values - best, outside], dim=1)

    def scored_paths(
        self, source: Ints, target: Ints, count: int, allowed: Collection[Relation] | None
    ) -> list[list[ScoredPath]] | None:
        graph, found = self.graph, list[list[ScoredPath]]()
        is_allowed = np.repeat([allowed is None or relation in allowed for relation in graph.relations], 2)
        nodes, wanted = (
            rows.astype(np.int64) + graph.first[end]
            for rows, end in zip((source, target), self.relation.ends(), strict=True)
        )
        kinds = np.full(len(nodes), graph.kind(self.relation))
        for part in batches(len(nodes))[: len(nodes)]:
            matches = match_rules(graph.adjacency, self.rules, nodes[part], kinds[part])
            subgraphs = self._subgraphs(nodes[part], kinds[part], matches)
            places = (subgraphs.members == wanted[part, None]).argmax(axis=1)
            is_matched = ((matches.nodes == wanted[part, None]) * matches.strengths()).max(axis=1) > TELLING_MATCH
            strengths = edge_strengths(self.networks, subgraphs, places, is_matched)
            for row, place in enumerate(places.tolist()):
                routes = strongest_routes(
                    subgraphs, strengths, row, place, count * (place > 0), self.shape.layers, is_allowed
                )
                found.append(
                    [ScoredPath(weight, tuple(graph.step(*step) for step in steps)) for weight, steps in routes]
                )
        return found

    def _subgraphs(self, nodes: Ints, kinds: Ints, matches: Matches) -> Subgraphs:
        near = Neighbourhoods.around(self.graph.adjacency, self.shape, nodes, kinds, matches)
        return Subgraphs.of(self.graph.adjacency, self.graph.answer_spans, near)

    @torch.no_grad()
    def _propagate(self, queries: QueryBatch) -> tuple[Ints, Floats]:
        """The members of each subgraph, and how far their log-probabilities lie above the floor."""
        (nodes, kinds), matches, parts = self.numbered(queries), self.matches(queries), batches(len(queries.nodes))
        members, logits = [], []

        def sample(part: slice) -> Subgraphs:
            return self._subgraphs(nodes[part], kinds[part], Matches(*(column[part] for column in matches)))

        for first in range(0, len(parts), BATCHES_AT_ONCE):
            for subgraphs in map_threads(sample, parts[first : first + BATCHES_AT_ONCE]):
                members.append(subgraphs.members)
                logits.append(torch.stack([network(subgraphs) for network in self.networks]).mean(0))
        listed = np.concatenate(members)
        listed[:, 0] = -1
        return listed, (torch.cat(logits).log_softmax(1) - FLOOR).clamp_(min=0).numpy()[..., None]
