"""Walks along typed paths from one node at a time, in bounded work and with no nodes × nodes product.

Each path is measured in four ways at once:

0. the probability of a random walk;
1. the same with both ends of each link damped by √degree, which for two steps is a cosine;
2. that cosine sharpened before the last step, so that a few close neighbours outweigh many far ones;
3. the number of paths, each counted as the product of its links' weights.

A walk is pushed forward, and past its budget it drops the least likely moves, those out of hubs. Its last step can
then be pulled in full from the few candidates that are asked about.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.scratch import zeroed
from dgl_hvgae.kernels.simd import fetch
from dgl_hvgae.kernels.steps import Moves, Steps

MEASURES = 4
PULLED_LINKS = 64  # of one candidate; an even sample stands for more
AHEAD = 8  # how many rows before its use a row is asked for
TINY = np.float32(1e-30)


class Walked(NamedTuple):
    values: Floats  # (pairs, paths, MEASURES), as pushed
    best: Floats  # (sources, paths, MEASURES), over the candidates
    total: Floats  # (sources, paths): the probability of ending at any candidate
    pulled: Floats  # as `values`, with the whole last step

    @classmethod
    def empty(cls, pairs: int, sources: int, moves: Moves) -> "Walked":
        paths = len(moves.paths)
        shapes = (pairs, paths, MEASURES), (sources, paths, MEASURES), (sources, paths)
        values, best, total = (np.zeros(shape, np.float32) for shape in shapes)
        return cls(values, best, total, np.zeros_like(values) if moves.pulled_by.max() >= 0 else values)


class Trace(NamedTuple):
    """Where one path ended, and what its last step sent from where."""

    counts: Ints  # of the ends, of the senders, and 1 if some of those were dropped
    ends: Ints
    values: Floats
    senders: Ints
    sent: Floats


@kernel
def _arrays_of(steps: Steps, step: int) -> tuple[Ints, Ints, Floats, np.uint64]:
    """A step's `indptr`, `indices` and `weights`, and 0 or 1: what a link's number is multiplied by in `weights`."""
    first_row, first_link, _, first_weight = steps.bounds[step]
    spacing = np.uint64(steps.bounds[step + 1, 3] - first_weight > 1)
    return steps.indptr[first_row:], steps.indices[first_link:], steps.weights[first_weight:], spacing


@kernel
def new_traces(moves: Moves, count: int) -> list[Trace]:
    """They share one allocation, which the C library keeps from call to call."""
    most = (min(moves.widest, moves.budget) + MEASURES) // MEASURES * MEASURES
    memory, traces = np.empty((count, 2, most * (MEASURES + 1)), np.float32), []
    for at in range(count):
        ends, senders = memory[at, 0, :most].view(np.uint32), memory[at, 1, :most].view(np.uint32)
        values, sent = memory[at, 0, most:].reshape(most, MEASURES), memory[at, 1, most:].reshape(most, MEASURES)
        traces.append(Trace(np.zeros(3, np.int64), ends, values, senders, sent))
    return traces


@kernel(fastmath=True)
def _drop_unlikely(spans: Ints, sent: Floats, budget: int) -> None:
    """Empty the spans of links whose moves are least likely, until the rest fit the budget."""
    work = np.zeros(256, np.int64)
    levels = np.empty(len(spans), np.int64)
    for at in range(len(spans)):
        levels[at] = min(255, int(-4 * np.log2(min(sent[at, 0], np.float32(1)) + TINY)))
        work[levels[at]] += spans[at, 1] - spans[at, 0]
    cut, left = 0, budget
    while cut < 255 and work[cut] <= left:
        left -= work[cut]
        cut += 1
    for at in range(len(spans)):
        degree = spans[at, 1] - spans[at, 0]
        if levels[at] == cut and degree <= left:
            left -= degree
        elif levels[at] >= cut:
            spans[at, 0] = spans[at, 1] = 0


@kernel(fastmath=True, error_model="numpy")
def _leave(indptr: Ints, trace: Trace, depth: int, is_last: bool, budget: int) -> Ints:
    """Turn the ends into senders, and return the span of links that each is to follow."""
    counts, ends, values, senders, sent = trace
    spans, count, work = np.empty((counts[0], 2), np.uint32), 0, 0
    for at in range(counts[0]):
        first, last = indptr[ends[at]], indptr[ends[at] + np.uint32(1)]
        spans[count, 0], spans[count, 1], senders[count] = first, last, ends[at]
        share, sharp = np.float32(1) / np.float32(max(last - first, 1)), values[at, 2]
        if is_last:
            sharp = (sharp * sharp) * (sharp * sharp) + TINY
        else:
            sharp *= np.sqrt(share) if depth == 0 else np.float32(1) / np.log2(np.float32(1 + max(last - first, 1)))
        sent[count, 0], sent[count, 1] = values[at, 0] * share + TINY, values[at, 1] * np.sqrt(share)
        sent[count, 2], sent[count, 3] = sharp, values[at, 3]
        is_kept = values[at, 0] != 0 and first != last
        count += is_kept
        work += (last - first) * is_kept
    counts[1], counts[2] = count, work > budget
    if work > budget and depth == 0:
        spans[0, 1] = spans[0, 0] + budget
    elif work > budget:
        _drop_unlikely(spans[:count], sent, budget)
    return spans[:count]


@kernel(fastmath=True, error_model="numpy")
def walk(moves: Moves, path: int, source: int, known: Ints, sums: Floats, trace: Trace) -> None:
    """Fill `trace`. A known link gets a negative probability. `sums` is zero before and after.

    A source below 0 is row `-1 - source` of `moves.opening`, and no node of the graph.
    """
    counts, ends, values, _, sent = trace
    counts[0], ends[0], values[0] = 1, max(source, -1 - source), 1
    for depth in range(moves.paths.shape[1] - 1):
        step, is_last = moves.paths[path, depth], moves.paths[path, depth + 1] < 0
        if step < 0:
            break
        indptr, indices, weights, spacing = _arrays_of(moves.steps if depth else moves.opening, step)
        damping = moves.steps.damping[moves.steps.bounds[step, 2] :]
        spans, count = _leave(indptr, trace, depth, is_last, moves.budget), np.uint64(0)
        for at in range(len(spans)):
            later = np.uint64(spans[min(at + AHEAD, len(spans) - 1), 0])
            fetch(indices, later)
            fetch(weights, later * spacing)
            chance, damped, sharp, paths = sent[at, 0], sent[at, 1], sent[at, 2], sent[at, 3]
            for link in range(np.uint64(spans[at, 0]), np.uint64(spans[at, 1])):
                node = indices[link]
                ends[count] = node
                count += np.uint64(sums[node, 0] == 0)
                sums[node, 0] += chance
                sums[node, 1] += damped
                sums[node, 2] += sharp
                sums[node, 3] += paths * weights[link * spacing]
        if is_last:
            for linked in known:
                sums[linked, 0] = -sums[linked, 0]
        elif moves.comes_home[step] and source >= 0:
            sums[source, 0] = 0  # a walk through its own start only repeats a shorter path
        for at in range(np.int64(count)):
            node = ends[at]
            values[at, 0], values[at, 1], values[at, 3] = sums[node, 0], sums[node, 1] * damping[node], sums[node, 3]
            if is_last:
                values[at, 2] = np.sqrt(np.sqrt(sums[node, 2]))
            else:
                values[at, 2] = sums[node, 2] * damping[node] if depth else sums[node, 2]
            sums[node, 0] = sums[node, 1] = sums[node, 2] = sums[node, 3] = 0
        if is_last:
            for linked in known:
                sums[linked, 0] = 0
        counts[0] = count


@kernel(fastmath=True)
def summarise(trace: Trace, best: Floats) -> np.float32:
    """Fill `best`, and return the total probability. Known links do not count."""
    total = chance = damped = sharp = paths = np.float32(0)
    values = trace.values
    for at in range(trace.counts[0]):
        if values[at, 0] > 0:
            total += values[at, 0]
            chance, damped = max(chance, values[at, 0]), max(damped, values[at, 1])
            sharp, paths = max(sharp, values[at, 2]), max(paths, values[at, 3])
    best[0], best[1], best[2], best[3] = chance, damped, sharp, paths
    return total


@kernel(fastmath=True, error_model="numpy")
def gains_of(trace: Trace, best: Floats, weights: Floats) -> Floats:
    """For each end, the sum over the measures of `weights` · √(value / best)."""
    scales, values, gains = weights / np.sqrt(best + TINY), trace.values, np.empty(trace.counts[0], np.float32)
    a, b, c, d = scales[0], scales[1], scales[2], scales[3]
    for at in range(len(gains)):
        first_two = a * np.sqrt(abs(values[at, 0])) + b * np.sqrt(values[at, 1])
        gains[at] = first_two + c * np.sqrt(values[at, 2]) + d * np.sqrt(abs(values[at, 3]))
    return gains


@kernel(fastmath=True, error_model="numpy")
def _pull(steps: Steps, last: int, back: int, trace: Trace, asked: Ints, sums: Floats, out: Floats) -> None:
    """Fill `out` (asked, MEASURES) with all that the senders send along the step `last`, which `back` undoes."""
    senders, sent = trace.senders[: trace.counts[1]], trace.sent
    for at, node in enumerate(senders):
        sums[node, 0], sums[node, 1], sums[node, 2], sums[node, 3] = sent[at, 0], sent[at, 1], sent[at, 2], sent[at, 3]
    indptr, indices, weights, spacing = _arrays_of(steps, back)
    damping = steps.damping[steps.bounds[last, 2] :]
    for candidate in asked:
        fetch(indices, indptr[candidate])
    for at, candidate in enumerate(asked):
        first, degree = indptr[candidate], indptr[candidate + 1] - indptr[candidate]
        stride = 1 + (degree - 1) // PULLED_LINKS if degree else 1
        chance = damped = sharp = paths = np.float32(0)
        for link in range(np.uint64(first), np.uint64(first + degree), np.uint64(stride)):
            node = indices[link]
            chance, damped, sharp = chance + sums[node, 0], damped + sums[node, 1], sharp + sums[node, 2]
            paths += sums[node, 3] * weights[link * spacing]
        out[at, 0], out[at, 1] = chance * stride, damped * stride * damping[candidate]
        out[at, 2], out[at, 3] = np.sqrt(np.sqrt(sharp * stride)), paths * stride
    for node in senders:
        sums[node, 0] = sums[node, 1] = sums[node, 2] = sums[node, 3] = 0


@kernel
def measure(
    moves: Moves, path: int, trace: Trace, asked: Ints, first: int, slot: Ints, sums: Floats, out: Walked
) -> None:
    """Fill the pairs of `out` from `first` on. `slot` holds, for each of `asked`, its place among them plus 1."""
    values, pulled = out.values[first:][:, path], out.pulled[first:][:, path]
    for at in range(trace.counts[0]):
        place = slot[trace.ends[at]] - 1
        if place >= 0:
            for each in range(MEASURES):
                values[place, each] = abs(trace.values[at, each])
                pulled[place, each] = values[place, each]
    if trace.counts[2] and moves.pulled_by[path] >= 0:
        last = moves.paths[path, np.argmin(moves.paths[path]) - 1]
        _pull(moves.steps, last, moves.pulled_by[path], trace, asked, sums, pulled)


@kernel
def scratch_of(moves: Moves, scratch: Floats) -> tuple[Floats, Ints]:
    """One thread's `zeroed(scratch_size(moves))` as sums and as slots, both by node."""
    size = moves.widest * MEASURES
    return scratch[:size].reshape(moves.widest, MEASURES), scratch[size:].view(np.int32)


def scratch_size(moves: Moves) -> int:
    return moves.widest * (MEASURES + 1)


@kernel
def _walk_to(
    moves: Moves,
    sources: Ints,
    known_at: Ints,
    known: Ints,
    asked_at: Ints,
    asked: Ints,
    out: Walked,
    scratch: Floats,
    first: int,
    stride: int,
) -> None:
    (sums, slot), trace = scratch_of(moves, scratch[first]), new_traces(moves, np.int64(1))[0]
    for row in range(first, len(sources), stride):
        linked, wanted = known[known_at[row] : known_at[row + 1]], asked[asked_at[row] : asked_at[row + 1]]
        for place, node in enumerate(wanted):
            slot[node] = place + 1
        for path in range(len(moves.paths)):
            walk(moves, path, sources[row], linked, sums, trace)
            out.total[row, path] = summarise(trace, out.best[row, path])
            measure(moves, path, trace, wanted, asked_at[row], slot, sums, out)
        for node in wanted:
            slot[node] = 0


def walk_to(moves: Moves, sources: Ints, known: sp.csr_matrix, asked_at: Ints, asked: Ints) -> Walked:
    """The measures from each source to its distinct targets `asked[asked_at[i]:asked_at[i + 1]]`."""
    out, asked = Walked.empty(len(asked), len(sources), moves), asked.astype(np.int32, copy=False)
    with zeroed(scratch_size(moves)) as scratch:
        arguments = moves, sources, known.indptr, known.indices, asked_at, asked, out, scratch
        run_strided(_walk_to, *arguments, rows=len(sources))
    return out


@kernel(fastmath=True, error_model="numpy")
def _walk_features(walked: Walked, at: Ints, faintest: np.float32, out: Floats, first: int, stride: int) -> None:
    paths, one = walked.best.shape[1], np.float32(1)
    width = paths * MEASURES
    values, pulled = walked.values.reshape(-1, width), walked.pulled.reshape(-1, width)
    scales, reach = np.empty(width, np.float32), np.empty(2 * paths, np.float32)
    for row in range(first, len(walked.best), stride):
        for path in range(paths):
            reach[path] = np.log1p(walked.best[row, path, 2] / faintest)
            reach[paths + path] = np.log1p(walked.total[row, path] / faintest)
            for each in range(MEASURES):
                scales[path * MEASURES + each] = one / (walked.best[row, path, each] + TINY)
        for pair in range(at[row], at[row + 1]):
            for column in range(width):
                out[pair, column] = np.sqrt(min(values[pair, column] * scales[column], np.float32(4)))
            for column in range(width):
                value = pulled[pair, column]
                out[pair, width + column] = np.log(one + min(value, np.float32(1e24)) / faintest) if value else value
            for column in range(len(reach)):
                out[pair, 2 * width + column] = reach[column]


def walk_features(walked: Walked, asked_at: Ints, faintest: float) -> Floats:
    """For each pair: √(value / best), then log(1 + x / `faintest`) of the pulled values, the best and the total."""
    out = np.empty((len(walked.values), 2 * walked.total.shape[1] * (MEASURES + 1)), np.float32)
    run_strided(_walk_features, walked, asked_at, np.float32(faintest), out, rows=len(walked.total))
    return out
