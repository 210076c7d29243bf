"""Graph convolutions: with a transform for each relation, and with the types erased."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn

from dgl_hvgae.kernels.tensors import as_index
from dgl_hvgae.nn.features import FeatureDict, first_rows
from dgl_hvgae.nn.message_index import EdgeType, EdgeWeights, MessageIndex, relation_counts
from dgl_hvgae.nn.products import weighted_sum
from dgl_hvgae.nn.relation import RelationConv
from dgl_hvgae.nn.transforms import LayerInput, RelationModules, check_diagonal, source_features

Activation = Callable[[torch.Tensor], torch.Tensor] | None
NodeTensors = dict[str, torch.Tensor]


class HGCNConv(nn.Module):
    """h_i' = f(Σ_j Â_ij W_r h_j), over the neighbours j of i and i itself (Dalvi et al., 2022).

    Â_ij = 1 / √(d_i d_j), where d counts incoming edges of all relations and the self loop. The layer adds the self
    loops, each type with a matrix of its own; the graph should hold each relation in both directions. `transforms` is
    a `HeteroGraphConv` with a `RelationConv` for each edge type.

    `in_feats` gives each node type's width. `edge_types` lists the canonical edge types, or maps each to the number
    of relations that it bundles, which then share `num_bases` matrices. With `diagonal`, every W is diagonal and
    starts as the identity; all widths must then be equal, and the cost grows with the width instead of its square.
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
        diagonal: bool = False,
    ) -> None:
        super().__init__()
        if diagonal:
            check_diagonal(in_feats, out_feats)
        modules = {
            kind: RelationConv(
                in_feats[kind[0]], out_feats, num_relations=count, num_bases=num_bases, diagonal=diagonal
            )
            for kind, count in relation_counts(edge_types).items()
        }
        self.transforms = RelationModules(modules, in_feats, out_feats, diagonal)
        self.feat_drop, self.activation = feat_drop, activation

    def reset_parameters(self) -> None:
        self.transforms.reset_parameters()

    def forward(self, graph: Any, feat: LayerInput, edge_weight: EdgeWeights = None) -> NodeTensors:
        """From (sources, in_feats), dense or sparse, to (destinations, out_feats), for each node type.

        `edge_weight` maps edge types to factors (E,) on Â.
        """
        index, transforms = MessageIndex.of(graph), self.transforms
        sources = source_features(feat, index, transforms.in_feats, self.feat_drop * self.training)
        weights = _normalised(index, edge_weight, transforms.loops[0])
        if not transforms.can_fuse:
            out = self._by_modules(graph, sources, index, weights)
        elif transforms.diagonal:
            out = transforms.diagonal_sums(sources, index, {name: values[:, None] for name, values in weights.items()})
        else:
            out = _sum_messages(index, weights, transforms.message_tables(sources, index))
        return activated(out, self.activation)

    def _by_modules(self, graph: Any, sources: FeatureDict, index: MessageIndex, weights: NodeTensors) -> NodeTensors:
        out, by_edge_type = self.transforms.loop_messages(sources, index), {}
        for name, incoming in index.incoming.items():
            loops, parts = incoming.split(weights[name])
            out[name] = loops[:, None] * out[name]
            by_edge_type.update(parts)
        received = self.transforms.call_modules(graph, (sources, sources), by_edge_type)
        return {name: sum(received.get(name, ()), loops) for name, loops in out.items()}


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

    def forward(self, graph: Any, feat: LayerInput, edge_weight: EdgeWeights = None) -> NodeTensors:
        index = MessageIndex.of(graph)
        sources = source_features(feat, index, self.in_feats, self.feat_drop * self.training)
        projected = {name: values @ first_rows(self.weight, values.shape[1]) for name, values in sources.items()}
        messages = {}
        for name, incoming in index.incoming.items():
            sent = [edges.senders.rows_of(projected[kind[0]]) for kind, edges in incoming.edges.items()]
            messages[name] = torch.cat([first_rows(projected[name], incoming.size), *sent])
        return activated(_sum_messages(index, _normalised(index, edge_weight, self.weight), messages), self.activation)


def activated(out: NodeTensors, activation: Activation) -> NodeTensors:
    return {name: activation(values) for name, values in out.items()} if activation else out


def _normalised(index: MessageIndex, edge_weight: EdgeWeights, like: torch.Tensor) -> NodeTensors:
    return {name: edges.weighted(index.normalised[name], edge_weight, like) for name, edges in index.incoming.items()}


def _sum_messages(index: MessageIndex, weights: NodeTensors, messages: NodeTensors) -> NodeTensors:
    out = {}
    for name, incoming in index.incoming.items():
        csr, order = incoming.by_target
        out[name] = weighted_sum(csr, weights[name].index_select(0, as_index(order, weights[name])), messages[name])
    return out
