"""What every trained model offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, NamedTuple

from dgl_hvgae.graph.arrays import Floats, Index, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.step_matrices import StepMatrices
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.codec import State

MOST_INDEXED = 4  # relations for which a run stores what is solved


class Embedding(NamedTuple):
    mean: Floats  # (N, D)
    deviation: Floats  # (N, D); zeros for a model with no posterior


class Attention(NamedTuple):
    """The first layer's weights, averaged over heads. Those that reach one node add up to 1."""

    to_target: dict[Relation, Floats]  # (E,), in the order of the relation's links
    to_source: dict[Relation, Floats]  # (E,)
    to_self: dict[str, Floats]  # (N,)


class Model(ABC):
    """Weights only. The graph comes with each call, and all of its links are the evidence.

    That graph has the training graph's node types, relations and feature widths, and the same node rows unless
    the model was `reindexed`.
    """

    # False for a model that keeps its training links inside its weights, and so cannot score one as if it were hidden.
    reads_links: ClassVar[bool] = True

    @property
    def has_embeddings(self) -> bool:
        return True

    @abstractmethod
    def scorer(self, data: Dataset) -> Scorer:
        """Scores with no sampling noise."""

    @abstractmethod
    def embed(self, data: Dataset) -> dict[str, Embedding]: ...

    def sampled_scorers(self, data: Dataset, count: int, seed: int) -> Iterator[Scorer]:
        """`count` draws from the posterior, each good until the next is drawn; none if the model has no posterior."""
        return iter(())

    def draws_beside(self, scorer: Scorer, data: Dataset, count: int, seed: int) -> Iterator[Scorer]:
        """`sampled_scorers`, which may share their work with `scorer`, on the same graph, and keep some in it."""
        return self.sampled_scorers(data, count, seed)

    def indexed_scorer(self, data: Dataset, index: Index) -> Scorer:
        """`scorer`, spared the work that lies in the `Scorer.index` of an earlier one on the same graph."""
        return self.scorer(data)

    def updated_index(self, data: Dataset, earlier_rows: Mapping[str, Ints], scorer: Scorer) -> Index:
        """The index on `data`, where it is quicker to patch that of `scorer`, which saw the graph before an update.

        `earlier_rows` are as in `reindexed`, which has been applied. What is left out is worked out when it is needed.
        """
        return {}

    def step_matrices(self, data: Dataset, scorer: Scorer) -> StepMatrices:
        """The graph along which reasons for the scores of `scorer`, which has seen `data`, are traced."""
        return StepMatrices(data)

    def attention(self, data: Dataset) -> Attention | None:
        return None

    @abstractmethod
    def reindexed(self, trained_rows: Mapping[str, Ints]) -> "Model":
        """The model for other nodes: `trained_rows[type][i]` is node i's row in training, or -1 if it is new."""

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> "Model": ...


def indexed_relations(data: Dataset, relations: Iterable[Relation]) -> list[Relation]:
    """Those with the most links. What the others need is worked out when they are first asked for."""
    return sorted(relations, key=lambda relation: -len(data.links[relation]))[:MOST_INDEXED]


def index_key(name: str, relation: Relation) -> str:
    return f"{name} of {tuple(relation)}"
