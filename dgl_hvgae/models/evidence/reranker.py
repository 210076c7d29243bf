"""What is learned for one target relation, or for a bundle of them."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import nn

from dgl_hvgae.errors import StorageError
from dgl_hvgae.evidence_decoder import EvidenceDecoder
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.perceptrons import Perceptrons, mean_logits
from dgl_hvgae.models.evidence.blocks.base import Block
from dgl_hvgae.models.evidence.features import FeatureSpec
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.storage.codec import State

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

    def forward(self, features: torch.Tensor, member: int | None = None) -> torch.Tensor:
        """From (n, columns) to (n,). `member` picks one of the decoder's perceptrons in place of their mean."""
        return torch.from_numpy(np.einsum("ij,j->i", self.blend_terms(features.numpy(), member), self.blend.numpy()))

    def blend_terms(self, features: Floats, member: int | None = None) -> Floats:
        width = self.spec.masked_width
        if self.decoder is None:
            evidence = np.einsum("ij,j->i", features[:, :width], self.retriever.numpy()) + self.intercept.numpy()
        else:
            network = self._perceptrons
            if member is not None:
                weights, biases = (tuple(layer[member : member + 1] for layer in part) for part in network[-2:])
                network = network._replace(weights=weights, biases=biases)
            evidence = mean_logits(network, features)
        evidence, others = evidence[:, None], features[:, width:]
        thin = 0.5 - 0.5 * np.tanh(0.5 * evidence)
        return np.concatenate([evidence, others, others * thin, thin], axis=1)

    @cached_property
    def _perceptrons(self) -> Perceptrons:
        """The decoder as it is when it is first asked for a score, which is after its training."""
        decoder = self.decoder
        assert decoder is not None
        first = (decoder.first.weight @ decoder.whitener.T).unflatten(0, (decoder.members, -1))
        weights = first, *(weight.mT for weight in decoder.weights)
        biases = decoder.first.bias.unflatten(0, (decoder.members, -1)), *(bias[:, 0] for bias in decoder.biases)
        layers = (tuple(layer.detach().numpy().copy() for layer in part) for part in (weights, biases))
        return Perceptrons(decoder.lowest.numpy(), decoder.highest.numpy(), decoder.centre.numpy(), *layers)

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
