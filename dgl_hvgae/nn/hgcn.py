"""Graph convolutions: with a transform for each relation, and with the types erased."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn

from dgl_hvgae.nn.features import first_rows
from dgl_hvgae.nn.products import weighted_sum
from dgl_hvgae.nn.transforms import LayerInput, Transforms, source_features
from dgl_hvgae.nn.wiring import EdgeType, Wiring, relation_counts, wiring_of

Activation = Callable[[torch.Tensor], torch.Tensor] | None


class HGCNConv(nn.Module):
    """h_i' = f(Σ_j Â_ij W_r h_j), over the neighbours j of i and i itself (Dalvi et al., 2022).

    Â_ij = 1 / √(d_i d_j), where d counts incoming edges of all relations and the self loop. The layer adds the self
    loops, each type with a matrix of its own; the graph should hold each relation in both directions.

    `in_feats` gives each node type's width. `edge_types` lists the canonical edge types, or maps each to the number
    of relations that it bundles, which then share `num_bases` matrices.
    """

    def __init__(
        self,
        in_feats: Mapping[str, int],
        out_feats: int,
        edge_types: Mapping[EdgeType, int] | list[EdgeType],
        *,
        feat_drop: float = 0.0,
        activation: Activation = None,
        num_bases: int = 8,
    ) -> None:
        super().__init__()
        self.transforms = Transforms(in_feats, out_feats, relation_counts(edge_types), num_bases)
        self.feat_drop, self.activation = feat_drop, activation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.transforms.reset_parameters()

    def forward(self, graph: Any, feat: LayerInput) -> dict[str, torch.Tensor]:
        """From (sources, in_feats), dense or sparse, to (destinations, out_feats), for each node type."""
        wiring = wiring_of(graph)
        sources = source_features(feat, wiring, self.transforms.in_feats, self.feat_drop * self.training)
        return _convolve(wiring, self.transforms(graph, sources, wiring), self.activation)


class GCNConv(nn.Module):
    """`HGCNConv` with one matrix for everything (Kipf and Welling, 2017). Narrower features are padded with zeros."""

    def __init__(
        self, in_feats: Mapping[str, int], out_feats: int, *, feat_drop: float = 0.0, activation: Activation = None
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(max(in_feats.values()), out_feats))
        self.in_feats, self.feat_drop, self.activation = dict(in_feats), feat_drop, activation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)

    def forward(self, graph: Any, feat: LayerInput) -> dict[str, torch.Tensor]:
        wiring = wiring_of(graph)
        sources = source_features(feat, wiring, self.in_feats, self.feat_drop * self.training)
        projected = {name: values @ first_rows(self.weight, values.shape[1]) for name, values in sources.items()}
        messages = {}
        for name, inbox in wiring.inboxes.items():
            sent = [edges.senders.rows_of(projected[kind[0]]) for kind, edges in inbox.edges.items()]
            messages[name] = torch.cat([first_rows(projected[name], inbox.size), *sent])
        return _convolve(wiring, messages, self.activation)


def _convolve(wiring: Wiring, messages: Mapping[str, torch.Tensor], activation: Activation) -> dict[str, torch.Tensor]:
    out = {
        name: weighted_sum(inbox.pattern, wiring.normalised[name], messages[name])
        for name, inbox in wiring.inboxes.items()
    }
    return {name: activation(values) for name, values in out.items()} if activation else out
