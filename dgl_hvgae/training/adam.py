"""Adam on torch's functional interface. The class `torch.optim.Adam` imports torch's compiler, which takes a second."""

from collections.abc import Iterable, Mapping

import torch
from torch.nn.functional import hardshrink
from torch.optim.adam import adam

CAN_FUSE_ON_CPU = torch.__version__ >= "2.4"
NEGLIGIBLE = 1e-30  # a moment that decays much further turns subnormal, and slows every later step
STEPS_PER_FLUSH = 128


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
        """The optimiser's state by name, not copied: read it to save a checkpoint, and write into it to resume."""
        return {"steps": self.steps, **{str(position): moments for position, moments in enumerate(self.moments)}}

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and clear them."""
        for parameter, decay in self.decoupled_decay.items():
            parameter.mul_(1 - self.learning_rate * decay)
        first = self.parameters[0]
        adam(
            [parameter.view(-1) for parameter in self.parameters],
            [_flat_gradient(parameter) for parameter in self.parameters],
            [moments[0] for moments in self.moments],
            [moments[1] for moments in self.moments],
            [],
            list(torch.full((len(self.parameters),), int(self.steps), dtype=torch.float32, device=first.device)),
            fused=first.is_cuda or CAN_FUSE_ON_CPU,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=float(self.learning_rate),
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in self.parameters:
            parameter.grad = None
        if self.steps.add_(1) % STEPS_PER_FLUSH == 0:
            for moments in self.moments:
                moments.copy_(hardshrink(moments, NEGLIGIBLE))


def _flat_gradient(parameter: torch.Tensor) -> torch.Tensor:
    return (torch.zeros_like(parameter) if parameter.grad is None else parameter.grad.contiguous()).view(-1)
