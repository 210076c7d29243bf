"""Attention over all of a node's edges, on the fused kernels."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels import attention as kernels
from dgl_hvgae.kernels.sums import SHARES
from dgl_hvgae.kernels.tensors import as_array, unfilled
from dgl_hvgae.nn.csr import CSRIndex


class Neighbourhoods(NamedTuple):
    """`csr` has a row for each node and a column for each message. The first messages are those of the self loops."""

    csr: CSRIndex
    relations: Ints  # (messages,) int32
    slope: float
    sum_heads: bool


def attend(
    hoods: Neighbourhoods, table: torch.Tensor, vectors: torch.Tensor, bias: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """softmax(η + bias) times `table` (messages, H, D), with a_r in `vectors` (relations, 2, H, D), and η (edges, H).

    The first is (nodes, H, D), or (nodes, 1, D) with the heads summed. All tensors are float32 on the CPU, and `bias`
    gets no gradient.
    """
    return _Attend.apply(hoods, table, vectors, bias)


def _or_empty(values: torch.Tensor | None) -> Floats:
    return np.empty((0, 0), np.float32) if values is None else as_array(values)


def _operands(hoods: Neighbourhoods, table: torch.Tensor, vectors: torch.Tensor) -> tuple[Floats, Ints, Floats]:
    return as_array(table), hoods.relations, as_array(vectors)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, hoods: Neighbourhoods, table: torch.Tensor, vectors: torch.Tensor, bias: torch.Tensor | None
    ) -> Any:
        csr, (_, heads, width) = hoods.csr, table.shape
        logits, weights = (unfilled(len(csr.columns), heads) for _ in range(2))
        out = unfilled(csr.num_rows, 1 if hoods.sum_heads else heads, width)
        filled = map(as_array, (logits, weights, out))
        operands = _operands(hoods, table, vectors)
        kernels.attend(csr.indptr, csr.columns, *operands, hoods.slope, _or_empty(bias), *filled)
        ctx.hoods, ctx.out_shape = hoods, out.shape
        ctx.save_for_backward(table, vectors, logits, weights)
        ctx.set_materialize_grads(False)
        return out, logits

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: torch.Tensor | None, grad_logits: torch.Tensor | None) -> Any:
        hoods, (table, vectors, logits, weights) = ctx.hoods, ctx.saved_tensors
        csr, operands = hoods.csr, _operands(hoods, table, vectors)
        transposed, edges = csr.transposed
        incoming = as_array(weights), as_array(table.new_zeros(ctx.out_shape) if grad_out is None else grad_out)
        grad_table, grad_vectors = unfilled(*table.shape), vectors.new_zeros(SHARES, *vectors.shape)
        filled = [as_array(grad) for grad in (unfilled(*logits.shape), grad_table, grad_vectors)]
        scoring = hoods.slope, as_array(logits), _or_empty(grad_logits)
        kernels.back_to_receivers(csr.indptr, csr.columns, *operands, *scoring, *incoming, *filled)
        kernels.back_to_senders(transposed.indptr, transposed.columns, edges, *operands[1:], *incoming, *filled[:2])
        return None, grad_table, grad_vectors.sum(0), None
