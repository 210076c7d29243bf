"""Each query's best candidates by its walks and by other scores, with the walks' values for those candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.scratch import zeroed
from dgl_hvgae.kernels.simd import fetch
from dgl_hvgae.kernels.steps import Moves
from dgl_hvgae.kernels.top_k import offer, sort_heap
from dgl_hvgae.kernels.walks import (
    AHEAD,
    Trace,
    Walked,
    gains_of,
    measure,
    new_traces,
    scratch_of,
    scratch_size,
    summarise,
    walk,
)

BARRED = -1
NO_SCORES, NO_NODES = np.empty((0, 0), np.float32), np.empty((0, 0), np.int32)


class Prior(NamedTuple):
    """What depends on the candidate alone. Of two rows, the first is for a warm query and the second for a cold one."""

    scores: Floats  # (candidates,) added to the gains of one that is reached
    fallback: Floats  # (2, candidates): the score of one that is not, far below the others
    order: Ints  # (2, candidates) int32, by `fallback`


class Proposals(NamedTuple):
    """Candidates that are reached without a walk. One may come up several times."""

    candidates: Ints  # (queries, n) int32, padded with -1
    gains: Floats  # (queries, n)

    @classmethod
    def joined(cls, parts: Sequence["Proposals"], queries: int) -> "Proposals":
        if not parts:
            return cls(np.empty((queries, 0), np.int32), np.empty((queries, 0), np.float32))
        return parts[0] if len(parts) == 1 else cls(*map(np.hstack, zip(*parts, strict=True)))


class Base(NamedTuple):
    """What the walks' gains are added to: `rows` for all candidates, or else a prior and proposals for a few."""

    rows: Floats  # (queries, candidates), changed in place. Beside a prior they get the scores of what is reached.
    prior: Prior
    proposals: Proposals
    is_cold: Mask  # (queries,)

    @classmethod
    def of_rows(cls, rows: Floats) -> "Base":
        prior = Prior(NO_SCORES.ravel(), NO_SCORES, NO_NODES)
        return cls(rows, prior, Proposals(NO_NODES, NO_SCORES), np.empty(0, bool))


class Queries(NamedTuple):
    sources: Ints
    known_at: Ints  # the known links, which the walks' best values leave out
    known: Ints
    barred_at: Ints  # the pairs that may not be listed
    barred: Ints


@kernel
def _add(nodes: Ints, gains: Floats, prior: Floats, slot: Ints, met: Ints, scores: Floats, count: int) -> int:
    """Add `gains` to the `count` candidates that were met so far, and count them again."""
    for at, gain in enumerate(gains):
        node, later = nodes[at], nodes[min(at + 2 * AHEAD, len(gains) - 1)]
        fetch(slot, later)
        fetch(prior, later)
        if node < 0:
            continue
        place = slot[node]
        if place == 0:
            met[count], scores[count] = node, prior[node] + gain
            count += 1
            slot[node] = count
        elif place != BARRED:
            scores[place - 1] += gain
    return count


@kernel
def _choose(scores: Floats, chosen: Ints) -> None:
    heap = np.full(len(chosen), -np.inf, np.float32)
    if len(chosen):
        offer(scores, np.int64(0), chosen, heap)
        sort_heap(chosen, heap)


@kernel
def _choose_among_all(traces: list[Trace], gains: list[Floats], row: Floats, barred: Ints, chosen: Ints) -> None:
    for path in range(len(traces)):
        ends, its_gains = traces[path].ends, gains[path]
        for at in range(len(its_gains)):
            row[ends[at]] += its_gains[at]
    for node in barred:
        row[node] = -np.inf
    _choose(row, chosen)


@kernel
def _choose_among_reached(
    traces: list[Trace], gains: list[Floats], base: Base, query: int, barred: Ints, slot: Ints, chosen: Ints
) -> None:
    is_cold, most, count = base.is_cold[query], base.proposals.gains.shape[1] + len(chosen), np.int64(0)
    for each in gains:
        most += len(each)
    prior, met, scores = base.prior.scores, np.empty(most, np.int32), np.empty(most, np.float32)
    for node in barred:
        slot[node] = BARRED
    for path in range(len(traces)):
        count = _add(traces[path].ends.view(np.int32), gains[path], prior, slot, met, scores, count)
    if not is_cold:
        count = _add(base.proposals.candidates[query], base.proposals.gains[query], prior, slot, met, scores, count)
    reached = count
    for node in base.prior.order[int(is_cold)]:  # of the candidates that nothing reached, only the best can be listed
        if count == reached + len(chosen):
            break
        if slot[node] == 0:
            met[count], scores[count] = node, base.prior.fallback[int(is_cold), node]
            count += 1
    if len(base.rows):
        for at in range(reached):
            base.rows[query, met[at]] = scores[at]
    for nodes in (met[:reached], barred):
        for node in nodes:
            slot[node] = 0
    _choose(scores[:count], chosen)
    for place, at in enumerate(chosen):
        chosen[place] = met[at] if at >= 0 else -1


@kernel
def _shortlist(
    moves: Moves,
    queries: Queries,
    weights: Floats,
    base: Base,
    best: Ints,
    out: Walked,
    scratch: Floats,
    first: int,
    stride: int,
) -> None:
    (sums, slot), traces = scratch_of(moves, scratch[first]), new_traces(moves, len(moves.paths))
    for row in range(first, len(best), stride):
        linked = queries.known[queries.known_at[row] : queries.known_at[row + 1]]
        barred, chosen, gains = queries.barred[queries.barred_at[row] : queries.barred_at[row + 1]], best[row], []
        for path, trace in enumerate(traces):
            walk(moves, path, queries.sources[row], linked, sums, trace)
            out.total[row, path] = summarise(trace, out.best[row, path])
            gains.append(gains_of(trace, out.best[row, path], weights[path]))
        if len(base.is_cold):
            _choose_among_reached(traces, gains, base, row, barred, slot, chosen)
        else:
            _choose_among_all(traces, gains, base.rows[row], barred, chosen)
        if len(out.values):
            count = 0
            while count < len(chosen) and chosen[count] >= 0:
                slot[chosen[count]] = count + 1
                count += 1
            for path, trace in enumerate(traces):
                measure(moves, path, trace, chosen[:count], row * len(chosen), slot, sums, out)
            for node in chosen[:count]:
                slot[node] = 0


def shortlist(
    moves: Moves,
    sources: Ints,
    known: sp.csr_matrix,
    weights: Floats,
    base: Base,
    barred: sp.csr_matrix | None,
    size: int,
    measured: bool = False,
) -> tuple[Ints, Walked]:
    """The best `size` by `base` plus the sum over paths and measures of `weights` · √(value / the source's best).

    They come best first and padded with -1, and a shorter list is the head of a longer one. If `measured`, the walks'
    values come too, a row for each place.
    """
    count = len(sources)
    unlisted = (np.zeros(count + 1, np.int32), np.empty(0, np.int32)) if barred is None else rows_of(barred)
    best, out = np.full((count, size), -1, np.int32), Walked.empty(count * size * measured, count, moves)
    with zeroed(scratch_size(moves)) as scratch:
        arguments = moves, Queries(sources, *rows_of(known), *unlisted), weights.reshape(len(moves.paths), -1), base
        run_strided(_shortlist, *arguments, best, out, scratch, rows=count)
    return best, out


def add_walks(moves: Moves, sources: Ints, known: sp.csr_matrix, weights: Floats, rows: Floats) -> None:
    """Add to `rows` what `shortlist` adds to its base."""
    shortlist(moves, sources, known, weights, Base.of_rows(rows), None, 0)


def rows_of(matrix: sp.csr_matrix) -> tuple[Ints, Ints]:
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)
