"""Walks along typed paths from one node at a time, in bounded work and with no nodes × nodes product.

Each path is measured in four ways at once:

0. the probability of a random walk;
1. the same with both ends of each link damped by √degree, which for two steps is a cosine;
2. that cosine sharpened before the last step, so that a few close neighbours outweigh many far ones;
3. the number of paths, each counted as the product of its links' weights.

A walk is pushed forward, and past its budget it drops the least likely moves, those out of hubs. Its last step can
then be pulled in full from the few candidates that are asked about.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.scratch import zeroed
from dgl_hvgae.kernels.simd import fetch
from dgl_hvgae.kernels.top_k import offer

MEASURES = 4
STEP_BUDGET = 100_000  # links followed in one step
PULLED_LINKS = 64  # of one candidate; an even sample stands for more
AHEAD = 8  # how many rows before its use a row is asked for
TINY = np.float32(1e-30)


class Steps(NamedTuple):
    """The CSR matrices of several steps, end to end."""

    bounds: Ints  # (steps + 1, 4): where each starts in `indptr`, in `indices`, in `damping` and in `weights`
    indptr: Ints
    indices: Ints
    weights: Floats  # a step whose weights are all 1 has just one
    damping: Floats  # 1 / √degree of each column

    def matrix(self, step: int) -> sp.csr_matrix:
        """One step's matrix, which shares these arrays."""
        rows, links, columns, weights = map(slice, *self.bounds[step : step + 2].tolist())
        data, count = self.weights[weights], links.stop - links.start
        arrays = (
            data if len(data) == count else np.broadcast_to(data, count),
            self.indices[links].view(np.int32),
            self.indptr[rows],
        )
        matrix = sp.csr_matrix((rows.stop - rows.start - 1, columns.stop - columns.start), dtype=np.float32)
        matrix.data, matrix.indices, matrix.indptr = arrays  # the constructor would copy views of larger arrays
        return matrix


class Moves(NamedTuple):
    """Paths through `steps`. Their first step is read from `opening`, which differs only for nodes of no graph."""

    steps: Steps
    opening: Steps
    paths: Ints  # (paths, longest + 1) step numbers, padded with -1
    comes_home: Mask  # (steps,) whether it ends among the nodes where the paths start
    pulled_by: Ints  # (paths,) the step that undoes its last one, or -1 if it is never pulled
    budget: int
    widest: int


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


def pack_steps(matrices: Sequence[sp.csr_matrix]) -> Steps:
    weights = [matrix.data[:1] if (matrix.data == 1).all() else matrix.data for matrix in matrices]
    sizes = [(0, 0, 0, 0)]
    for matrix, data in zip(matrices, weights, strict=True):
        sizes.append((matrix.shape[0] + 1, matrix.nnz, matrix.shape[1], len(data)))
    degrees = np.concatenate([np.bincount(matrix.indices, minlength=matrix.shape[1]) for matrix in matrices])
    return Steps(
        np.cumsum(sizes, axis=0, dtype=np.int64),
        np.concatenate([matrix.indptr for matrix in matrices], dtype=np.int32),
        np.concatenate([matrix.indices for matrix in matrices], dtype=np.int32).view(np.uint32),
        np.concatenate(weights, dtype=np.float32),
        np.maximum(degrees, 1).astype(np.float32) ** np.float32(-0.5),
    )


def opened_by(moves: Moves, rows: Sequence[tuple[Ints, Floats]]) -> Moves:
    """The moves of the source -1, whose indices and weights in each step are given."""
    counts = np.array([len(indices) for indices, _ in rows], np.int32)
    bounds, indptr = np.zeros((len(rows) + 1, 4), np.int64), np.zeros(2 * len(rows), np.int32)
    bounds[:, 0], bounds[1:, 1::2], indptr[1::2] = np.arange(0, len(indptr) + 1, 2), counts.cumsum()[:, None], counts
    indices = np.concatenate([indices for indices, _ in rows], dtype=np.int32).view(np.uint32)
    opening = Steps(
        bounds, indptr, indices, np.concatenate([each for _, each in rows], dtype=np.float32), moves.steps.damping
    )
    for array, like in zip(opening, moves.steps, strict=True):
        array.flags.writeable = like.flags.writeable  # a type of its own would be compiled again
    return moves._replace(opening=opening)


def moves_along(
    steps: Steps,
    comes_home: Sequence[bool],
    paths: Sequence[Sequence[int]],
    budget: int = STEP_BUDGET,
    pulled_by: Sequence[int] | None = None,
) -> Moves:
    padded = np.full((len(paths), max(map(len, paths), default=1) + 1), -1, np.int64)
    for row, path in zip(padded, paths, strict=True):
        row[: len(path)] = path
    pulled = np.array([-1] * len(paths) if pulled_by is None else pulled_by, np.int64)
    widest = int(np.diff(steps.bounds[:, ::2], axis=0).max())
    return Moves(steps, steps, padded, np.array(comes_home, bool), pulled, budget, widest)


@kernel
def _arrays_of(steps: Steps, step: int) -> tuple[Ints, Ints, Floats, np.uint64]:
    """A step's `indptr`, `indices` and `weights`, and 0 or 1: what a link's number is multiplied by in `weights`."""
    first_row, first_link, _, first_weight = steps.bounds[step]
    spacing = np.uint64(steps.bounds[step + 1, 3] - first_weight > 1)
    return steps.indptr[first_row:], steps.indices[first_link:], steps.weights[first_weight:], spacing


@kernel
def new_trace(moves: Moves) -> Trace:
    most = min(moves.widest, moves.budget) + 1
    ends, senders = np.empty(most, np.uint32), np.empty(most, np.uint32)
    values, sent = np.empty((most, MEASURES), np.float32), np.empty((most, MEASURES), np.float32)
    return Trace(np.zeros(3, np.int64), ends, values, senders, sent)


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
    (sums, slot), trace = scratch_of(moves, scratch[first]), new_trace(moves)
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


@kernel
def _add_walks(
    moves: Moves,
    sources: Ints,
    known_at: Ints,
    known: Ints,
    weights: Floats,
    rows: Floats,
    scratch: Floats,
    first: int,
    stride: int,
) -> None:
    sums, trace, best = scratch_of(moves, scratch[first])[0], new_trace(moves), np.empty(MEASURES, np.float32)
    for row in range(first, len(sources), stride):
        for path in range(len(moves.paths)):
            walk(moves, path, sources[row], known[known_at[row] : known_at[row + 1]], sums, trace)
            summarise(trace, best)
            for at, gain in enumerate(gains_of(trace, best, weights[path])):
                rows[row, trace.ends[at]] += gain


def add_walks(moves: Moves, sources: Ints, known: sp.csr_matrix, weights: Floats, rows: Floats) -> None:
    """Add to `rows` the sum over paths and measures of `weights` · √(value / the source's best)."""
    with zeroed(scratch_size(moves)) as scratch:
        run_strided(_add_walks, moves, sources, known.indptr, known.indices, weights, rows, scratch, rows=len(sources))


@kernel
def _nearest(
    moves: Moves,
    columns: Ints,
    which: int,
    damping: Floats,
    best: Ints,
    cosines: Floats,
    scratch: Floats,
    first: int,
    stride: int,
) -> None:
    sums, trace = scratch_of(moves, scratch[first])[0], new_trace(moves)
    for row in range(first, len(columns), stride):
        node = columns[row]
        walk(moves, 0, node, np.full(1, node, np.int32), sums, trace)
        shared = np.empty(trace.counts[0], np.float32)
        for at in range(len(shared)):
            shared[at] = (
                trace.values[at, which] * np.sign(trace.values[at, 0]) * (damping[trace.ends[at]] * damping[node])
            )
        offer(shared, 0, best[row], cosines[row])
        for at in range(best.shape[1]):
            if best[row, at] >= 0:
                best[row, at] = trace.ends[best[row, at]]


def nearest(matrix: sp.csr_matrix, count: int, columns: Ints | None = None) -> sp.csr_matrix:
    """For each of `columns`, or of all, the `count` others that share most of its rows, with the cosine⁴."""
    damping = (2 + matrix.getnnz(axis=0)).astype(np.float32) ** np.float32(-0.5)
    found = _best_columns(matrix, columns, count, 3, damping, STEP_BUDGET)
    found.data **= 4
    return found


def neighbours(matrix: sp.csr_matrix, count: int, budget: int, columns: Ints | None = None) -> sp.csr_matrix:
    """For each of `columns`, the `count` others with the largest entries in NᵀN, where N is normalised by degrees.

    Unlike in `nearest`, a long row counts for little, so leaving those out for the `budget` changes little.
    """
    degrees = np.maximum(matrix.getnnz(axis=0), 1).astype(np.float32)
    damping = np.sqrt(degrees / (degrees + degrees.mean(dtype=np.float32)))  # one shared row proves little
    return _best_columns(matrix, columns, count, 1, damping, budget)


def _best_columns(
    matrix: sp.csr_matrix, columns: Ints | None, count: int, which: int, damping: Floats, budget: int
) -> sp.csr_matrix:
    """`which` is the measure that counts."""
    columns = np.arange(matrix.shape[1]) if columns is None else columns
    best, cosines = np.full((len(columns), count), -1, np.int32), np.zeros((len(columns), count), np.float32)
    moves = moves_along(pack_steps([matrix.T.tocsr(), matrix]), [False, False], [[0, 1]], budget)
    with zeroed(scratch_size(moves)) as scratch:
        run_strided(_nearest, moves, columns.astype(np.int64), which, damping, best, cosines, scratch)
    found = best >= 0
    arrays = cosines[found], best[found], np.append(0, np.cumsum(found.sum(1)))
    return sp.csr_matrix(arrays, (len(columns), matrix.shape[1]))
