"""softplus and its slope in one vectorised pass, with one exponential for each score and a logarithm for many."""

import math

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.kernels.backend import kernel, prange

VECTOR_MATH = {"contract", "reassoc", "nsz", "arcp"}  # not "nnan": a NaN has to reach the loss
TERMS_PER_LOGARITHM = 64  # each factor is at most 2, so their product fits a float32
NEGLIGIBLE = 60.0  # e⁻⁶⁰ stays clear of subnormal numbers, in the products that follow as well
C0, C1, C2, C3, C4, C5, C6 = (np.float32(math.log(2) ** power / math.factorial(power)) for power in range(7))  # of 2ˣ


@kernel(fastmath=VECTOR_MATH, error_model="numpy")
def _decay(distance: np.float32) -> np.float32:
    """exp(-distance), as a power of two times a polynomial. libm's own would not vectorise."""
    exponent = min(distance, np.float32(NEGLIGIBLE)) * np.float32(-1 / math.log(2))
    whole = np.floor(exponent + np.float32(0.5))
    rest = exponent - whole
    total = C0 + rest * (C1 + rest * (C2 + rest * (C3 + rest * (C4 + rest * (C5 + rest * C6)))))
    return total * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@kernel(fastmath=VECTOR_MATH, error_model="numpy")
def _stretch(scores: Floats) -> np.float32:
    # softplus(x) = max(x, 0) + log(1 + exp(-|x|))
    one, linear, product = np.float32(1), np.float32(0), np.float32(1)
    for at in range(len(scores)):
        score = scores[at]
        small = _decay(abs(score))
        linear += score * np.float32(score > 0)  # a choice here would stop the vectoriser
        product *= one + small
        scores[at] = (small if score < 0 else one) / (one + small)
    return linear + np.log(product)


@kernel(parallel=True)
def softplus_to_sigmoid(scores: Floats, sums: Floats) -> None:
    """Set `sums` to each row's Σ softplus, and replace the finite scores by their sigmoids."""
    for row in prange(len(scores)):
        sums[row] = 0
        for start in range(0, scores.shape[1], TERMS_PER_LOGARITHM):
            sums[row] += _stretch(scores[row, start : start + TERMS_PER_LOGARITHM])
