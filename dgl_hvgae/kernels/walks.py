"""Walks along typed paths from one node at a time, in bounded work and with no nodes × nodes product.

Each path is measured in four ways at once:

0. the probability of a random walk;
1. the same with both ends of each link damped by √degree, which for two steps is a cosine;
2. that cosine sharpened before the last step, so that a few close neighbours outweigh many far ones;
3. the number of paths, each counted as the product of its links' weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.top_k import offer

MEASURES = 4
STEP_BUDGET = 100_000  # links followed in one step; past it, the least likely moves (those out of hubs) are dropped
TINY = np.float32(1e-30)


class Moves(NamedTuple):
    """The CSR matrices of several steps, end to end, and the paths through them."""

    first_row: Ints  # (steps,)
    first_column: Ints  # (steps,)
    comes_home: Mask  # (steps,) whether it ends among the nodes where the paths start
    indptr: Ints
    indices: Ints
    weights: Floats
    damping: Floats  # 1 / √degree of each column
    paths: Ints  # (paths, longest) step numbers, padded with -1
    widest: int


class Walked(NamedTuple):
    values: Floats  # (pairs, paths, MEASURES)
    best: Floats  # (sources, paths, MEASURES), over the candidates
    total: Floats  # (sources, paths): the probability of ending at any candidate


def pack(matrices: Sequence[sp.csr_matrix], comes_home: Sequence[bool], paths: Sequence[Sequence[int]]) -> Moves:
    def starts(sizes: Sequence[int]) -> Ints:
        return np.cumsum([0, *sizes[:-1]], dtype=np.int64)

    first_link = starts([matrix.nnz for matrix in matrices])
    degrees = np.concatenate([np.bincount(matrix.indices, minlength=matrix.shape[1]) for matrix in matrices])
    padded = np.full((len(paths), max(map(len, paths), default=1) + 1), -1)
    for row, path in zip(padded, paths, strict=True):
        row[: len(path)] = path
    return Moves(
        starts([matrix.shape[0] + 1 for matrix in matrices]),
        starts([matrix.shape[1] for matrix in matrices]),
        np.array(comes_home, bool),
        np.concatenate([matrix.indptr + first for matrix, first in zip(matrices, first_link, strict=True)]),
        np.concatenate([matrix.indices for matrix in matrices]).astype(np.uint32),
        np.concatenate([matrix.data for matrix in matrices]).astype(np.float32),
        np.maximum(degrees, 1).astype(np.float32) ** np.float32(-0.5),
        padded,
        max(max(matrix.shape) for matrix in matrices),
    )


@kernel
def _drop_unlikely(indptr: Ints, nodes: Ints, values: Floats, count: int) -> None:
    """Zero the frontier's nodes whose moves are least likely, until the rest fit the budget."""
    work = np.zeros(256, np.int64)
    levels = np.empty(count, np.int64)
    for at in range(count):
        degree = indptr[nodes[at] + 1] - indptr[nodes[at]]
        levels[at] = min(255, int(-4 * np.log2(min(values[at, 0] / max(degree, 1), 1) + TINY)))
        work[levels[at]] += degree
    cut, left = 0, STEP_BUDGET
    while cut < 255 and work[cut] <= left:
        left -= work[cut]
        cut += 1
    for at in range(count):
        degree = indptr[nodes[at] + 1] - indptr[nodes[at]]
        if levels[at] == cut and degree <= left:
            left -= degree
        elif levels[at] >= cut:
            values[at, 0] = 0


@kernel(fastmath=True, error_model="numpy")
def _walk(moves: Moves, path: Ints, source: int, known: Ints, sums: Floats, nodes: Ints, values: Floats) -> int:
    """Fill `nodes` and `values` with where the path ends, and count them. `sums` is zero before and after."""
    nodes[0], values[0], count = source, 1, 1
    for depth in range(len(path) - 1):
        if path[depth] < 0:
            break
        start = moves.first_row[path[depth]]
        indptr, damping = moves.indptr[start:], moves.damping[moves.first_column[path[depth]] :]
        indices, weights = moves.indices, moves.weights
        leaving = nodes[:count].copy()
        work = 0
        for node in leaving:
            work += indptr[node + 1] - indptr[node]
        if work > STEP_BUDGET:
            _drop_unlikely(indptr, nodes, values, count)
        is_last, count = path[depth + 1] < 0, 0
        for at in range(len(leaving)):
            first, last = indptr[leaving[at]], indptr[leaving[at] + 1]
            if values[at, 0] == 0 or first == last:
                continue
            share = np.float32(1) / np.float32(last - first)
            walk, damped, paths = values[at, 0] * share + TINY, values[at, 1] * np.sqrt(share), values[at, 3]
            sharp = values[at, 2]
            if is_last:
                sharp = (sharp * sharp) * (sharp * sharp) + TINY
            else:
                sharp *= np.sqrt(share) if depth == 0 else np.float32(1) / np.float32(np.log2(1.0 + last - first))
            for link in range(np.uint64(first), np.uint64(last)):
                node = indices[link]
                nodes[count] = node
                count += sums[node, 0] == 0
                sums[node, 0] += walk
                sums[node, 1] += damped
                sums[node, 2] += sharp
                sums[node, 3] += paths * weights[link]
        if is_last:
            for node in known:
                sums[node, 0] = -sums[node, 0]
        elif moves.comes_home[path[depth]]:
            sums[source, 0] = 0  # a walk through its own start only repeats a shorter path
        for at in range(count):
            node = nodes[at]
            values[at, 0], values[at, 1], values[at, 3] = sums[node, 0], sums[node, 1] * damping[node], sums[node, 3]
            if is_last:
                values[at, 2] = np.sqrt(np.sqrt(sums[node, 2]))
            else:
                values[at, 2] = sums[node, 2] * damping[node] if depth else sums[node, 2]
            sums[node, 0] = sums[node, 1] = sums[node, 2] = sums[node, 3] = 0
        if is_last:
            for node in known:
                sums[node, 0] = 0
    return count


@kernel(fastmath=True)
def _summarise(values: Floats, count: int, best: Floats) -> np.float32:
    """Known links, which `_walk` marks by a negative probability, do not count."""
    total = walk = damped = sharp = paths = np.float32(0)
    for at in range(count):
        if values[at, 0] > 0:
            total += values[at, 0]
            walk, damped = max(walk, values[at, 0]), max(damped, values[at, 1])
            sharp, paths = max(sharp, values[at, 2]), max(paths, values[at, 3])
    best[0], best[1], best[2], best[3] = walk, damped, sharp, paths
    return total


@kernel
def _scratch(moves: Moves) -> tuple[Floats, Ints, Floats]:
    frontier = min(moves.widest, STEP_BUDGET) + 1
    sums = np.zeros((moves.widest, MEASURES), np.float32)
    return sums, np.empty(frontier, np.uint32), np.empty((frontier, MEASURES), np.float32)


@kernel
def _walk_to(
    moves: Moves,
    sources: Ints,
    known_at: Ints,
    known: Ints,
    asked_at: Ints,
    asked: Ints,
    out: Walked,
    first: int,
    stride: int,
) -> None:
    sums, nodes, values = _scratch(moves)
    slot = np.full(moves.widest, -1, np.int32)
    for row in range(first, len(sources), stride):
        linked = known[known_at[row] : known_at[row + 1]]
        for pair in range(asked_at[row], asked_at[row + 1]):
            slot[asked[pair]] = pair
        for path in range(len(moves.paths)):
            count = _walk(moves, moves.paths[path], sources[row], linked, sums, nodes, values)
            out.total[row, path] = _summarise(values, count, out.best[row, path])
            for at in range(count):
                if slot[nodes[at]] >= 0:
                    for measure in range(MEASURES):
                        out.values[slot[nodes[at]], path, measure] = abs(values[at, measure])
        for pair in range(asked_at[row], asked_at[row + 1]):
            slot[asked[pair]] = -1


def walk_to(moves: Moves, sources: Ints, known: sp.csr_matrix, asked_at: Ints, asked: Ints) -> Walked:
    """The measures from each source to its distinct targets `asked[asked_at[i]:asked_at[i + 1]]`."""
    paths = len(moves.paths)
    shapes = (len(asked), paths, MEASURES), (len(sources), paths, MEASURES), (len(sources), paths)
    out = Walked(*(np.zeros(shape, np.float32) for shape in shapes))
    run_strided(_walk_to, moves, sources, known.indptr, known.indices, asked_at, asked, out)
    return out


@kernel(fastmath=True, error_model="numpy")
def _add_walks(
    moves: Moves, sources: Ints, known_at: Ints, known: Ints, weights: Floats, rows: Floats, first: int, stride: int
) -> None:
    sums, nodes, values = _scratch(moves)
    best = np.empty(MEASURES, np.float32)
    for row in range(first, len(sources), stride):
        linked = known[known_at[row] : known_at[row + 1]]
        for path in range(len(moves.paths)):
            count = _walk(moves, moves.paths[path], sources[row], linked, sums, nodes, values)
            _summarise(values, count, best)
            for measure in range(MEASURES):
                best[measure] = weights[path, measure] / np.sqrt(best[measure] + TINY)
            for at in range(count):
                gain = np.float32(0)
                for measure in range(MEASURES):
                    gain += best[measure] * np.sqrt(abs(values[at, measure]))
                rows[row, nodes[at]] += gain


def add_walks(moves: Moves, sources: Ints, known: sp.csr_matrix, weights: Floats, rows: Floats) -> None:
    """Add to `rows` the sum over paths and measures of `weights` · √(value / the source's best)."""
    run_strided(_add_walks, moves, sources, known.indptr, known.indices, weights, rows)


@kernel
def _nearest(moves: Moves, damping: Floats, best: Ints, cosines: Floats, first: int, stride: int) -> None:
    sums, nodes, values = _scratch(moves)
    for node in range(first, len(best), stride):
        count = _walk(moves, moves.paths[0], node, np.full(1, node, np.int32), sums, nodes, values)
        shared = values[:count, 3] * np.sign(values[:count, 0])
        for at in range(count):
            shared[at] *= damping[nodes[at]] * damping[node]
        offer(shared, 0, best[node], cosines[node])
        for at in range(best.shape[1]):
            if best[node, at] >= 0:
                best[node, at] = nodes[best[node, at]]


def nearest(matrix: sp.csr_matrix, count: int) -> sp.csr_matrix:
    """Columns by columns: for each, the `count` others that share most of its rows, with the cosine⁴."""
    size, damping = matrix.shape[1], (2 + matrix.getnnz(axis=0)).astype(np.float32) ** np.float32(-0.5)
    best, cosines = np.full((size, count), -1, np.int32), np.zeros((size, count), np.float32)
    run_strided(_nearest, pack([matrix.T.tocsr(), matrix], [False, False], [[0, 1]]), damping, best, cosines)
    found = best >= 0
    return sp.csr_matrix((cosines[found] ** 4, best[found], np.append(0, np.cumsum(found.sum(1)))), (size, size))
