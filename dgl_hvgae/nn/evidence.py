"""A decoder for pairs that come with features, and the listwise loss that trains it."""

import torch
from torch.nn import functional

from dgl_hvgae.evidence_decoder import EvidenceDecoder

__all__ = ["EvidenceDecoder", "listwise_loss"]


def listwise_loss(
    links: torch.Tensor, link_weights: torch.Tensor, others: torch.Tensor, other_weights: torch.Tensor
) -> torch.Tensor:
    """The weighted mean of -log softmax of each link among itself and its list's other candidates.

    Scores are (..., lists, slots) and weights (lists, slots). Each of `others` stands for as many candidates as its
    weight, and an empty slot has the weight 0. Leading dimensions are averaged.
    """
    rivals = torch.logsumexp(others + other_weights.clamp(min=1e-30).log(), dim=-1, keepdim=True)
    losses = (functional.softplus(rivals - links) * link_weights).sum((-2, -1))
    return losses.mean() / link_weights.sum().clamp(min=1e-30)
