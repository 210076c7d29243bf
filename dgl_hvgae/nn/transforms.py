"""W_r h_j: a transform for each relation and each self loop, applied through `HeteroGraphConv`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from dgl_hvgae.compat import dgl
from dgl_hvgae.errors import InputError
from dgl_hvgae.nn.backend import as_index
from dgl_hvgae.nn.features import FeatureDict, NodeFeatures, as_features, dropout
from dgl_hvgae.nn.pattern import Pattern
from dgl_hvgae.nn.products import weighted_sum
from dgl_hvgae.nn.stacking import Part, Product, stack_products
from dgl_hvgae.nn.wiring import MEMBER, EdgeType, Wiring

LayerInput = FeatureDict | tuple[FeatureDict, FeatureDict]


class RelationTransform(nn.Module):
    """One relation's matrix."""

    def __init__(self, edge_type: EdgeType, in_feats: int, out_feats: int) -> None:
        super().__init__()
        self.edge_type = edge_type
        self.weight = nn.Parameter(torch.empty(in_feats, out_feats))

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)

    def forward(self, graph: Any, feat: tuple[NodeFeatures, NodeFeatures], wiring: Wiring) -> Product:
        senders = wiring.edges[self.edge_type].senders
        return Product(senders.rows_of(feat[0]), self.weight, senders.size)


class BundleTransform(nn.Module):
    """The matrices of many relations between two types: W_r = Σ_b coefficients[r, b] · bases[:, b]."""

    def __init__(self, edge_type: EdgeType, in_feats: int, out_feats: int, relations: int, num_bases: int) -> None:
        super().__init__()
        self.edge_type = edge_type
        self.bases = nn.Parameter(torch.empty(in_feats, num_bases, out_feats))
        self.coefficients = nn.Parameter(torch.empty(relations, num_bases))

    def reset_parameters(self) -> None:
        in_feats, num_bases, out_feats = self.bases.shape
        nn.init.normal_(self.bases, std=(2 / (in_feats + out_feats)) ** 0.5)
        # The relations start out nearly alike. With independent matrices their messages cancel, and learning stalls.
        nn.init.normal_(self.coefficients, std=0.25 * num_bases**-0.5)
        self.coefficients.data[:, 0] += 1

    def forward(self, graph: Any, feat: tuple[NodeFeatures, NodeFeatures], wiring: Wiring) -> torch.Tensor:
        count, nodes, members = wiring.edges[self.edge_type].senders
        if nodes is None or members is None:
            raise InputError(f"The edge type {self.edge_type} bundles relations, so it needs edata[{MEMBER!r}].")
        _, num_bases, out_feats = self.bases.shape
        projected = (feat[0] @ self.bases.flatten(1)).view(-1, out_feats)
        columns = (nodes[:, None] * num_bases + np.arange(num_bases)).ravel()
        mixing = Pattern(np.arange(count + 1) * num_bases, columns, len(projected))
        return weighted_sum(mixing, self.coefficients.index_select(0, as_index(members, projected)).ravel(), projected)


class Transforms(dgl.nn.HeteroGraphConv):
    """Every message that reaches each node type, in the order of its `Inbox`.

    The relations' results are not summed here, because attention has to see them together.
    """

    def __init__(
        self, in_feats: Mapping[str, int], out_feats: int, edge_types: Mapping[EdgeType, int], num_bases: int
    ) -> None:
        modules = {
            kind: RelationTransform(kind, in_feats[kind[0]], out_feats)
            if count == 1
            else BundleTransform(kind, in_feats[kind[0]], out_feats, count, min(count, num_bases))
            for kind, count in edge_types.items()
        }
        # torch refuses a dot in a module's name, and ours are free text: register by position, look up by name.
        super().__init__({str(position): module for position, module in enumerate(modules.values())}, _keep_apart)
        self.mod_dict = modules
        self.in_feats = dict(in_feats)
        self.loops = nn.ParameterList(torch.empty(width, out_feats) for width in in_feats.values())

    def reset_parameters(self) -> None:
        for module in self.mods.values():
            module.reset_parameters()
        for weight in self.loops:
            nn.init.xavier_uniform_(weight)

    def loop(self, node_type: str) -> nn.Parameter:
        return self.loops[list(self.in_feats).index(node_type)]

    def forward(self, graph: Any, sources: FeatureDict, wiring: Wiring) -> dict[str, torch.Tensor]:
        sent = super().forward(graph, (sources, sources), mod_args=dict.fromkeys(graph.etypes, (wiring,)))
        tables = [
            [Product(sources[name], self.loop(name), inbox.size), *sent.get(name, ())]
            for name, inbox in wiring.inboxes.items()
        ]
        return dict(zip(wiring.inboxes, stack_products(tables), strict=True))


def _keep_apart(messages: list[Part], node_type: str) -> list[Part]:
    return messages


def source_features(feat: LayerInput, wiring: Wiring, in_feats: Mapping[str, int], drop: float) -> FeatureDict:
    """A layer's checked input. A block's destinations are its first sources, so a pair's second half is not needed."""
    given = feat[0] if isinstance(feat, tuple) else feat
    sources = {}
    for name, count in wiring.sources.items():
        if name not in in_feats:
            raise InputError(f"The layer was built without the node type {name!r}.")
        shape = tuple(given[name].shape) if name in given else "none"
        if shape != (count, in_feats[name]):
            raise InputError(f"The features of {name!r} must have the shape {(count, in_feats[name])}; got {shape}.")
        sources[name] = dropout(as_features(given[name]), drop)
    return sources
