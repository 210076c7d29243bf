"""What is learned for one target relation, or for a bundle of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from dgl_hvgae.errors import StorageError
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.blocks.base import Block
from dgl_hvgae.models.evidence.features import FeatureSpec
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.nn.evidence import EvidenceDecoder
from dgl_hvgae.storage.codec import State

ROWS_AT_ONCE = 4096  # their activations stay in the processor's cache
BY_COLUMN = ("retriever", "decoder.centre", "decoder.lowest", "decoder.highest", "decoder.whitener")


class Reranker(nn.Module):
    """Scores pairs from their features, and holds the weights of the linear retriever that proposes them.

    The decoder gives e from the columns x that were measured with links masked. The other columns z, of blocks that
    have seen the training links, are blended in by weights fitted on validation links:

        score = a e + b · z + σ(-e) (c · z + d)

    so that z has weights of its own where the other evidence is thin. With no `settings` there is no decoder, and e is
    the retriever's score. With `from_query` the features are measured from the end that asks.
    """

    retriever: torch.Tensor  # (masked columns,); 0 for a column that does not retrieve
    intercept: torch.Tensor  # of the retriever, where it stands in for the decoder
    blend: torch.Tensor  # a, b, c and d

    def __init__(
        self,
        relations: Sequence[Relation],
        spec: FeatureSpec,
        settings: EvidenceSettings | None,
        from_query: bool = False,
    ) -> None:
        super().__init__()
        self.relations, self.spec, self.from_query = tuple(relations), spec, from_query
        self.decoder = (
            None if settings is None else EvidenceDecoder(spec.masked_width, settings.hidden, settings.members)
        )
        if settings is None:
            self.register_buffer("intercept", torch.zeros(()))
        self.register_buffer("retriever", torch.zeros(spec.masked_width))
        self.register_buffer("blend", torch.eye(2 + 2 * (len(spec.columns) - spec.masked_width))[0].clone())

    @torch.no_grad()
    def forward(self, features: torch.Tensor, member: int | None = None) -> torch.Tensor:
        """From (n, columns) to (n,). `member` picks one of the decoder's perceptrons in place of their mean."""
        return self.blend_terms(features, member) @ self.blend

    @torch.no_grad()
    def blend_terms(self, features: torch.Tensor, member: int | None = None) -> torch.Tensor:
        masked, others = features.tensor_split([self.spec.masked_width], dim=1)
        if self.decoder is None:
            evidence = masked @ self.retriever[:, None] + self.intercept
        else:
            logits = torch.cat([self.decoder(part) for part in masked.split(ROWS_AT_ONCE)])
            evidence = (logits.mean(1) if member is None else logits[:, member])[:, None]
        thin = torch.sigmoid(-evidence)
        return torch.cat([evidence, others, others * thin, thin], dim=1)

    def retrieval_weights(self) -> Floats:
        """A weight for every column. A blended column gets the one that it has where the evidence is even."""
        plain, where_thin = self.blend[1:-1].reshape(2, -1)
        return torch.cat([self.retriever, (plain + where_thin / 2).clamp(min=0)]).numpy()

    def state(self) -> State:
        settings = {
            "relations": self.relations,
            "blocks": self.spec.specs,
            "columns": self.spec.names,
            "from_query": self.from_query,
        }
        return State(settings, {name: values.numpy() for name, values in self.state_dict().items()})

    @classmethod
    def from_state(cls, state: State, blocks: Mapping[str, Block], settings: EvidenceSettings) -> "Reranker":
        """Weights are matched to the blocks' columns by name, so a block may order its columns as it likes."""
        spec = FeatureSpec(blocks, state.settings["blocks"])
        position = {name: at for at, name in enumerate(state.settings["columns"])}
        if unmatched := position.keys() ^ set(spec.names):
            raise StorageError(f"This run and this version of hvgae disagree on the evidence {min(unmatched)!r}.")
        order = [position[name] for name in spec.names[: spec.masked_width]]
        with torch.random.fork_rng([]):  # the discarded initial weights must not move the caller's random stream
            relations = [Relation(*triple) for triple in state.settings["relations"]]
            reranker = cls(
                relations,
                spec,
                None if "intercept" in state.arrays else settings,
                state.settings.get("from_query", False),
            )
        arrays = {
            name: values[order] if name in BY_COLUMN else np.array(values) for name, values in state.arrays.items()
        }
        reranker.load_state_dict({name: torch.from_numpy(values) for name, values in arrays.items()})
        return reranker.requires_grad_(False)
