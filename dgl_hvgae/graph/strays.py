"""Rows whose times lie far from all the others, as a blank that became 1970 or a placeholder in 2099 does."""

import math

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Mask

MOST_STRAYS = 0.1  # the share at either end that can be stray: of the rows, or of the distinct times
# A silence sets rows apart if it is this many times the longest among the other rows, and longer than a horizon.
LEAST_SILENCES = 3
MOST_OF_EXPECTED = 0.02  # of the rows that would have filled the silence at the usual rate
TIMES_SAMPLED = 10_000


def bulk(times: Floats) -> Floats:
    """An even sample of the times without its strays, by which to judge their unit."""
    some = times[:: len(times) // TIMES_SAMPLED + 1]
    return some[~find_strays(some, 0)] if len(some) else some


def find_strays(times: Floats, horizon: float) -> Mask:
    """The few rows beyond a silence that is long, both for these times and for the `horizon`."""
    moments, counts = np.unique(times, return_counts=True)
    so_far = np.cumsum(counts)
    low, high = np.searchsorted(so_far, [MOST_STRAYS * len(times), (1 - MOST_STRAYS) * len(times)])
    # A placeholder may be in any share of the rows, but it is only one of the times.
    outer = math.ceil(MOST_STRAYS * (len(moments) - 1))
    low, high = max(low, outer), min(high, len(moments) - 1 - outer)
    if low >= high:
        return np.zeros(len(times), bool)
    gaps, rate = np.diff(moments), (so_far[high] - so_far[low]) / (moments[high] - moments[low])
    is_silence = gaps > max(LEAST_SILENCES * gaps[low:high].max(), horizon)
    beyond = np.where(moments < moments[low], so_far, len(times) - so_far)[:-1]
    cuts = np.flatnonzero(is_silence & (beyond <= np.maximum(MOST_OF_EXPECTED * rate * gaps, 1)))
    first, last = cuts[cuts < low].max(initial=-1) + 1, cuts[cuts >= high].min(initial=len(gaps))
    return (times < moments[first]) | (times > moments[last])
