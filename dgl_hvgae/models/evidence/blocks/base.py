"""What a kind of evidence is: a `Block`, which is fitted and stored, and its `Evidence` on one graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.paths import Path, Step
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.kernels.shortlists import Proposals
from dgl_hvgae.models.base import Embedding
from dgl_hvgae.models.evidence.graph import Attributes, EvidenceGraph, Shared
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.scoring.scorer import ScoredPath
from dgl_hvgae.storage.codec import State
from dgl_hvgae.training.session import Session

Spec = dict[str, Any]  # what a block measures for one reranker, as JSON


class Reason(NamedTuple):
    """A line of an explanation. `paths` are the typed paths whose walks can be shown for it."""

    title: str | Path
    paths: tuple[Path, ...] = ()


class Column(NamedTuple):
    name: str
    reason: Reason
    retrieves: bool = False  # whether `Evidence.add_scores` can add it for all candidates at once


class FitInputs(NamedTuple):
    task: Task
    graph: EvidenceGraph  # of `task.data`
    settings: EvidenceSettings
    config: TrainConfig
    session: Session
    from_query: frozenset[Relation] = frozenset()  # the targets of a knowledge graph, scored from the end that asks

    @property
    def attributes(self) -> Attributes:
        return self.graph.attributes

    @property
    def propagated(self) -> list[Relation]:
        """The targets for which rules and propagation are learned."""
        return [each for each in self.task.targets if self.settings.propagation or each in self.from_query]


class SpecInputs(NamedTuple):
    """What a block may look at when it chooses what to measure for `relation`."""

    fit: FitInputs
    relation: Relation
    steps: list[Step]  # every move of a walk, with the step along `relation` first
    graph: EvidenceGraph  # a masked copy of the training graph
    hidden: Links  # the links of `relation` that it lacks
    rng: np.random.Generator

    @property
    def from_query(self) -> bool:
        return self.relation in self.fit.from_query


class QueryBatch(Shared):
    """Q nodes that ask together: sources, or with `reverse` targets. `known` (Q, candidates) marks no candidates."""

    def __init__(self, nodes: Ints, reverse: bool, known: sp.csr_matrix) -> None:
        super().__init__()
        self.nodes, self.reverse, self.known = nodes.astype(np.int64), reverse, known


class PairBatch(NamedTuple):
    """n distinct pairs of a batch of queries. Only the targets of a knowledge graph are measured in reverse."""

    queries: QueryBatch
    row: Ints  # (n,) ascending positions in `queries.nodes`
    candidate: Ints  # (n,)

    @classmethod
    def of_lists(cls, queries: QueryBatch, best: Ints) -> "PairBatch":
        """From (Q, k) candidates that are padded with -1."""
        row, place = np.nonzero(best >= 0)
        return cls(queries, row, best[row, place])

    @property
    def source(self) -> Ints:
        return self.candidate if self.queries.reverse else self.queries.nodes[self.row]

    @property
    def target(self) -> Ints:
        return self.queries.nodes[self.row] if self.queries.reverse else self.candidate

    @property
    def starts(self) -> Ints:
        """(Q + 1,) where each query's pairs begin."""
        return self.row.searchsorted(np.arange(len(self.queries.nodes) + 1))


class Evidence(ABC):
    """A block's columns for the pairs of one relation, on one graph."""

    @abstractmethod
    def features(self, pairs: PairBatch) -> torch.Tensor:
        """(n, columns) float32."""

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        """Add the weighted sum of the columns that retrieve to `scores` (Q, candidates), up to a constant for each row.

        A block with no such column needs none.
        """
        raise NotImplementedError(f"{type(self).__name__} has a column that retrieves, so it needs add_scores.")

    def propose(self, queries: QueryBatch, weights: Floats) -> Proposals | None:
        """In place of `add_scores` under local retrieval: a few candidates, and what they score above the others."""
        return None

    def for_visitor(self, visitor: Visitor) -> "Evidence | None":
        """The same for a source that is not in the graph, as the only row of its end. See `Scorer.for_visitor`."""
        return None

    def scored_paths(
        self, source: Ints, target: Ints, count: int, allowed: Collection[Relation] | None
    ) -> list[list[ScoredPath]] | None:
        """See `Scorer.paths`."""
        return None


def add_products(scores: torch.Tensor, queries: Floats, candidates: Floats, weight: float) -> None:
    """scores += weight · queries candidatesᵀ. A matrix product is several times slower for one query."""
    if len(queries) == 1:
        scores[0].addmv_(torch.from_numpy(candidates), torch.from_numpy(queries[0]), alpha=weight)
    else:
        scores.addmm_(torch.from_numpy(queries), torch.from_numpy(candidates).T, alpha=weight)


class NodeEvidence(Evidence):
    """Columns that each depend on one end alone: those of `sources`, then of `targets`, then any `constants`.

    `visitor_row` gives the row (1, columns) of `sources` for a source that is not in the graph.
    """

    def __init__(
        self,
        sources: Floats,
        targets: Floats,
        constants: Sequence[float] | Floats = (),
        visitor_row: Callable[[Visitor], Floats] | None = None,
    ) -> None:
        self.ends, self.constants, self.visitor_row = (sources, targets), np.array(constants, np.float32), visitor_row

    def for_visitor(self, visitor: Visitor) -> Evidence | None:
        return self.visitor_row and NodeEvidence(self.visitor_row(visitor), self.ends[1], self.constants)

    def features(self, pairs: PairBatch) -> torch.Tensor:
        ends = self.ends[0].take(pairs.source, axis=0), self.ends[1].take(pairs.target, axis=0)
        return torch.from_numpy(np.concatenate([*ends, self.constants[None].repeat(len(pairs.row), axis=0)], axis=1))

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        scores += self.candidate_scores(weights, queries.reverse)

    def candidate_scores(self, weights: Floats, reverse: bool) -> torch.Tensor:
        by_end, end = np.split(weights, [self.ends[0].shape[1]]), int(not reverse)
        return torch.from_numpy(self.ends[end]) @ torch.from_numpy(by_end[end])


class Block(ABC):
    """A kind of evidence. One that learns nothing of its own needs only `name`, `columns` and `measure`."""

    name: ClassVar[str]
    # Whether it learned from the links that training masks. Its columns are then weighed on validation links.
    has_seen_training_links: ClassVar[bool] = False
    has_embeddings: ClassVar[bool] = False  # the model then keeps it for `embed`, even if no reranker reads it
    # Whether it reaches candidates under local retrieval. Its columns that retrieve are then 0 for all the others.
    reaches: ClassVar[bool] = False

    @classmethod
    def fit(cls, inputs: FitInputs) -> "Block":
        return cls()

    @classmethod
    def may_apply(cls, inputs: FitInputs) -> bool:
        """False where it will have no `spec` for any target, and so needs no memory."""
        return True

    @classmethod
    def bytes_per_node(cls, code_width: int) -> int:
        """The memory that it needs for each node, where all types' attribute codes are `code_width` wide together."""
        return 0

    def spec(self, inputs: SpecInputs) -> Spec | None:
        """What to measure for a relation, or None if it has nothing to say about it."""
        return {}

    @abstractmethod
    def columns(self, spec: Spec) -> list[Column]: ...

    @abstractmethod
    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence: ...

    def cost(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> float:
        """Roughly the seconds that it takes one core to answer every source. A block that costs 0 is always kept.

        It is worked out from sizes and never timed, so that training chooses the same blocks on any machine.
        """
        return 0.0

    def out_of_fold(self, number: int) -> "Block":
        """The block as it is without having learned to find the links that the reranker's fold `number` hides."""
        return self

    def first_weight(self, retrieving_columns: int) -> float:
        """The weight of each column that retrieves, until the retriever is trained."""
        return 0.0

    def embed(self, graph: EvidenceGraph) -> dict[str, Embedding] | None:
        return None

    def draws(self, graph: EvidenceGraph, count: int, seed: int) -> Iterator["Block"]:
        """`count` draws from its posterior on `graph`, each good until the next is drawn."""
        return repeat(self, count)

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> "Block":
        """See `Model.reindexed`."""
        return self

    def state(self) -> State:
        return State({}, {})

    @classmethod
    def from_state(cls, state: State) -> "Block":
        return cls()
