"""The encoder: inputs, hidden layers and a latent head."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from dgl_hvgae.models.autoencoder.inputs import Inputs, NodeInput
from dgl_hvgae.models.autoencoder.settings import AutoencoderSettings
from dgl_hvgae.nn import BayesianHetSANNConv, GaussianHead, GCNConv, HetSANNConv, HGCNConv, Latent, PointHead
from dgl_hvgae.nn.features import FeatureDict
from dgl_hvgae.nn.hetsann import output_and_kl
from dgl_hvgae.nn.hgcn import Activation
from dgl_hvgae.nn.messages import MessageSchema

UNIT_LENGTH = 1.8  # of an embedding under the activation "unit" (Ahn and Kim, 2021)


def _fixed_length(values: torch.Tensor) -> torch.Tensor:
    return UNIT_LENGTH * functional.normalize(values, dim=-1)


ACTIVATIONS: dict[str, Activation] = {
    "none": None,
    "relu": torch.relu_,
    "elu": functional.elu,
    "tanh": torch.tanh,
    "unit": _fixed_length,
}


def adjust_start(weights: Iterable[torch.Tensor], settings: AutoencoderSettings) -> None:
    """Apply `init_gain` and `shared_init` to one layer's fresh weights."""
    first: dict[torch.Size, torch.Tensor] = {}
    for weight in weights:
        start = settings.init_gain * weight.data
        is_shared = settings.shared_init and weight.dim() < 4  # attention vectors, with four axes, start apart
        weight.data.copy_(first.setdefault(weight.shape, start) if is_shared else start)


class Encoder(nn.Module):
    """The paper's encoder: a stack of layers with a full matrix for each relation, and a Gaussian or point head."""

    def __init__(self, inputs: list[NodeInput], schema: MessageSchema, settings: AutoencoderSettings) -> None:
        super().__init__()
        self.node_inputs, self.schema, self.settings = inputs, schema, settings
        self.inputs = Inputs(inputs, settings)
        in_feats, self.hidden = self.inputs.widths, nn.ModuleList()
        for depth, width in enumerate(settings.widths[:-1]):
            self.hidden.append(self._layer(in_feats, depth, settings.activation))
            in_feats = dict.fromkeys(in_feats, width * settings.layer_heads[depth])
        last = partial(self._layer, in_feats, len(self.hidden))
        self.head = (
            GaussianHead(last(settings.last_activation), last("none"), settings.log_std_shift)
            if settings.variational
            else PointHead(last(settings.last_activation))
        )

    def _layer(self, in_feats: Mapping[str, int], depth: int, activation: str) -> nn.Module:
        settings, width = self.settings, self.settings.widths[depth]
        options: dict[str, Any] = {"feat_drop": settings.dropout, "activation": ACTIVATIONS[activation]}
        layer: nn.Module
        if settings.layer == "gcn":
            layer = GCNConv(in_feats, width, **options)
        elif settings.layer == "hgcn":
            layer = HGCNConv(in_feats, width, self.schema.edge_types, num_bases=settings.num_bases, **options)
        else:
            bayesian = partial(BayesianHetSANNConv, k=settings.k, alpha=settings.alpha, beta=settings.beta)
            layer = (HetSANNConv if settings.layer == "hetsann" else bayesian)(
                in_feats,
                width,
                self.schema.edge_types,
                settings.layer_heads[depth],
                sum_heads=settings.sum_heads and depth == len(settings.widths) - 1,
                attn_drop=settings.attention_dropout,
                num_bases=settings.num_bases,
                **options,
            )
        adjust_start(layer.parameters(), settings)
        return layer

    def forward(self, graphs: list[Any], prepared: FeatureDict, get_kl: bool = False) -> Any:
        """A `Latent` for each node type, which has a σ in training mode only.

        `graphs` has one for each layer: the whole graph again and again, or blocks. With `get_kl`, the result is a
        pair whose second part is the KL of the Bayesian attention, summed over all layers.
        """
        feat: FeatureDict = self.inputs(prepared)
        total = 0.0
        for depth, graph in enumerate(graphs[:-1]):
            feat, kl = _flat_output(self.hidden[depth], graph, feat)
            total = total + kl
        latents, kl = self.last_layer(graphs[-1], feat, self.training)
        return (latents, total + kl) if get_kl else latents

    def hidden_layer(self, depth: int, graph: Any, feat: FeatureDict) -> dict[str, torch.Tensor]:
        return _flat_output(self.hidden[depth], graph, feat)[0]

    def last_layer(self, graph: Any, feat: FeatureDict, with_std: bool) -> tuple[dict[str, Latent], Any]:
        means, kl = _flat_output(self.head.mean, graph, feat)
        if not (with_std and isinstance(self.head, GaussianHead)):
            return {name: Latent(mean) for name, mean in means.items()}, kl
        log_stds, more_kl = _flat_output(self.head.log_std, graph, feat)
        return self.head.posterior(means, log_stds), kl + more_kl

    @property
    def first_layer(self) -> nn.Module:
        return self.hidden[0] if self.hidden else self.head.mean


def _flat_output(layer: nn.Module, graph: Any, feat: FeatureDict) -> tuple[dict[str, torch.Tensor], Any]:
    out, kl = output_and_kl(layer, graph, feat)
    return {name: values.flatten(1) for name, values in out.items()}, kl
