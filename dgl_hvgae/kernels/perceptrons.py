"""The forward pass of an `EvidenceDecoder`, a tile of pairs at a time. A pair's score does not depend on its batch."""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.vectors import WIDTH, put, row, zeros

PAIRS_PER_THREAD = 1024


class Perceptrons(NamedTuple):
    """M members of three layers. A weight is (M, outputs, inputs), and a bias (M, outputs)."""

    lowest: Floats
    highest: Floats
    centre: Floats
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]


@kernel(fastmath=True)
def _linear(weights: Floats, biases: Floats, inputs: Floats, out: Floats) -> None:
    """Two outputs at once, which keeps the registers full."""
    for one in range(0, len(weights), 2):
        other = min(one + 1, len(weights) - 1)
        first, second = zeros() + biases[one], zeros() + biases[other]
        for column in range(weights.shape[1]):
            values = row(inputs, column)
            first, second = first + values * weights[one, column], second + values * weights[other, column]
        put(out, one, first)
        put(out, other, second)


@kernel(fastmath={"contract"}, error_model="numpy")
def _silu(values: Floats) -> None:
    """exp(-x) is a short series to the 64th power, because a call to exp would keep the loop from being vectorised."""
    one, limit = np.float32(1), np.float32(20)
    for at in range(len(values)):
        t = values[at] if values[at] < limit else limit
        t = (t if t > -limit else -limit) * np.float32(-1 / 64)
        power = np.float32(1 / 24) + t * (np.float32(1 / 120) + t * np.float32(1 / 720))
        power = one + t * (one + t * (np.float32(1 / 2) + t * (np.float32(1 / 6) + t * power)))
        for _ in range(6):
            power *= power
        values[at] /= one + power


@kernel(error_model="numpy")
def _mean_logits(network: Perceptrons, features: Floats, out: Floats, first: int, stride: int) -> None:
    lowest, highest, centre, weights, biases = network
    inputs, bounded = np.zeros((len(centre), WIDTH), np.float32), np.empty(len(centre), np.float32)
    wide, narrow = np.empty(biases[0].shape[1] * WIDTH, np.float32), np.empty(biases[1].shape[1] * WIDTH, np.float32)
    logits, share = np.empty(WIDTH, np.float32), np.float32(1 / len(biases[0]))
    for start in range(first * WIDTH, len(out), stride * WIDTH):
        count = min(WIDTH, len(out) - start)
        for pair in range(count):
            for column in range(len(centre)):
                value = features[start + pair, column]  # the comparisons let a NaN through
                value = lowest[column] if value < lowest[column] else value
                bounded[column] = (highest[column] if value > highest[column] else value) - centre[column]
            for column in range(len(centre)):
                inputs[column, pair] = bounded[column]
        for member in range(len(biases[0])):
            _linear(weights[0][member], biases[0][member], inputs, wide)
            _silu(wide)
            _linear(weights[1][member], biases[1][member], wide, narrow)
            _silu(narrow)
            _linear(weights[2][member], biases[2][member], narrow, logits)
            for pair in range(count):
                out[start + pair] += share * logits[pair]


def mean_logits(network: Perceptrons, features: Floats) -> Floats:
    """(n,) from the first columns of (n, columns)."""
    out = np.zeros(len(features), np.float32)
    run_strided(_mean_logits, network, np.ascontiguousarray(features), out, rows=len(out) // PAIRS_PER_THREAD)
    return out
