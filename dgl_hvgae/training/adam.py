"""Adam in one pass over memory. `torch.optim` would also import torch's compiler, which takes over a second."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch

from dgl_hvgae.kernels.adam import BETA1, BETA2, EPSILON, adam_update
from dgl_hvgae.nn.backend import as_array, is_fused


class Adam:
    """`torch.optim.Adam` with its default betas. A parameter without a gradient has the gradient 0.

    `weight_decay` is an L2 penalty on every parameter. `decoupled_decay` maps a parameter to its AdamW decay λ: before
    each update, that parameter is multiplied by 1 - learning_rate · λ.
    """

    def __init__(
        self,
        parameters: Iterable[torch.Tensor],
        learning_rate: float,
        weight_decay: float = 0.0,
        decoupled_decay: Mapping[torch.Tensor, float] | None = None,
    ) -> None:
        self.decoupled_decay = dict(decoupled_decay or {})
        self.parameters, self.learning_rate, self.weight_decay = list(parameters), learning_rate, weight_decay
        self.steps = torch.zeros((), dtype=torch.int64)
        self.moments = [weight.new_zeros(2, weight.numel()) for weight in self.parameters]

    def tensors(self) -> dict[str, torch.Tensor]:
        """The live state: read it to save, write into it to restore."""
        return {"steps": self.steps, **{str(position): moments for position, moments in enumerate(self.moments)}}

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and clear them."""
        steps = int(self.steps.add_(1))
        correction = (1 - BETA2**steps) ** 0.5
        rate, epsilon = self.learning_rate * correction / (1 - BETA1**steps), EPSILON * correction
        for parameter, moments in zip(self.parameters, self.moments, strict=True):
            weight = parameter.view(-1)
            grad = torch.zeros_like(weight) if parameter.grad is None else parameter.grad.reshape(-1)
            kept = 1 - self.learning_rate * self.decoupled_decay.get(parameter, 0.0)
            if is_fused(weight):
                constants = map(np.float32, (rate, epsilon, self.weight_decay, kept))
                adam_update(as_array(weight), as_array(grad), *moments.numpy(), *constants)
            else:
                grad = grad.add(weight, alpha=self.weight_decay)
                moments[0].lerp_(grad, 1 - BETA1)
                moments[1].lerp_(grad.square(), 1 - BETA2)
                weight.mul_(kept).addcdiv_(moments[0], moments[1].sqrt().add_(epsilon), value=-rate)
            parameter.grad = None
