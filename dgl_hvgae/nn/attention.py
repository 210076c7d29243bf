"""Attention over all of a node's edges, fused and on DGL's operators."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd.function import once_differentiable
from torch.nn.functional import leaky_relu

from dgl_hvgae.compat import dgl
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels import attention as kernels
from dgl_hvgae.kernels.sums import SHARES
from dgl_hvgae.nn.backend import as_array, as_index, is_fused, unfilled
from dgl_hvgae.nn.pattern import Pattern


class Attended(NamedTuple):
    out: torch.Tensor  # (nodes, heads, D), or (nodes, 1, D) with the heads summed
    logits: torch.Tensor  # (edges, heads): η
    weights: torch.Tensor  # (edges, heads): θ, without gradients


class Neighbourhoods(NamedTuple):
    """`pattern` has a row for each node and a column for each message; the first messages are the nodes' own."""

    pattern: Pattern
    relations: Ints  # (messages,) int32
    slope: float
    sum_heads: bool


def attend(hoods: Neighbourhoods, table: torch.Tensor, vectors: torch.Tensor, shift: torch.Tensor | None) -> Attended:
    """softmax(η + shift) times `table` (messages, heads, D), with a_r in `vectors` (relations, 2, heads, D)."""
    if is_fused(table):
        return Attended(*_Attend.apply(hoods, table, vectors, shift))
    pattern, relations = hoods.pattern, as_index(hoods.relations, table)
    block, messages = pattern.block(table.device), as_index(pattern.columns, table)
    # a · [x ‖ y] = a₀ · x + a₁ · y, so nothing as wide as a message is stored for an edge.
    sent = (table * vectors[:, 1].index_select(0, relations)).sum(2)
    ends = relations[messages], as_index(pattern.rows, table)
    receivers = dgl.create_block(ends, len(vectors), pattern.num_rows, device=table.device)
    received = dgl.ops.u_dot_v(receivers, vectors[:, 0].contiguous(), table[: pattern.num_rows]).squeeze(2)
    logits = leaky_relu(received + sent.index_select(0, messages), hoods.slope)
    weights = dgl.ops.edge_softmax(block, logits if shift is None else logits + shift)
    out = dgl.ops.u_mul_e_sum(block, table, weights[..., None])
    return Attended(out.sum(1, keepdim=True) if hoods.sum_heads else out, logits, weights.detach())


def _or_empty(values: torch.Tensor | None) -> Floats:
    return np.empty((0, 0), np.float32) if values is None else as_array(values)


def _operands(hoods: Neighbourhoods, table: torch.Tensor, vectors: torch.Tensor) -> tuple[Floats, Ints, Floats]:
    return as_array(table), hoods.relations, as_array(vectors)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, hoods: Neighbourhoods, table: torch.Tensor, vectors: torch.Tensor, shift: torch.Tensor | None
    ) -> Any:
        pattern, (_, heads, width) = hoods.pattern, table.shape
        logits, weights = (unfilled(len(pattern.columns), heads) for _ in range(2))
        out = unfilled(pattern.num_rows, 1 if hoods.sum_heads else heads, width)
        filled = map(as_array, (logits, weights, out))
        operands = _operands(hoods, table, vectors)
        kernels.attend(pattern.indptr, pattern.columns, *operands, hoods.slope, _or_empty(shift), *filled)
        ctx.hoods, ctx.out_shape = hoods, out.shape
        ctx.save_for_backward(table, vectors, logits, weights)
        ctx.mark_non_differentiable(weights)
        ctx.set_materialize_grads(False)
        return out, logits, weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: torch.Tensor | None, grad_logits: torch.Tensor | None, _: None) -> Any:
        hoods, (table, vectors, logits, weights) = ctx.hoods, ctx.saved_tensors
        pattern, operands = hoods.pattern, _operands(hoods, table, vectors)
        transposed, edges = pattern.transposed
        incoming = as_array(weights), as_array(table.new_zeros(ctx.out_shape) if grad_out is None else grad_out)
        grad_table, grad_vectors = unfilled(*table.shape), vectors.new_zeros(SHARES, *vectors.shape)
        filled = [as_array(grad) for grad in (unfilled(*logits.shape), grad_table, grad_vectors)]
        scoring = hoods.slope, as_array(logits), _or_empty(grad_logits)
        kernels.back_to_receivers(pattern.indptr, pattern.columns, *operands, *scoring, *incoming, *filled)
        kernels.back_to_senders(transposed.indptr, transposed.columns, edges, *operands[1:], *incoming, *filled[:2])
        return None, grad_table, grad_vectors.sum(0), None
