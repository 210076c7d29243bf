"""Losses on the scores of links."""

from typing import Any

import torch
from torch.autograd.function import once_differentiable
from torch.nn.functional import softplus

from dgl_hvgae.kernels.logistic import softplus_to_sigmoid
from dgl_hvgae.kernels.tensors import is_fused, unfilled

TILE = 512  # a tile of scores and its sigmoid stay in a core's cache
GPU_TILE = 8192
LEAST_LOGIT = -40.0  # below a row's peak; smaller terms would make gradients subnormal, which is slow
LEFT_OUT = -1e4  # a score whose softplus and sigmoid are nothing


def sampled_loss(links: torch.Tensor, others: torch.Tensor, link_weight: float = 1.0) -> torch.Tensor:
    """½ mean softplus(−logit) over links + ½ mean softplus(logit) over other pairs."""
    return 0.5 * (link_weight * _mean_softplus(-links) + _mean_softplus(others))


def all_pairs_loss(
    links: torch.Tensor, left: torch.Tensor, right: torch.Tensor | None = None, link_weight: float = 1.0
) -> torch.Tensor:
    """`sampled_loss` with every other pair of `left` (N, D) and `right` (M, D), and nothing of size N × M.

    `links` holds the logit of each linked pair, once. Without `right`, the pairs are those of two different rows of
    `left`, in one order.
    """
    others = (len(left) * (len(left) - 1) // 2 if right is None else len(left) * len(right)) - len(links)
    loss = link_weight * _mean_softplus(-links)
    if others > 0:
        loss = loss + (_SoftplusOfPairs.apply(left, right) - softplus(links).sum()) / others
    return 0.5 * loss


def softmax_loss(answers: torch.Tensor, query: torch.Tensor, negatives: torch.Tensor) -> torch.Tensor:
    """−log of each answer's share in a softmax over itself and its query's negatives, as (L,).

    `answers` (L,) and `negatives` (Q, C) are logits, and `query` (L,) gives each answer's row of `negatives`.
    """
    return softplus(_RowLogSumExp.apply(negatives).index_select(0, query) - answers)


class _RowLogSumExp(torch.autograd.Function):
    """`logsumexp(1)` with one exponential and two new matrices, where torch's takes two and five."""

    @staticmethod
    def forward(ctx: Any, logits: torch.Tensor) -> torch.Tensor:
        peaks = logits.amax(1, keepdim=True)
        shifted = torch.sub(logits, peaks, out=unfilled(*logits.shape) if is_fused(logits) else None)
        totals = shifted.clamp_(min=LEAST_LOGIT).exp_().sum(1, keepdim=True)
        ctx.save_for_backward(shifted, totals)
        return (peaks + totals.log()).squeeze(1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: torch.Tensor) -> torch.Tensor:
        terms, totals = ctx.saved_tensors
        return torch.mul(terms, grad[:, None] / totals, out=unfilled(*terms.shape) if is_fused(terms) else None)


def _mean_softplus(logits: torch.Tensor) -> torch.Tensor:
    return softplus(logits).sum() / max(len(logits), 1)


def _softplus_to_sigmoid(scores: torch.Tensor) -> torch.Tensor:
    """Σ softplus. The scores become their sigmoids, which is its gradient."""
    if is_fused(scores):
        sums = scores.new_empty(len(scores))
        softplus_to_sigmoid(scores.numpy(), sums.numpy())
        return sums.sum()
    total = softplus(scores).sum()
    scores.sigmoid_()
    return total


class _SoftplusOfPairs(torch.autograd.Function):
    """Σ softplus(left_i · right_j), tile by tile. The gradient is taken while a tile is at hand."""

    @staticmethod
    def forward(ctx: Any, left: torch.Tensor, right: torch.Tensor | None) -> torch.Tensor:
        columns = left if right is None else right
        side = GPU_TILE if left.is_cuda else TILE
        grad_left = left.new_zeros(left.shape)
        grad_columns = grad_left if right is None else right.new_zeros(right.shape)
        total = left.new_zeros((), dtype=torch.float64)
        for top in range(0, len(left), side):
            rows = left[top : top + side]
            for start in range(top if right is None else 0, len(columns), side):
                block = columns[start : start + side]
                scores = rows @ block.T
                if right is None and start == top:
                    scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).tril_(), LEFT_OUT)
                total += _softplus_to_sigmoid(scores)
                grad_left[top : top + side].addmm_(scores, block)
                grad_columns[start : start + side].addmm_(scores.T, rows)
        ctx.grads = grad_left, None if right is None else grad_columns
        return total.to(left.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        return tuple(None if part is None else grad * part for part in ctx.grads)
