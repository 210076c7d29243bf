"""Adam in one pass over memory. `torch.optim` would also import torch's compiler, which takes over a second."""

from collections.abc import Iterable

import numpy as np
import torch
from numba import njit, prange

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.nn.backend import as_array, is_fused

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
NEGLIGIBLE = 1e-30  # a moment that decays any further turns subnormal, and slows every later step
STRETCH = 1 << 14


class Adam:
    """`torch.optim.Adam` with its default betas. A parameter without a gradient has the gradient 0."""

    def __init__(self, parameters: Iterable[torch.Tensor], learning_rate: float, weight_decay: float = 0.0) -> None:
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
            if is_fused(weight):
                constants = map(np.float32, (rate, epsilon, self.weight_decay))
                _update(as_array(weight), as_array(grad), *moments.numpy(), *constants)
            else:
                grad = grad.add(weight, alpha=self.weight_decay)
                moments[0].lerp_(grad, 1 - BETA1)
                moments[1].lerp_(grad.square(), 1 - BETA2)
                weight.addcdiv_(moments[0], moments[1].sqrt().add_(epsilon), value=-rate)
            parameter.grad = None


@njit(cache=True, nogil=True, error_model="numpy")
def _update_stretch(
    weight: Floats, grad: Floats, mean: Floats, square: Floats, rate: float, epsilon: float, decay: float
) -> None:
    for at in range(len(weight)):
        slope = grad[at] + decay * weight[at]
        first = mean[at] + np.float32(1 - BETA1) * (slope - mean[at])
        second = square[at] + np.float32(1 - BETA2) * (slope * slope - square[at])
        mean[at] = np.float32(0) if abs(first) < np.float32(NEGLIGIBLE) else first
        square[at] = np.float32(0) if second < np.float32(NEGLIGIBLE) else second
        weight[at] -= rate * first / (np.sqrt(second) + epsilon)


@njit(cache=True, parallel=True)
def _update(
    weight: Floats, grad: Floats, mean: Floats, square: Floats, rate: float, epsilon: float, decay: float
) -> None:
    for stretch in prange((len(weight) + STRETCH - 1) // STRETCH):
        part = slice(stretch * STRETCH, (stretch + 1) * STRETCH)
        _update_stretch(weight[part], grad[part], mean[part], square[part], rate, epsilon, decay)
