"""Rules with constants, and rules that are short paths."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.paths import Step, paths_for
from dgl_hvgae.graph.schema import Relation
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
from dgl_hvgae.models.evidence.blocks.shortlists import ShortlistEvidence
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.rules import MEASURES, PathRules, count_path_rules, joined_rules
from dgl_hvgae.storage.codec import State

FAINTEST = 0.02


@dataclass(frozen=True, eq=False)
class RuleBlock(Block):
    """Each measure m of `kernels.rules` enters as it is, as m / the query's best, and as log m."""

    name = "rules"

    rules: PathRules

    @classmethod
    def fit(cls, inputs: FitInputs) -> "RuleBlock":
        """The propagation reads the same rules, so they are counted once."""
        if not inputs.propagated:
            return cls(joined_rules([]))
        graph = inputs.graph
        return cls(graph.shared(PathRules, lambda: count_path_rules(graph.multigraph.adjacency, inputs.config.seed)))

    def spec(self, inputs: SpecInputs) -> Spec | None:
        return {"steps": inputs.steps} if inputs.relation in inputs.fit.propagated else None

    def columns(self, spec: Spec) -> list[Column]:
        along, *_ = steps = list(map(Step.from_json, spec["steps"]))
        paths = paths_for(steps)
        of_query = Reason(
            "what similar sources link to", tuple(path for path in paths if path[1:] == (path[0].back(), along))
        )
        of_candidate = Reason(
            "what the source's other targets have in common",
            tuple(path for path in paths if len(path) == 3 and (path[0], path[1].back()) == (along, path[2])),
        )
        of_paths = Reason("rules of one or two steps", tuple(path for path in paths if len(path) < 3))
        reasons = 3 * [of_query] + 2 * [of_candidate] + 2 * [of_paths]
        return [
            Column(name + form, reason, retrieves=not form)
            for form, (name, reason) in product(("", ", relative", ", log"), zip(MEASURES, reasons, strict=True))
        ]

    def first_weight(self, retrieving_columns: int) -> float:
        return 1.0

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        return RuleEvidence(graph, relation, self.rules)

    def state(self) -> State:
        return State({}, self.rules._asdict())

    @classmethod
    def from_state(cls, state: State) -> "RuleBlock":
        return cls(PathRules(*(np.array(state.arrays[name]) for name in PathRules._fields)))


class RuleEvidence(ShortlistEvidence):
    def shortlists(self, queries: QueryBatch) -> tuple[Ints, Floats]:
        return self.matches(queries)

    def features(self, pairs: PairBatch) -> torch.Tensor:
        values, best = self.values(pairs), torch.from_numpy(self.matches(pairs.queries).measures).amax(1)
        return torch.cat([values, values / (best + FAINTEST)[pairs.row], (values + FAINTEST).log_()], dim=1)
