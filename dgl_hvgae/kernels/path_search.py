"""The strongest walks of up to three steps between given pairs, in bounded work for each pair.

A walk weighs the product of its links. Its strength is the weight of all the walks that share its first or last link,
which is what the pair would lose without it.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel

BUDGET = 20_000  # links looked at for one pair; the weakest first steps, which lead to hubs, are the ones left out
PROBE_COST = 8  # of a binary search, in links

Rows = tuple[Ints, Ints, Floats]  # the arrays of a CSR matrix


class Walks(NamedTuple):
    between: Ints  # (pairs, count, steps - 1): the nodes passed
    strength: Floats  # (pairs, count), strongest first; 0 where there are fewer walks
    total: Floats  # (pairs,) the weight of all walks


def damped(matrix: sp.csr_matrix, has_loops: bool) -> sp.csr_matrix:
    """Each link's weight over √degree of both ends, so that a walk through a hub counts for little."""
    if has_loops:
        matrix = matrix - sp.diags(matrix.diagonal())
    rows, columns = (np.maximum(matrix.getnnz(axis=axis), 1).astype(np.float32) ** -0.5 for axis in (1, 0))
    weights = matrix.data * np.repeat(rows, np.diff(matrix.indptr)) * columns[matrix.indices]
    scaled = sp.csr_matrix((weights, matrix.indices, matrix.indptr), matrix.shape, np.float32)
    return scaled if scaled.has_sorted_indices else scaled.sorted_indices()


def strongest_walks(
    steps: Sequence[sp.csr_matrix],
    source: Ints,
    target: Ints,
    count: int,
    may_meet: tuple[bool, bool] = (False, False),
) -> Walks:
    """`steps` are `damped` matrices. The last is transposed: it has a row for each target.

    `may_meet` tells whether the first of three steps ends among the targets, and the second among the sources. A walk
    through one of its own ends does not count.
    """
    nodes, asker = np.unique(source, return_inverse=True)
    sources = steps[0].shape[0 if len(steps) > 1 else 1]
    stays = [_identity(sources)] * (3 - len(steps))  # a shorter walk waits first
    first, middle, last = *stays, *steps
    first = first[nodes]
    order = np.lexsort((-first.data, np.repeat(np.arange(len(nodes)), np.diff(first.indptr))))
    first.indices, first.data = first.indices[order], first.data[order]
    avoided = [np.where(meets, end, -1).astype(np.int64) for meets, end in zip(may_meet, (target, source), strict=True)]
    between, strength = np.zeros((len(source), count, 2), np.int64), np.zeros((len(source), count), np.float32)
    total = _search(
        _rows(first),
        _rows(middle),
        _rows(last),
        np.column_stack([np.arange(len(source)), asker, target, *avoided])[np.argsort(target, kind="stable")],
        np.zeros((3, max(middle.shape)), np.float32),
        len(steps) == 3,
        between,
        strength,
    )
    return Walks(between[:, :, len(stays) :], strength, total)


@lru_cache(maxsize=4)
def _identity(size: int) -> sp.csr_matrix:
    return sp.identity(size, np.float32, "csr")


def _rows(matrix: sp.csr_matrix) -> Rows:
    return matrix.indptr, matrix.indices, matrix.data


@kernel
def _search(
    first: Rows, middle: Rows, last: Rows, pairs: Ints, scratch: Floats, branch: bool, between: Ints, strength: Floats
) -> Floats:
    """A row of `pairs` has its position, its row of `first`, its target, and the node that each stop must avoid.

    They come sorted by target, so that a hub's links are written to `closing` once.
    Only walks of three steps `branch`: shorter ones share no link.
    """
    closing, by_first, by_last = scratch[0], scratch[1], scratch[2]
    passed, weights = np.zeros((BUDGET, 2), np.int64), np.zeros(BUDGET, np.float32)
    total = np.zeros(len(pairs), np.float32)
    marked, ends = -1, last[1][:0]
    for at in range(len(pairs)):
        pair, asker, target = pairs[at, 0], pairs[at, 1], pairs[at, 2]
        if target != marked:
            for node in ends:
                closing[node] = 0
            marked, ends = target, last[1][last[0][target] : last[0][target + 1]]
            for offset in range(len(ends)):
                closing[ends[offset]] = last[2][last[0][target] + offset]
        count = _list_walks(first, middle, asker, ends, closing, pairs[at, 3], pairs[at, 4], passed, weights)
        for walk in range(count):
            total[pair] += weights[walk]
            by_first[passed[walk, 0]] += weights[walk]
            by_last[passed[walk, 1]] += weights[walk]
        for walk in range(count):
            one, other = passed[walk, 0], passed[walk, 1]
            value = by_first[one] + by_last[other] - weights[walk] if branch else weights[walk]
            if value > strength[pair, -1]:
                _insert(between[pair], strength[pair], one, other, value)
        for walk in range(count):
            by_first[passed[walk, 0]] = by_last[passed[walk, 1]] = 0
    return total


@kernel
def _list_walks(
    first: Rows,
    middle: Rows,
    asker: int,
    ends: Ints,
    closing: Floats,
    not_first: int,
    not_second: int,
    passed: Ints,
    weights: Floats,
) -> int:
    count, left = 0, BUDGET
    for opening in range(first[0][asker], first[0][asker + 1]):
        one = first[1][opening]
        if left <= 0 or len(ends) == 0:
            break
        if one == not_first:
            continue
        low, high = middle[0][one], middle[0][one + 1]
        is_hub = high - low > PROBE_COST * len(ends)  # then the target's few links are looked up in its row
        tried = min(len(ends) if is_hub else high - low, left)
        left -= 1 + tried * (PROBE_COST if is_hub else 1)
        for offset in range(tried):
            link = low + offset
            if is_hub:
                link = low + np.searchsorted(middle[1][low:high], ends[offset])
                if link == high or middle[1][link] != ends[offset]:
                    continue
            other = middle[1][link]
            if closing[other] > 0 and other != not_second:
                passed[count, 0], passed[count, 1] = one, other
                weights[count] = first[2][opening] * middle[2][link] * closing[other]
                count += 1
    return count


@kernel
def _insert(between: Ints, strength: Floats, one: int, other: int, value: float) -> None:
    at = len(strength) - 1
    while at and strength[at - 1] < value:
        strength[at], between[at, 0], between[at, 1] = strength[at - 1], between[at - 1, 0], between[at - 1, 1]
        at -= 1
    strength[at], between[at, 0], between[at, 1] = value, one, other
