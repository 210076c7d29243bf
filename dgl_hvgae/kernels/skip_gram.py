"""Skip-gram with negative sampling (Mikolov et al., 2013), on walks, with word2vec's usual settings.

The nodes of one window share their negatives (Ji et al., 2016), which keeps the rows that a step changes in the cache.
It runs on one thread: more would race on the weights, and a seed would no longer fix the result.
"""

from typing import Any

import numpy as np
import torch
from numba import types

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel
from dgl_hvgae.kernels.simd import (
    FAST,
    SCALAR,
    VECTOR,
    address,
    emit_dots,
    intrinsic,
    load,
    prefetch,
    spread,
    store,
    sweep,
)

NEGATIVES, NOISE_POWER = 5, 0.75
ANSWERS = 1 + NEGATIVES
FREQUENT_SHARE = 1e-3  # a node with a larger share of all visits is skipped now and then
FIRST_RATE, LAST_RATE = 0.025, 1e-4
NOISE_SLOTS_PER_NODE, FEWEST_NOISE_SLOTS = 16, 1 << 16
SIGMOID_REACH, SIGMOID_STEPS = 6, 64  # its table covers this far from 0, in this many steps to a unit
SIGMOID = 1 / (1 + np.exp(-np.linspace(-SIGMOID_REACH, SIGMOID_REACH, 2 * SIGMOID_REACH * SIGMOID_STEPS + 1)))
SIGMOID[[0, -1]] = 0, 1
MIDDLE_SLOT = np.float32(len(SIGMOID) / 2)


class SkipGram:
    """`vectors` has a row for each node, which stays zero for a node that is never visited."""

    def __init__(self, visits: Floats, dimensions: int, window: int, rng: np.random.Generator) -> None:
        self.window, self.rng = window, rng
        # torch's memory starts on a cache line, and NumPy's does not.
        self.vectors, self._outputs = (torch.zeros(len(visits), dimensions).numpy() for _ in range(2))
        self.vectors[visits > 0] = rng.uniform(-1, 1, (np.count_nonzero(visits), dimensions)) / dimensions
        rarity = FREQUENT_SHARE * visits.sum() / np.maximum(visits, 1)
        self._kept_share = np.sqrt(rarity) + rarity
        slots = max(NOISE_SLOTS_PER_NODE * len(visits), FEWEST_NOISE_SLOTS)
        noise = np.cumsum(visits**NOISE_POWER)
        self._noise = np.searchsorted(noise, (np.arange(slots) + 0.5) / slots * noise[-1]).astype(np.int32)

    def learn(self, walks: Ints, done: float, done_after: float) -> None:
        """One pass over (walks, length). The rate falls with the share of all training that is done."""
        is_kept = self.rng.random(walks.shape, np.float32) < self._kept_share[walks]
        nodes, starts = walks[is_kept], np.append(0, np.cumsum(is_kept.sum(axis=1)))
        negatives = self._noise[self.rng.integers(len(self._noise), size=(len(nodes), NEGATIVES), dtype=np.int32)]
        answers = np.column_stack([nodes.astype(np.int64), negatives])
        reach = self.rng.integers(1, self.window + 1, len(nodes))
        rates = FIRST_RATE + (LAST_RATE - FIRST_RATE) * np.linspace(done, done_after, len(walks))
        _descend(self.vectors, self._outputs, answers, starts, reach, rates, SIGMOID.astype(np.float32))


@kernel
def _descend(
    vectors: Floats, outputs: Floats, answers: Ints, starts: Ints, reach: Ints, rates: Floats, sigmoid: Floats
) -> None:
    """Each row of `answers` is a step's node and then its negatives; the nodes around it learn to tell them apart."""
    width, offsets = vectors.shape[1], np.empty(ANSWERS, np.int64)
    terms, gains = np.empty(ANSWERS, np.float32), np.empty(ANSWERS, np.float32)
    for walk in range(len(rates)):
        for step in range(starts[walk], starts[walk + 1]):
            for at in range(ANSWERS):
                prefetch(outputs, answers[min(step + 1, len(answers) - 1), at] * width, width)
                offsets[at] = answers[step, at] * width
                gains[at] = rates[walk] * (at == 0 or answers[step, at] != answers[step, 0])
            for other in range(max(step - reach[step], starts[walk]), min(step + reach[step] + 1, starts[walk + 1])):
                if other != step:
                    start = answers[other, 0] * width
                    _dots(vectors, start, outputs, offsets, terms, width)
                    for at in range(ANSWERS):
                        slot = min(max(int(terms[at] * np.float32(SIGMOID_STEPS) + MIDDLE_SLOT), 0), len(sigmoid) - 1)
                        terms[at] = gains[at] * (np.float32(at == 0) - sigmoid[np.uint64(slot)])
                    _exchange(vectors, start, outputs, offsets, terms, width)


def _addresses(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, list[Any], list[Any]]:
    """Of the vector, of each output and of each term, for the two intrinsics below."""

    def inside(argument: int, offset: Any) -> Any:
        return address(context, builder, signature.args[argument], args[argument], offset)

    places = [args[1].type(at) for at in range(ANSWERS)]
    outputs = [inside(2, builder.load(inside(3, place))) for place in places]
    return inside(0, args[1]), outputs, [inside(4, place) for place in places]


@intrinsic
def _dots(_: Any, vectors: Any, start: Any, outputs: Any, offsets: Any, terms: Any, width: Any) -> Any:
    """Sets each term to the product of the vector at `start` with the output at its offset."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, others, results = _addresses(context, builder, signature, args)
        for result, product in zip(results, emit_dots(builder, vector, others, args[5]), strict=True):
            builder.store(product, result)

    return types.void(vectors, types.intp, outputs, offsets, terms, types.intp), emit


@intrinsic
def _exchange(_: Any, vectors: Any, start: Any, outputs: Any, offsets: Any, terms: Any, width: Any) -> Any:
    """The vector at `start` and the output at each offset add each other, times that offset's term."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, others, slopes = _addresses(context, builder, signature, args)
        scalars = [builder.load(slope) for slope in slopes]
        factors = {SCALAR: scalars, VECTOR: [spread(builder, scalar) for scalar in scalars]}

        def step(index: Any, kind: Any) -> None:
            before = after = load(builder, vector, index, kind)
            for other, factor in zip(others, factors[kind], strict=True):
                output = load(builder, other, index, kind)
                after = builder.fadd(after, builder.fmul(factor, output, flags=FAST), flags=FAST)
                store(builder, other, index, builder.fadd(output, builder.fmul(factor, before, flags=FAST), flags=FAST))
            store(builder, vector, index, after)

        sweep(builder, args[5], step)

    return types.void(vectors, types.intp, outputs, offsets, terms, types.intp), emit
