"""Adam's update in one pass over memory."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.kernels.backend import kernel, prange

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

NEGLIGIBLE = 1e-30  # a moment that decays any further turns subnormal, and slows every later step

STRETCH = 1 << 14


@kernel(error_model="numpy")
def _update_stretch(
    weight: Floats, grad: Floats, mean: Floats, square: Floats, rate: float, epsilon: float, decay: float, kept: float
) -> None:
    for at in range(len(weight)):
        slope = grad[at] + decay * weight[at]
        first = mean[at] + np.float32(1 - BETA1) * (slope - mean[at])
        second = square[at] + np.float32(1 - BETA2) * (slope * slope - square[at])
        mean[at] = np.float32(0) if abs(first) < np.float32(NEGLIGIBLE) else first
        square[at] = np.float32(0) if second < np.float32(NEGLIGIBLE) else second
        weight[at] = kept * weight[at] - rate * first / (np.sqrt(second) + epsilon)


@kernel(parallel=True)
def adam_update(
    weight: Floats, grad: Floats, mean: Floats, square: Floats, rate: float, epsilon: float, decay: float, kept: float
) -> None:
    """One step in place. `decay` · weight is added to the gradient, and the weight is first scaled by `kept`."""
    for stretch in prange((len(weight) + STRETCH - 1) // STRETCH):
        part = slice(stretch * STRETCH, (stretch + 1) * STRETCH)
        _update_stretch(weight[part], grad[part], mean[part], square[part], rate, epsilon, decay, kept)
