"""Propagation from the asking node over a small subgraph, in the manner of NBFNet and RED-GNN.

It lies outside `nn`, which exports it, so that a knowledge graph's answers need not import DGL.
"""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from dgl_hvgae.kernels.backend import thread_count
from dgl_hvgae.kernels.propagation import (
    EPSILON,
    KEPT_STATES,
    NODE_VECTORS,
    Layers,
    SubgraphEdges,
    propagate,
    propagate_back,
)
from dgl_hvgae.kernels.tensors import as_array, is_fused, unfilled
from dgl_hvgae.kernels.vectors import WIDTH


class SourcePropagation(nn.Module):
    """Relational layers that are conditioned on a query: a node that asks, and the relation q that it asks about.

    The caller marks the asking node in the input features. In each layer, an edge u → v of relation r sends

        α = s(h_u · k_r),   m = α c_uv (h_u ⊙ w_r),   s(x) = (1 + x / (1 + |x|)) / 2

    where c is the edge's weight, and each node becomes

        h_v + ReLU(LayerNorm((g_q ⊙ Σ m + l ⊙ h_v) W + b)).

    The attention α is a gate and no softmax, because the number of paths to a node is evidence. No weight belongs to a
    node, so the module serves graphs that it has not seen. At width 32 on the CPU it runs on one fused kernel, and
    otherwise on DGL's operators.
    """

    def __init__(self, num_rels: int, num_layers: int = 6, feats: int = WIDTH) -> None:
        super().__init__()
        self.scales, self.keys, self.gates = (nn.Parameter(torch.empty(num_layers, num_rels, feats)) for _ in range(3))
        self.linear = nn.Parameter(torch.empty(num_layers, feats, feats))
        self.vectors = nn.Parameter(torch.empty(num_layers, NODE_VECTORS, feats))  # l, b, and the norm's gain and shift
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        self.scales.normal_(0, 1)
        self.keys.zero_()
        self.gates.fill_(1)
        self.linear.normal_(0, self.linear.shape[1] ** -0.5)
        self.vectors.copy_(torch.tensor([1.0, 0.0, 0.5, 0.0])[:, None])

    def forward(
        self,
        graph: Any,
        feat: torch.Tensor,
        etypes: torch.Tensor,
        query: torch.Tensor,
        edge_weight: torch.Tensor | None = None,
        get_attention: bool = False,
    ) -> Any:
        """From `feat` (N, feats) to (N, feats), on a homogeneous graph or on a `dgl.batch` of B of them.

        `etypes` (E,) has each edge's relation, as `dgl.to_homogeneous` gives it, and `query` (B,) each graph's asked
        relation. `get_attention` also returns α as (E, layers), in the order of the edges' ids.
        """
        self._check(graph, feat, etypes, query, edge_weight)
        weight = feat.new_ones(len(etypes)) if edge_weight is None else edge_weight
        if self._is_fused(feat):
            source, target = (end.numpy() for end in graph.edges())
            starts = np.append(0, graph.batch_num_nodes().numpy().astype(np.int64).cumsum())
            order = np.argsort(target, kind="stable")
            senders = (source - np.repeat(starts[:-1], np.diff(starts))[source])[order].astype(np.int32)
            indptr = np.searchsorted(target[order], np.arange(len(feat) + 1))
            columns = etypes.numpy().astype(np.int32)[order], weight.float()[order]
            out, attention = self.on_edges(
                SubgraphEdges(starts, as_array(query.long()), indptr, senders, *columns), feat
            )
            attention = attention[:, np.argsort(order)] if get_attention else attention
        else:
            asked = query.repeat_interleave(graph.batch_num_nodes().long())
            out, attention = self._on_dgl(graph, feat, etypes.long(), asked.long(), weight)
        return (out, attention.T) if get_attention else out

    def on_edges(self, edges: SubgraphEdges, feat: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The output and α as (layers, E), for edges that are already sorted by receiver. Nothing is checked."""
        if self._is_fused(feat):
            return _Propagate.apply(edges, torch.is_grad_enabled(), feat, edges.weights, *self._layers())
        from dgl_hvgae.compat import dgl  # it is slow to import, and the kernel needs none of it

        sizes, receivers = np.diff(edges.starts), np.repeat(np.arange(len(feat)), np.diff(edges.indptr))
        senders = edges.senders + np.repeat(edges.starts[:-1], sizes)[receivers]
        source, target, etypes, asked = (
            torch.from_numpy(index).to(feat.device, torch.int64)
            for index in (senders, receivers, edges.relations, np.repeat(edges.queries, sizes))
        )
        graph = dgl.graph((source, target), num_nodes=len(feat))
        return self._on_dgl(graph, feat, etypes, asked, edges.weights.to(feat))

    def _layers(self) -> Layers:
        return Layers(self.scales, self.keys, self.gates, self.linear, self.vectors)

    def _is_fused(self, feat: torch.Tensor) -> bool:
        return is_fused(feat) and is_fused(self.linear) and feat.shape[1] == WIDTH

    def _check(
        self, graph: Any, feat: torch.Tensor, etypes: torch.Tensor, query: torch.Tensor, weight: torch.Tensor | None
    ) -> None:
        """The kernel checks no bounds."""
        if not graph.is_homogeneous or graph.is_block:
            raise ValueError("graph must be homogeneous. Convert it with dgl.to_homogeneous, which also gives etypes.")
        _, relations, feats = self.scales.shape
        for name, given, shape in (
            ("feat", feat, (graph.num_nodes(), feats)),
            ("etypes", etypes, (graph.num_edges(),)),
            ("query", query, (graph.batch_size,)),
            ("edge_weight", weight, (graph.num_edges(),)),
        ):
            if given is not None and given.shape != shape:
                raise ValueError(f"{name} must have the shape {shape}; got {tuple(given.shape)}.")
        for name, given in (("etypes", etypes), ("query", query)):
            if len(wrong := given[(given < 0) | (given >= relations)]):
                raise ValueError(f"{name} must be from 0 to {relations - 1}; got {int(wrong[0])}.")

    def _on_dgl(
        self, graph: Any, hidden: torch.Tensor, etypes: torch.Tensor, asked: torch.Tensor, weight: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        from dgl_hvgae.compat import dgl

        attention = []
        for scales, keys, gates, linear, (loop, bias, gain, shift) in zip(*self._layers(), strict=True):
            gate = (1 + functional.softsign(dgl.ops.u_dot_e(graph, hidden, keys[etypes]))) / 2
            received = dgl.ops.u_mul_e_sum(graph, hidden, scales[etypes] * (gate * weight[:, None]))
            mixed = torch.addmm(bias, received * gates[asked] + hidden * loop, linear)
            hidden = hidden + functional.layer_norm(mixed, gain.shape, gain, shift, float(EPSILON)).relu()
            attention.append(gate[:, 0].detach())
        return hidden, torch.stack(attention)


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        edges: SubgraphEdges,
        keeps: bool,
        feat: torch.Tensor,
        edge_weight: torch.Tensor,
        *weights: torch.Tensor,
    ) -> Any:
        edges = edges._replace(weights=as_array(edge_weight))
        layers, out = Layers(*map(as_array, weights)), feat.clone(memory_format=torch.contiguous_format)
        depth, kept = len(layers.linear), len(feat) * keeps
        states = unfilled(depth * kept * KEPT_STATES, WIDTH), unfilled(depth, kept), unfilled(depth, len(edges.senders))
        propagate(edges, layers, out.numpy(), *map(as_array, states), thread_count())
        ctx.edges = edges
        ctx.save_for_backward(*states, *weights)
        ctx.mark_non_differentiable(states[2])
        ctx.set_materialize_grads(False)
        return out, states[2]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: torch.Tensor, _: None) -> Any:
        states, weights = ctx.saved_tensors[:3], ctx.saved_tensors[3:]
        grad, sizes = grad.clone(memory_format=torch.contiguous_format), [weight.numel() for weight in weights]
        sums, grad_edges = grad.new_zeros(thread_count(), sum(sizes)), grad.new_zeros(len(ctx.edges.senders))
        propagate_back(
            ctx.edges,
            Layers(*map(as_array, weights)),
            grad.numpy(),
            grad_edges.numpy(),
            *map(as_array, states),
            sums.numpy(),
        )
        parts = zip(sums.sum(0).split(sizes), weights, strict=True)
        return None, None, grad, grad_edges, *(part.view_as(weight) for part, weight in parts)
