"""A decoder for pairs that come with features, and the listwise loss that trains it."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


class EvidenceDecoder(nn.Module):
    """`members` small perceptrons side by side, from (..., in_feats) to one logit each, (..., members).

    Inputs are standardised, and held near the range that `standardise` saw: a node unlike any in training then
    gets the answer of the nearest kind that was seen.
    """

    centre: torch.Tensor
    spread: torch.Tensor
    lowest: torch.Tensor
    highest: torch.Tensor

    def __init__(self, in_feats: int, hidden_feats: int = 32, members: int = 3) -> None:
        super().__init__()
        self.members = members
        self.first = nn.Linear(in_feats, members * hidden_feats)
        sizes = list(pairwise((hidden_feats, hidden_feats // 2 + 1, 1)))
        self.weights = nn.ParameterList(torch.empty(members, *size) for size in sizes)
        self.biases = nn.ParameterList(torch.empty(members, 1, size[1]) for size in sizes)
        for name, start in (("centre", 0.0), ("spread", 1.0), ("lowest", -torch.inf), ("highest", torch.inf)):
            self.register_buffer(name, torch.full((in_feats,), start))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.first.reset_parameters()
        for weight, bias in zip(self.weights, self.biases, strict=True):
            nn.init.uniform_(weight, -(weight.shape[1] ** -0.5), weight.shape[1] ** -0.5)
            nn.init.zeros_(bias)

    def standardise(self, examples: torch.Tensor) -> None:
        """Take the scale and range of each feature from (n, in_feats)."""
        self.centre, deviation = examples.mean(0), examples.std(0, correction=0)
        self.spread = deviation + 0.05
        self.lowest, self.highest = examples.amin(0) - deviation, examples.amax(0) + deviation

    def scaled(self, features: torch.Tensor) -> torch.Tensor:
        return features.clamp(self.lowest, self.highest).sub_(self.centre).div_(self.spread)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.from_scaled(self.scaled(features))

    def from_scaled(self, scaled: torch.Tensor) -> torch.Tensor:
        rows = scaled.reshape(-1, scaled.shape[-1])
        hidden = torch.addmm(self.first.bias[:, None], self.first.weight, rows.T).unflatten(0, (self.members, -1))
        for weight, bias in zip(self.weights, self.biases, strict=True):
            hidden = torch.baddbmm(bias.mT, weight.mT, functional.silu(hidden))
        return hidden[:, 0].T.reshape(*scaled.shape[:-1], self.members)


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
