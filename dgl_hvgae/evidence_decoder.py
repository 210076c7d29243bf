"""A decoder for pairs that come with features. It lies outside `nn`, so that opening a run need not import DGL."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

WHITENING = 0.3  # 0.5 would give every direction the same variance, noise included


class EvidenceDecoder(nn.Module):
    """`members` small perceptrons side by side, from (..., in_feats) to one logit each, (..., members).

    Inputs are held near the range that `standardise` saw: a node unlike any in training then gets the answer of the
    nearest kind that was seen. They are also partly whitened, as evidence is so correlated that it trains slowly.
    """

    centre: torch.Tensor
    whitener: torch.Tensor
    lowest: torch.Tensor
    highest: torch.Tensor

    def __init__(self, in_feats: int, hidden_feats: int = 24, members: int = 4) -> None:
        super().__init__()
        self.members = members
        self.first = nn.Linear(in_feats, members * hidden_feats)
        sizes = list(pairwise((hidden_feats, hidden_feats // 2 + 1, 1)))
        self.weights = nn.ParameterList(torch.empty(members, *size) for size in sizes)
        self.biases = nn.ParameterList(torch.empty(members, 1, size[1]) for size in sizes)
        for name, start in (("centre", 0.0), ("lowest", -torch.inf), ("highest", torch.inf)):
            self.register_buffer(name, torch.full((in_feats,), start))
        self.register_buffer("whitener", torch.eye(in_feats))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.first.reset_parameters()
        for weight, bias in zip(self.weights, self.biases, strict=True):
            nn.init.uniform_(weight, -(weight.shape[1] ** -0.5), weight.shape[1] ** -0.5)
            nn.init.zeros_(bias)

    def standardise(self, examples: torch.Tensor) -> None:
        """Take the range and the covariance of the features from (n, in_feats)."""
        self.centre, deviation = examples.mean(0), examples.std(0, correction=0)
        self.lowest, self.highest = examples.amin(0) - deviation, examples.amax(0) + deviation
        spread = deviation + 0.05
        scaled = (examples - self.centre) / spread
        variances, directions = torch.linalg.eigh((scaled.T @ scaled / len(scaled)).double())
        variances = variances.clamp(min=0)
        # A direction that never varied gets no gain: its weights would stay random.
        gains = variances.sqrt() * (variances + 0.01) ** -(0.5 + WHITENING)
        gains /= (variances * gains**2).mean().sqrt().clamp(min=1e-3)
        self.whitener = (directions * gains @ directions.T).float() / spread[:, None]

    def whitened(self, features: torch.Tensor) -> torch.Tensor:
        return self._centred(features) @ self.whitener

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self._layers(self._centred(features), self.first.weight @ self.whitener.T)

    def from_whitened(self, whitened: torch.Tensor) -> torch.Tensor:
        """For training, which passes over the same examples many times."""
        return self._layers(whitened, self.first.weight)

    def _centred(self, features: torch.Tensor) -> torch.Tensor:
        return features.clamp(self.lowest, self.highest).sub_(self.centre)

    def _layers(self, inputs: torch.Tensor, first: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        hidden = torch.addmm(self.first.bias[:, None], first, rows.T).unflatten(0, (self.members, -1))
        for weight, bias in zip(self.weights, self.biases, strict=True):
            hidden = torch.baddbmm(bias.mT, weight.mT, functional.silu(hidden))
        return hidden[:, 0].T.reshape(*inputs.shape[:-1], self.members)
