"""The encoder of the ranking recipe."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from dgl_hvgae.models.autoencoder.ranking.settings import RankingSettings
from dgl_hvgae.nn import BayesianHetSANNConv, HetSANNConv, HGCNConv
from dgl_hvgae.nn.features import first_rows
from dgl_hvgae.nn.hetsann import output_and_kl
from dgl_hvgae.nn.hgcn import NodeTensors
from dgl_hvgae.nn.message_index import EdgeType, edge_weights

LEAST_SKIP = 0.05


class SkipEncoder(nn.Module):
    """Linear layers with diagonal transforms, and a skip connection from each to the output:

    h = Σ_l exp(−(l − hops)² / 2) · hˡ,  over the input h⁰ and every layer's output hˡ
    """

    def __init__(
        self, in_feats: Mapping[str, int], width: int, edge_types: Mapping[EdgeType, int], settings: RankingSettings
    ) -> None:
        super().__init__()
        assert settings.hops is not None
        self.layers = nn.ModuleList(_layer(in_feats, width, edge_types, settings) for _ in range(settings.num_layers))
        skips = np.exp(-0.5 * (np.arange(len(self.layers) + 1) - settings.hops) ** 2)
        self.skips = np.where(skips < LEAST_SKIP, 0, skips).tolist()

    def forward(self, graphs: Sequence[Any], feat: NodeTensors) -> tuple[NodeTensors, Any]:
        """h for the last graph's destinations, and the attention's mean KL. `graphs` has one for each layer."""
        outputs, mean_kl = [feat], 0.0
        for layer, graph in zip(self.layers, graphs, strict=True):
            out, kl = output_and_kl(layer, graph, outputs[-1], edge_weight=edge_weights(graph))
            outputs.append({name: values.flatten(1) for name, values in out.items()})
            mean_kl = mean_kl + kl / (graph.num_edges() + sum(map(len, out.values())))
        total = {name: self.skips[-1] * values for name, values in outputs.pop().items()}
        for skip, earlier in zip(self.skips, outputs, strict=False):
            for name, values in total.items() if skip else ():
                values.add_(first_rows(earlier[name], len(values)), alpha=skip)
        return total, mean_kl


def _layer(
    in_feats: Mapping[str, int], width: int, edge_types: Mapping[EdgeType, int], settings: RankingSettings
) -> nn.Module:
    if not settings.attends:
        return HGCNConv(in_feats, width, edge_types, diagonal=True)
    bayesian = partial(BayesianHetSANNConv, k=settings.k, alpha=settings.alpha, beta=settings.beta)
    make, heads = HetSANNConv if settings.layer == "hetsann" else bayesian, settings.num_heads
    options: dict[str, Any] = {"attn_drop": settings.attention_dropout, "diagonal": True, "degree_prior": True}
    return make(in_feats, width // heads, edge_types, heads, **options)
