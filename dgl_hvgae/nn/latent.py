"""Latent heads: from an encoder's last layer to a distribution over each node's embedding."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import hardtanh

MAX_LOG_STD = 10.0


class Latent(NamedTuple):
    """Independent Gaussians, or points if there is no `log_std`."""

    mean: torch.Tensor  # (N, D)
    log_std: torch.Tensor | None = None  # (N, D)

    @classmethod
    def joined(cls, parts: "list[Latent]") -> "Latent":
        log_stds = [part.log_std for part in parts if part.log_std is not None]
        return cls(torch.cat([part.mean for part in parts]), torch.cat(log_stds) if log_stds else None)

    def sample(self) -> torch.Tensor:
        """z = μ + σ ⊙ ε, with gradients."""
        if self.log_std is None:
            return self.mean
        return torch.addcmul(self.mean, self.log_std.exp(), torch.randn_like(self.mean))

    def kl(self) -> torch.Tensor:
        """KL(q ‖ N(0, I)), summed over nodes and dimensions; 0 for points."""
        if self.log_std is None:
            return self.mean.new_zeros(())
        return _kl(self.mean, self.log_std, self.log_std.exp())

    def sample_and_kl(self) -> tuple[torch.Tensor, torch.Tensor]:
        """`sample()` and `kl()`, in a third of the passes over memory."""
        return (self.mean, self.kl()) if self.log_std is None else _SampleAndKL.apply(*self)


def _kl(mean: torch.Tensor, log_std: torch.Tensor, std: torch.Tensor) -> torch.Tensor:
    return 0.5 * (mean.ravel() @ mean.ravel() + std.ravel() @ std.ravel() - mean.numel()) - log_std.sum()


class _SampleAndKL(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, mean: torch.Tensor, log_std: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        std = log_std.exp()
        noise = torch.randn_like(mean).mul_(std)
        ctx.save_for_backward(mean, std, noise)
        return mean + noise, _kl(mean, log_std, std)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: torch.Tensor, grad_kl: torch.Tensor) -> Any:
        (mean, std, noise), scale = ctx.saved_tensors, grad_kl.item()
        return grad.add(mean, alpha=scale), (grad * noise).addcmul_(std, std, value=scale).sub_(scale)


class PointHead(nn.Module):
    """Takes a layer's output as the embedding itself, with no variance."""

    def __init__(self, mean: nn.Module) -> None:
        super().__init__()
        self.mean = mean

    def forward(self, graph: Any, feat: Mapping[str, Any]) -> dict[str, Latent]:
        return {name: Latent(values) for name, values in self.mean(graph, feat).items()}


class GaussianHead(nn.Module):
    """μ from one layer and log σ from another, each with the output (N, D). `log_std_shift` is added to log σ."""

    def __init__(self, mean: nn.Module, log_std: nn.Module, log_std_shift: float = 0.0) -> None:
        super().__init__()
        self.mean, self.log_std, self.log_std_shift = mean, log_std, log_std_shift

    def forward(self, graph: Any, feat: Mapping[str, Any]) -> dict[str, Latent]:
        return self.posterior(self.mean(graph, feat), self.log_std(graph, feat))

    def posterior(self, means: Mapping[str, torch.Tensor], log_stds: Mapping[str, torch.Tensor]) -> dict[str, Latent]:
        """The Gaussians for the outputs of the two layers."""
        return {
            name: Latent(mean, hardtanh(log_stds[name] + self.log_std_shift, -torch.inf, MAX_LOG_STD))
            for name, mean in means.items()
        }
