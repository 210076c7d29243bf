"""`hetsann` as a user of PyG or of plain DGL would write it: a GATConv for each relation and self loop, in a VGAE.

The peers get sparse features, fused Adam, negatives that are not checked against the links, and μ alone in validation.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn
from torch.nn.functional import softplus

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.heterograph import to_tensor
from dgl_hvgae.models.autoencoder.settings import AutoencoderSettings

EdgeType = tuple[str, str, str]
Tensors = dict[str, torch.Tensor]


def peer_edges(data: Dataset) -> dict[EdgeType, torch.Tensor]:
    """(2, E) for each relation, its reverse and each type's self loops."""
    edges = {(name, f"{name}_loop", name): torch.arange(len(nodes)).repeat(2, 1) for name, nodes in data.nodes.items()}
    for (source_type, name, target_type), links in data.links.items():
        ends = torch.from_numpy(np.stack([links.source, links.target])).long()
        edges[source_type, name, target_type], edges[target_type, f"{name}_back", source_type] = ends, ends.flip(0)
    return edges


def peer_features(data: Dataset) -> Tensors:
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    features = {name: data.features(name) for name in data.nodes if data.features(name) is not None}
    return {name: to_tensor(x).to_sparse_csr() if sp.issparse(x) else to_tensor(x) for name, x in features.items()}


def pyg_layer(edge_types: list[EdgeType], in_feats: Mapping[str, int], width: int, heads: int) -> nn.Module:
    from torch_geometric.nn import GATConv, HeteroConv

    return HeteroConv(
        {kind: GATConv(_sizes(kind, in_feats), width, heads, add_self_loops=False, bias=False) for kind in edge_types}
    )


def dgl_layer(edge_types: list[EdgeType], in_feats: Mapping[str, int], width: int, heads: int) -> nn.Module:
    from dgl_hvgae.compat import dgl

    return dgl.nn.HeteroGraphConv(
        {kind: dgl.nn.GATConv(_sizes(kind, in_feats), width, heads, bias=False) for kind in edge_types}
    )


def _sizes(kind: EdgeType, in_feats: Mapping[str, int]) -> int | tuple[int, int]:
    return in_feats[kind[0]] if kind[0] == kind[2] else (in_feats[kind[0]], in_feats[kind[2]])


# How each library builds a layer, and how it calls one.
LIBRARIES: dict[str, tuple[Callable[..., nn.Module], Callable[..., Tensors]]] = {
    "pyg": (pyg_layer, lambda layer, graph, feat: layer(feat, graph)),
    "dgl": (dgl_layer, lambda layer, graph, feat: layer(graph, feat)),
}


class PeerEncoder(nn.Module):
    def __init__(
        self, library: str, edge_types: list[EdgeType], in_feats: Mapping[str, int], settings: AutoencoderSettings
    ) -> None:
        super().__init__()
        build, self.call = LIBRARIES[library]
        *hidden, (self.width, self.heads) = zip(settings.widths, settings.layer_heads, strict=True)
        self.hidden = nn.ModuleList()
        for width, heads in hidden:
            self.hidden.append(build(edge_types, in_feats, width, heads))
            in_feats = dict.fromkeys(in_feats, width * heads)
        self.last = nn.ModuleList(build(edge_types, in_feats, self.width, self.heads) for _ in ("mean", "log_std"))

    def forward(self, graphs: list[Any], feat: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        """μ and log σ of all types, one after another in the order of `feat`."""
        order = list(feat)
        for layer, graph in zip(self.hidden, graphs, strict=False):
            feat = {name: values.flatten(1).relu() for name, values in self.call(layer, graph, feat).items()}
        outs = [self.call(layer, graphs[-1], feat) for layer in self.last[: 1 + self.training]]
        codes = [torch.cat([out[name].view(-1, self.heads, self.width).sum(1) for name in order]) for out in outs]
        return codes[0], codes[-1]


def peer_optimizer(network: nn.Module, settings: AutoencoderSettings) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)


def gaussian_loss(mean: torch.Tensor, log_std: torch.Tensor, reconstruct: Callable[..., torch.Tensor]) -> torch.Tensor:
    log_std = log_std.clamp(max=10)
    kl = -0.5 * (1 + 2 * log_std - mean**2 - (2 * log_std).exp()).sum(1).mean()
    return reconstruct(mean + torch.randn_like(mean) * log_std.exp()) + kl / len(mean)


def sampled_loss(codes: torch.Tensor, links: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
    return 0.5 * (softplus(-pair_logits(codes, links)).mean() + softplus(pair_logits(codes, others)).mean())


def pair_logits(codes: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
    return (codes.index_select(0, pairs[0]) * codes.index_select(0, pairs[1])).sum(1)
