"""The inner product of the two ends' embeddings from a variational encoder."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.autoencoder.model import AutoencoderModel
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
)
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.scoring.inner_product import InnerProductScorer
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.codec import State

SECONDS_PER_SCORE = 3e-9


@dataclass(frozen=True, eq=False)
class EncoderBlock(Block):
    """The score μₛ · μₜ, or zₛ · zₜ in a draw from the posterior."""

    name = "encoder"
    has_seen_training_links = True
    has_embeddings = True

    encoder: Model
    drawn: Scorer | None = None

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
        return None if inputs.from_query else {}

    def columns(self, spec: Spec) -> list[Column]:
        return [Column("inner product", Reason("embeddings"), retrieves=True)]

    def cost(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> float:
        return SECONDS_PER_SCORE * math.prod(graph.data.shape(relation))

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        scorer = self.drawn or graph.shared(self, lambda: self.encoder.scorer(graph.attributes.coded(graph.data)))
        assert isinstance(scorer, InnerProductScorer)
        return EncoderEvidence(scorer, relation)

    def embed(self, graph: EvidenceGraph) -> dict[str, Embedding] | None:
        return self.encoder.embed(graph.attributes.coded(graph.data))

    def draws(self, graph: EvidenceGraph, count: int, seed: int) -> Iterator[Block]:
        scorers = self.encoder.sampled_scorers(graph.attributes.coded(graph.data), count, seed)
        return (replace(self, drawn=scorer) for scorer in scorers)

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> Block:
        return EncoderBlock(self.encoder.reindexed(trained_rows))

    def state(self) -> State:
        return self.encoder.state()

    @classmethod
    def from_state(cls, state: State) -> Block:
        return cls(AutoencoderModel.from_state(state))


@dataclass(frozen=True, eq=False)
class EncoderEvidence(Evidence):
    scorer: InnerProductScorer
    relation: Relation

    def features(self, pairs: PairBatch) -> torch.Tensor:
        return torch.from_numpy(self.scorer.pairs(self.relation, pairs.source, pairs.target))[:, None]

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        query, candidate = (
            torch.from_numpy(self.scorer.embeddings[end]) for end in self.relation.ends(queries.reverse)
        )
        scores.addmm_(query[queries.nodes], candidate.T, alpha=float(weights[0]))
