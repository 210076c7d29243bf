"""Uniform negative sampling that avoids the training links."""

import numpy as np

from dgl_hvgae.graph.arrays import Ints, Mask
from dgl_hvgae.kernels.backend import kernel, prange

MOST_TRIES = 32


@kernel
def _random_bits(seed: np.uint64, counter: np.int64) -> np.uint64:
    """SplitMix64. Each draw depends on its number alone, and so not on the threads."""
    bits = seed + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _is_free(indptr: Ints, higher: Ints, source: int, target: int) -> bool:
    """Whether these are two nodes, and no training link."""
    low, high = min(source, target), max(source, target)
    start, stop = indptr[low], indptr[low + 1]
    while start < stop:
        middle = (start + stop) // 2
        if higher[middle] < high:
            start = middle + 1
        else:
            stop = middle
    return low != high and (start == indptr[low + 1] or higher[start] != high)


@kernel
def are_free(indptr: Ints, higher: Ints, source: Ints, target: Ints) -> Mask:
    free = np.empty(len(source), np.bool_)
    for at in range(len(source)):
        free[at] = _is_free(indptr, higher, source[at], target[at])
    return free


@kernel(parallel=True)
def draw_negatives(seed: np.uint64, regions: Ints, bounds: Ints, indptr: Ints, higher: Ints, pairs: Ints) -> None:
    half = np.uint64(32)
    for at in prange(len(regions)):
        region = regions[at]
        pairs[0, at] = -1
        for attempt in range(MOST_TRIES):
            bits = _random_bits(seed, np.int64(at) * MOST_TRIES + attempt)
            source = bounds[region, 0] + (np.int64(bits >> half) * bounds[region, 1] >> 32)
            target = bounds[region, 2] + (np.int64(bits << half >> half) * bounds[region, 3] >> 32)
            if _is_free(indptr, higher, source, target):
                pairs[0, at], pairs[1, at] = source, target
                break
