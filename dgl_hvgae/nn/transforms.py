"""A layer's `HeteroGraphConv`: the module of each relation, and the transform of each self loop."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from dgl_hvgae.compat import dgl
from dgl_hvgae.errors import InputError
from dgl_hvgae.kernels.tensors import is_fused
from dgl_hvgae.nn.diagonal import diagonal_sums
from dgl_hvgae.nn.features import FeatureDict, as_features, dropout, first_rows
from dgl_hvgae.nn.message_index import EdgeType, MessageIndex, on_device
from dgl_hvgae.nn.relation import RelationAttention, RelationConv, RelationModule, dense_only
from dgl_hvgae.nn.stacking import Part, Product, stack_products

LayerInput = FeatureDict | tuple[FeatureDict, FeatureDict]
EDGE_VALUES = "hvgae_edge_values"


class RelationModules(dgl.nn.HeteroGraphConv):
    """Calling it gives each node type the list of its relations' results, which the layer joins with the self loop.

    On a CPU in float32, the layer takes a fast path instead, as torch's transformer layers do: fused kernels read the
    modules' weights and compute the same values for all relations at once. A hook on a module, or a module of another
    class, turns the fast path off.
    """

    def __init__(
        self, modules: Mapping[EdgeType, RelationModule], in_feats: Mapping[str, int], out_feats: int, diagonal: bool
    ) -> None:
        # torch refuses a dot in a module's name, and ours are free text: register by position, look up by name.
        super().__init__({str(position): module for position, module in enumerate(modules.values())}, _keep_apart)
        self.mod_dict: dict[EdgeType, Any] = dict(modules)
        self.in_feats, self.diagonal = dict(in_feats), diagonal
        shapes = [(out_feats,) if diagonal else (width, out_feats) for width in in_feats.values()]
        self.loops = nn.ParameterList(torch.empty(shape) for shape in shapes)
        self._reset_loops()

    def reset_parameters(self) -> None:
        for module in self.mods.values():
            module.reset_parameters()
        self._reset_loops()

    def _reset_loops(self) -> None:
        for weight in self.loops:
            (nn.init.ones_ if self.diagonal else nn.init.xavier_uniform_)(weight)

    def loop(self, node_type: str) -> nn.Parameter:
        """W_self of a node type, or its diagonal."""
        return self.loops[list(self.in_feats).index(node_type)]

    def loop_messages(self, sources: FeatureDict, index: MessageIndex) -> dict[str, torch.Tensor]:
        """W_self h_i for every destination."""
        targets = {name: first_rows(sources[name], incoming.size) for name, incoming in index.incoming.items()}
        if self.diagonal:
            return {name: dense_only(feat) * self.loop(name) for name, feat in targets.items()}
        return {name: feat @ self.loop(name) for name, feat in targets.items()}

    def call_modules(
        self, graph: Any, feat: tuple[FeatureDict, FeatureDict], edge_values: Mapping[EdgeType, torch.Tensor]
    ) -> dict[str, list[Any]]:
        """Run every module on its relation's graph, with its `edge_values` as the third argument."""
        # `HeteroGraphConv` hands out arguments by a relation's name, which two edge types may share. So the values
        # travel as edge data.
        graph = on_device(graph, self.loops[0].device)
        with graph.local_scope():
            for kind, values in edge_values.items():
                graph.edges[kind].data[EDGE_VALUES] = values
            return self(graph, feat, mod_args=dict.fromkeys(graph.etypes, (EDGE_VALUES,)))

    @property
    def can_fuse(self) -> bool:
        return is_fused(self.loops[0]) and all(map(_is_plain, self.mod_dict.values()))

    def message_tables(self, sources: FeatureDict, index: MessageIndex) -> dict[str, torch.Tensor]:
        """The fast path with matrices: for each node type, the distinct messages that its `by_target` refers to."""
        tables = []
        for name, incoming in index.incoming.items():
            parts: list[Part] = [Product(sources[name], self.loop(name), incoming.size)]
            for kind, edges in incoming.edges.items():
                module, senders = self.mod_dict[kind], edges.senders
                module.check_members(edges)
                if module.num_relations == 1:
                    parts.append(Product(senders.rows_of(sources[kind[0]]), module.weight, senders.size))
                else:
                    parts.append(module.transform(sources[kind[0]], senders))
            tables.append(parts)
        return dict(zip(index.incoming, stack_products(tables), strict=True))

    def diagonal_sums(
        self, sources: FeatureDict, index: MessageIndex, weights: Mapping[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        """The fast path with diagonals: Σ_j w_ij W_r h_j, with `weights` (incoming edges, heads) for each node type."""
        for kind, edges in index.edges.items():
            self.mod_dict[kind].check_members(edges)
        scales: dict[str | EdgeType, torch.Tensor] = {name: self.loop(name) for name in index.incoming}
        scales.update((kind, self.mod_dict[kind].scales) for kind in index.edges)
        return diagonal_sums(index, {name: dense_only(feat) for name, feat in sources.items()}, weights, scales)


def _keep_apart(results: list[Any], node_type: str) -> list[Any]:
    return results


def _is_plain(module: nn.Module) -> bool:
    hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks
    return type(module) in (RelationConv, RelationAttention) and not any(hooks)


def source_features(feat: LayerInput, index: MessageIndex, in_feats: Mapping[str, int], drop: float) -> FeatureDict:
    """A layer's checked input. A block's destinations are its first sources, so a pair's second half is not needed."""
    given = feat[0] if isinstance(feat, tuple) else feat
    sources = {}
    for name, count in index.sources.items():
        if name not in in_feats:
            raise InputError(f"The layer was built without the node type {name!r}.")
        shape = tuple(given[name].shape) if name in given else "none"
        if shape != (count, in_feats[name]):
            raise InputError(f"The features of {name!r} must have the shape {(count, in_feats[name])}; got {shape}.")
        sources[name] = dropout(as_features(given[name]), drop)
    return sources


def check_diagonal(in_feats: Mapping[str, int], width: int) -> None:
    if set(in_feats.values()) != {width}:
        raise InputError(f"With diagonal=True every node type must have the width {width}; got {dict(in_feats)}.")
