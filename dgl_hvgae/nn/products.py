"""Sparse products with gradients."""

from typing import Any

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from dgl_hvgae.compat import dgl
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.sums import dot_pairs, scatter_pairs, sum_rows
from dgl_hvgae.kernels.tensors import as_array, as_index, is_fused, unfilled
from dgl_hvgae.nn.csr import CSRIndex


def weighted_sum(csr: CSRIndex, weights: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """The sparse matrix with `weights` (entries,) in `csr`, times `table` (columns, D)."""
    if len(table) != csr.num_columns:
        raise ValueError(f"Expected {csr.num_columns} rows; got {len(table)}.")
    weights = weights.to(table)
    if is_fused(table):
        return _WeightedSum.apply(csr, weights, table)
    return dgl.ops.u_mul_e_sum(csr.block(table.device), table, weights[:, None])


def pair_dots(left: torch.Tensor, left_rows: Ints, right: torch.Tensor, right_rows: Ints) -> torch.Tensor:
    """`left[left_rows[p]] · right[right_rows[p]]` for each pair p. The rows must be in range."""
    if is_fused(left) and is_fused(right):
        rows = (np.ascontiguousarray(ends, np.int32) for ends in (left_rows, right_rows))
        return _PairDots.apply(left, right, *rows)
    return (left.index_select(0, as_index(left_rows, left)) * right.index_select(0, as_index(right_rows, right))).sum(1)


def _sum_rows(csr: CSRIndex, weights: Floats, table: torch.Tensor) -> torch.Tensor:
    out = unfilled(csr.num_rows, table.shape[1])
    sum_rows(csr.indptr, csr.columns, weights, as_array(table), out.numpy())
    return out


def _dot_pairs(left: torch.Tensor, left_rows: Ints, right: torch.Tensor, right_rows: Ints) -> torch.Tensor:
    out = unfilled(len(left_rows))
    dot_pairs(as_array(left), left_rows, as_array(right), right_rows, out.numpy())
    return out


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, csr: CSRIndex, weights: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
        ctx.csr = csr
        ctx.save_for_backward(weights, table if weights.requires_grad else None)
        return _sum_rows(csr, as_array(weights), table)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        csr, (weights, table) = ctx.csr, ctx.saved_tensors
        grad_weights = grad_table = None
        if ctx.needs_input_grad[1]:
            grad_weights = _dot_pairs(grad, csr.rows, table, csr.columns)
        if ctx.needs_input_grad[2]:
            transposed, order = csr.transposed
            grad_table = _sum_rows(transposed, as_array(weights)[order], grad)
        return None, grad_weights, grad_table


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: torch.Tensor, right: torch.Tensor, left_rows: Ints, right_rows: Ints) -> torch.Tensor:
        ctx.rows, ctx.same = (left_rows, right_rows), left is right
        ctx.save_for_backward(left, right)
        return _dot_pairs(left, left_rows, right, right_rows)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        (left, right), (left_rows, right_rows) = ctx.saved_tensors, ctx.rows
        grad_left = unfilled(*left.shape).zero_()
        grad_right = grad_left if ctx.same else unfilled(*right.shape).zero_()
        scatter_pairs(grad_left.numpy(), left_rows, as_array(grad), as_array(right), right_rows)
        scatter_pairs(grad_right.numpy(), right_rows, as_array(grad), as_array(left), left_rows)
        return grad_left, None if ctx.same else grad_right, None, None
