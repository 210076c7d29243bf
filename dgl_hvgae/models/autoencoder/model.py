"""A trained auto-encoder."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict
from typing import TypeVar

import numpy as np
import torch

from dgl_hvgae.config import with_options
from dgl_hvgae.graph.arrays import Floats, Ints, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.autoencoder.inference import infer
from dgl_hvgae.models.autoencoder.inputs import NodeInput
from dgl_hvgae.models.autoencoder.network import Encoder
from dgl_hvgae.models.autoencoder.settings import AutoencoderSettings
from dgl_hvgae.models.base import Attention, Embedding, Model
from dgl_hvgae.models.encoded import EncodedModel
from dgl_hvgae.models.trained_rows import chained, erased, split_trained_rows, with_trained_rows
from dgl_hvgae.nn import BayesianHetSANNConv, HetSANNConv, Latent, MessageSchema
from dgl_hvgae.nn.hetsann import AttentionWeights
from dgl_hvgae.scoring.inner_product import InnerProductScorer
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.codec import State

Network = TypeVar("Network", bound=torch.nn.Module)


class AutoencoderModel(EncodedModel):
    """An `Encoder` under an inner-product decoder."""

    def __init__(
        self, encoder: Encoder, trained_rows: Mapping[str, Ints] | None = None, device: torch.device | None = None
    ) -> None:
        """`device` is where the top k are searched. The weights are kept on the CPU, so a run opens anywhere."""
        self.encoder, self.trained_rows, self.device = encoder.cpu().eval(), trained_rows, device

    def _latents(self, data: Dataset, with_std: bool) -> dict[str, Latent]:
        prepared = self.encoder.inputs.prepare(data, self.trained_rows)
        return infer(self.encoder, self.encoder.schema.graph(data), prepared, with_std)

    def means(self, data: Dataset) -> dict[str, Floats]:
        return {name: latent.mean.numpy() for name, latent in self._latents(data, False).items()}

    def embed(self, data: Dataset) -> dict[str, Embedding]:
        return {
            name: Embedding(mean.numpy(), (torch.zeros_like(mean) if log_std is None else log_std.exp()).numpy())
            for name, (mean, log_std) in self._latents(data, True).items()
        }

    def sampled_scorers(self, data: Dataset, count: int, seed: int) -> Iterator[Scorer]:
        rng = seeded(seed, "posterior")
        if self.encoder.settings.layer == "hetsann-bam":
            for _ in range(count):
                yield self._with_drawn_attention(data, rng)
        elif self.encoder.settings.variational:
            embeddings = self.embed(data)
            for _ in range(count):
                yield _drawn_scorer(embeddings, rng)

    def _with_drawn_attention(self, data: Dataset, rng: np.random.Generator) -> Scorer:
        encoder = drawn_attention(self.encoder)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            return _drawn_scorer(AutoencoderModel(encoder, self.trained_rows).embed(data), rng)

    @torch.no_grad()
    def attention(self, data: Dataset) -> Attention | None:
        encoder = self.encoder
        if not encoder.settings.attends:
            return None
        feat = encoder.inputs(encoder.inputs.prepare(data, self.trained_rows))
        _, weights = encoder.first_layer(encoder.schema.graph(data), feat, get_attention=True)
        return attention_by_link(encoder.schema, data, weights)

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> Model:
        return AutoencoderModel(self.encoder, chained(self.trained_rows, trained_rows), self.device)

    def state(self) -> State:
        encoder = self.encoder
        settings = {
            "options": asdict(encoder.settings),
            "nodes": [list(node_input) for node_input in encoder.node_inputs],
            "relations": encoder.schema.to_json(),
        }
        arrays = {name: values.numpy() for name, values in encoder.state_dict().items()}
        if self.trained_rows is not None:
            for at, name in enumerate(encoder.inputs.embedded):
                arrays[f"inputs.embeddings.{at}"] = erased(arrays[f"inputs.embeddings.{at}"], self.trained_rows[name])
        return with_trained_rows(State(settings, arrays), self.trained_rows)

    @classmethod
    def from_state(cls, state: State) -> Model:
        state, trained_rows = split_trained_rows(state)
        with torch.random.fork_rng([]):  # the discarded initial weights must not move the caller's random stream
            encoder = Encoder(
                [NodeInput(*row) for row in state.settings["nodes"]],
                MessageSchema.from_json(state.settings["relations"]),
                with_options(AutoencoderSettings(), state.settings["options"]),
            )
        weights = {name: torch.tensor(values) for name, values in state.arrays.items()}
        encoder.load_state_dict(_with_vectors_by_relation(weights, encoder))
        return cls(encoder, trained_rows)


def drawn_attention(network: Network) -> Network:
    """A copy of `network`, on the same weights, whose Bayesian attention is drawn in evaluation mode too."""
    network = deepcopy(network, {id(weight): weight for weight in network.parameters()})
    for layer in network.modules():
        if isinstance(layer, BayesianHetSANNConv):
            layer.always_draws = True
    return network


def attention_by_link(schema: MessageSchema, data: Dataset, weights: AttentionWeights) -> Attention:
    """A layer's attention on `schema.graph(data)`, in the order of the dataset's links."""
    to_target, to_source = (
        {relation: np.zeros(len(links), np.float32) for relation, links in data.links.items()} for _ in range(2)
    )
    for kind, flows in schema.flows(data).items():
        parts = np.split(_over_heads(weights.edges[kind]), np.cumsum([len(flow.links) for flow in flows]))
        for flow, values in zip(flows, parts, strict=False):
            links = data.links[flow.relation]
            reaches_target = flow.target == links.target[flow.links]
            forward = np.full(len(values), not flow.reverse) if links.directed else reaches_target
            np.add.at(to_target[flow.relation], flow.links[forward], values[forward])
            np.add.at(to_source[flow.relation], flow.links[~forward], values[~forward])
    return Attention(to_target, to_source, {name: _over_heads(values) for name, values in weights.loops.items()})


def _with_vectors_by_relation(weights: dict[str, torch.Tensor], encoder: Encoder) -> dict[str, torch.Tensor]:
    """Format 1 stored all of a layer's attention vectors as one array: the self loops', then each edge type's."""
    counts = [len(encoder.node_inputs), *encoder.schema.edge_types.values()]
    for path, layer in encoder.named_modules():
        if isinstance(layer, HetSANNConv) and f"{path}.vectors" in weights:
            weights[f"{path}.loop_vectors"], *parts = weights.pop(f"{path}.vectors").split(counts)
            weights.update((f"{path}.transforms.mods.{at}.vectors", part) for at, part in enumerate(parts))
    return weights


def _drawn_scorer(embeddings: Mapping[str, Embedding], rng: np.random.Generator) -> Scorer:
    return InnerProductScorer(
        {
            name: mean + deviation * rng.standard_normal(mean.shape, np.float32)
            for name, (mean, deviation) in embeddings.items()
        }
    )


def _over_heads(weights: torch.Tensor) -> Floats:
    return weights.mean((1, 2)).numpy()
