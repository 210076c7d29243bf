"""Dense products without gradients."""

import torch


def multiply_into(out: torch.Tensor, tall: torch.Tensor, small: torch.Tensor, add: bool = False) -> torch.Tensor:
    """Set `out` to `tall @ small`, or add that to it."""
    return out.addmm_(tall, small, beta=int(add))


def multiply_across(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """`left.T @ right`."""
    return left.T @ right
