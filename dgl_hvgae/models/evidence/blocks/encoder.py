"""The inner product of the two ends' embeddings from a variational encoder."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Arrays, Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.kernels.sums import dot_pairs
from dgl_hvgae.models.base import Embedding, Model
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
    add_products,
)
from dgl_hvgae.models.evidence.blocks.linear import is_local
from dgl_hvgae.models.evidence.earlier import Earlier
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.patches import patched_embeddings
from dgl_hvgae.scoring.inner_product import InnerProductScorer
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.codec import State

SECONDS_PER_SCORE = 3e-9
DRAWS_SHARE = 0.25  # of the memory that a job may take


class EncoderBlock(Block):
    """The score μₛ · μₜ, or zₛ · zₜ in a draw from the posterior.

    A stored encoder is built only when it is needed, as a run holds its embeddings and DGL is slow to import.
    """

    name = "encoder"
    has_seen_training_links = True
    has_embeddings = True

    def __init__(self, encoder: Model | State, drawn: Scorer | None = None) -> None:
        self._encoder, self.drawn = encoder, drawn

    @property
    def encoder(self) -> Model:
        if isinstance(self._encoder, State):
            from dgl_hvgae.models.autoencoder.model import AutoencoderModel

            self._encoder = AutoencoderModel.from_state(self._encoder)
        return self._encoder

    @classmethod
    def fit(cls, inputs: FitInputs) -> "EncoderBlock":
        from dgl_hvgae.models.evidence.encoder_fit import fit_encoder

        task = replace(inputs.task, data=inputs.attributes.coded(inputs.task.data))
        session = inputs.session
        if inputs.propagated and inputs.settings.uses("propagation"):  # the longer training keeps the checkpoint
            session = replace(session, checkpoints=None)
        return cls(fit_encoder(task, inputs.settings, inputs.config, session))

    @classmethod
    def bytes_per_node(cls, code_width: int) -> int:
        return 500

    def spec(self, inputs: SpecInputs) -> Spec | None:
        """One inner product cannot tell the relations of a knowledge graph apart."""
        return None if inputs.from_query else {"retrieves": not is_local(inputs.fit, inputs.relation)}

    def columns(self, spec: Spec) -> list[Column]:
        return [Column("inner product", Reason("embeddings"), retrieves=spec.get("retrieves", True))]

    def cost(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> float:
        return SECONDS_PER_SCORE * math.prod(graph.data.shape(relation)) * spec.get("retrieves", True)

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        def fold_in(visitor: Visitor) -> Floats:
            from dgl_hvgae.models.autoencoder.fold_in import SourceEncoder

            encoder = graph.shared(
                (self, relation), lambda: SourceEncoder(self.encoder, graph.attributes.coded(graph.data), relation)
            )
            return encoder.mean(graph.attributes.code_of(visitor), visitor.liked)

        embeddings = self._embeddings(graph)
        return EncoderEvidence([embeddings[end] for end in relation.ends()], None if self.drawn else fold_in)

    def _embeddings(self, graph: EvidenceGraph) -> Arrays:
        def means() -> Arrays:
            scorer = self.drawn or self.encoder.scorer(graph.attributes.coded(graph.data))
            assert isinstance(scorer, InnerProductScorer)
            return scorer.embeddings

        def patch(old: Arrays, earlier: Earlier) -> Arrays | None:
            return patched_embeddings(old, earlier, self.encoder, graph.attributes.coded(graph.data))

        return means() if self.drawn else graph.stored(None, "embeddings", means, patch)

    def embed(self, graph: EvidenceGraph) -> dict[str, Embedding] | None:
        return self.encoder.embed(graph.attributes.coded(graph.data))

    def draws(self, graph: EvidenceGraph, count: int, seed: int) -> Iterator[Block]:
        """They are kept with the graph if memory allows, as making them runs the encoder over all of it."""
        from dgl_hvgae.training.memory import Memory

        def drawn() -> Iterator[Block]:
            scorers = self.encoder.sampled_scorers(graph.attributes.coded(graph.data), count, seed)
            return (EncoderBlock(self.encoder, scorer) for scorer in scorers)

        def kept() -> list[Block] | None:
            needed = count * sum(each.nbytes for each in self._embeddings(graph).values())
            return list(drawn()) if Memory.of(torch.device("cpu")).is_ample_for(needed / DRAWS_SHARE) else None

        return iter(graph.shared((self, count, seed), kept) or drawn())

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> Block:
        return EncoderBlock(self.encoder.reindexed(trained_rows))

    def state(self) -> State:
        return self._encoder if isinstance(self._encoder, State) else self._encoder.state()

    @classmethod
    def from_state(cls, state: State) -> Block:
        return cls(state)


@dataclass(frozen=True, eq=False)
class EncoderEvidence(Evidence):
    ends: list[Floats]
    fold_in: Callable[[Visitor], Floats] | None = None

    def features(self, pairs: PairBatch) -> torch.Tensor:
        left, right = self.ends
        dots = np.empty((len(pairs.row), 1), np.float32)
        source = np.maximum(pairs.source, 0, dtype=np.int64)  # a visitor has the only row
        dot_pairs(left, source, right, pairs.target.astype(np.int64), dots[:, 0])
        return torch.from_numpy(dots)

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        add_products(
            scores, self.ends[queries.reverse][queries.nodes], self.ends[not queries.reverse], float(weights[0])
        )

    def for_visitor(self, visitor: Visitor) -> Evidence | None:
        return self.fold_in and EncoderEvidence([self.fold_in(visitor), self.ends[1]])
