"""Priors over embeddings. Each is a module from points (N, D) to their log densities (N,)."""

import math

import torch
from torch import nn

EM_ROUNDS = 25
LEAST_VARIANCE = 1e-3


class GaussianPrior(nn.Module):
    """The standard Gaussian N(0, I)."""

    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        return -0.5 * (points.square().sum(1) + points.shape[1] * math.log(2 * math.pi))


class MixturePrior(nn.Module):
    """Σ_k π_k N(m_k, s² I), with the weights π, the means m and one variance s² learned."""

    def __init__(self, width: int, components: int = 10) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(components))
        self.means = nn.Parameter(0.1 * torch.randn(components, width))
        self.log_variance = nn.Parameter(torch.zeros(()))

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        return self.log_joint(points).logsumexp(1)

    def log_joint(self, points: torch.Tensor) -> torch.Tensor:
        """log π_k + log N(z; m_k, s² I), as (N, components)."""
        distances = points.square().sum(1, keepdim=True) - 2 * points @ self.means.T + self.means.square().sum(1)
        normaliser = points.shape[1] * (math.log(2 * math.pi) + self.log_variance)
        return self.logits.log_softmax(0) - 0.5 * (distances / self.log_variance.exp() + normaliser)

    def cluster(self, points: torch.Tensor) -> torch.Tensor:
        """The likeliest component of each point."""
        return self.log_joint(points).argmax(1)

    @torch.no_grad()
    def refine(self, points: torch.Tensor) -> None:
        """Fit the mixture to fixed `points` by expectation maximisation, from where it stands."""
        for _ in range(EM_ROUNDS):
            shares = self.log_joint(points).softmax(1)
            sizes = shares.sum(0) + 1e-6
            self.means.copy_(shares.T @ points / sizes[:, None])
            self.logits.copy_(sizes.log())
            spread = (points.square().sum() - sizes @ self.means.square().sum(1)) / points.numel()
            self.log_variance.copy_(spread.clamp_min(LEAST_VARIANCE).log())
