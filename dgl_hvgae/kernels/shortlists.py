"""Each query's best candidates by its walks, a prior and a few proposals, without a visit to any other candidate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.kernels.backend import kernel, run_strided
from dgl_hvgae.kernels.scratch import zeroed
from dgl_hvgae.kernels.simd import fetch
from dgl_hvgae.kernels.top_k import offer, sort_heap
from dgl_hvgae.kernels.walks import (
    AHEAD,
    Moves,
    Walked,
    gains_of,
    measure,
    new_trace,
    scratch_of,
    scratch_size,
    summarise,
    walk,
)

BARRED = -1


class Prior(NamedTuple):
    """What a candidate scores before any walk: in row 0 for a warm query, and in row 1 for a cold one."""

    scores: Floats  # (2, candidates)
    order: Ints  # (2, candidates) int32, best first


class Proposals(NamedTuple):
    """Candidates that score more than their prior. One may come up several times."""

    candidates: Ints  # (queries, n) int32, padded with -1
    gains: Floats  # (queries, n)

    @classmethod
    def joined(cls, parts: Sequence["Proposals"], queries: int) -> "Proposals":
        if not parts:
            return cls(np.empty((queries, 0), np.int32), np.empty((queries, 0), np.float32))
        return parts[0] if len(parts) == 1 else cls(*map(np.hstack, zip(*parts, strict=True)))


class Queries(NamedTuple):
    sources: Ints
    is_cold: Mask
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
def _shortlist(
    moves: Moves,
    queries: Queries,
    weights: Floats,
    prior: Prior,
    proposals: Proposals,
    best: Ints,
    out: Walked,
    scratch: Floats,
    first: int,
    stride: int,
) -> None:
    (sums, slot), size = scratch_of(moves, scratch[first]), best.shape[1]
    traces = [new_trace(moves) for _ in range(len(moves.paths))]
    most = len(traces) * len(traces[0].ends) + proposals.gains.shape[1] + size
    met, scores, heap = np.empty(most, np.int32), np.empty(most, np.float32), np.empty(size, np.float32)
    for row in range(first, len(best), stride):
        linked = queries.known[queries.known_at[row] : queries.known_at[row + 1]]
        barred = queries.barred[queries.barred_at[row] : queries.barred_at[row + 1]]
        is_cold, chosen, count = queries.is_cold[row], best[row], np.int64(0)
        base = prior.scores[int(is_cold)]
        for node in barred:
            slot[node] = BARRED
        for path, trace in enumerate(traces):
            walk(moves, path, queries.sources[row], linked, sums, trace)
            out.total[row, path] = summarise(trace, out.best[row, path])
            gains = gains_of(trace, out.best[row, path], weights[path])
            count = _add(trace.ends.view(np.int32), gains, base, slot, met, scores, count)
        if not is_cold:
            count = _add(proposals.candidates[row], proposals.gains[row], base, slot, met, scores, count)
        enough = count + size
        for node in prior.order[int(is_cold)]:  # of the candidates that nothing reached, only the best can be listed
            if count == enough:
                break
            if slot[node] == 0:
                met[count], scores[count] = node, base[node]
                count += 1
        heap[:] = -np.inf
        offer(scores[:count], 0, chosen, heap)
        sort_heap(chosen, heap)
        for nodes in (met[:count], barred):
            for node in nodes:
                slot[node] = 0
        chosen = chosen[:count]
        for place, at in enumerate(chosen):
            chosen[place] = met[at] if at >= 0 else -1  # a score that is no number is never taken
        if len(out.values):
            chosen = chosen[: np.count_nonzero(chosen >= 0)]
            for place, node in enumerate(chosen):
                slot[node] = place + 1
            for path, trace in enumerate(traces):
                measure(moves, path, trace, chosen, row * size, slot, sums, out)
            for node in chosen:
                slot[node] = 0


def shortlist(
    moves: Moves, queries: Queries, weights: Floats, prior: Prior, proposals: Proposals, size: int, measured: bool
) -> tuple[Ints, Walked]:
    """The best `size` by `add_walks`, prior and proposals together, best first and padded with -1.

    A shorter list is the head of a longer one. If `measured`, the walks' values come too, a row for each place.
    """
    count = len(queries.sources)
    best, out = np.full((count, size), -1, np.int32), Walked.empty(count * size * measured, count, moves)
    with zeroed(scratch_size(moves)) as scratch:
        run_strided(_shortlist, moves, queries, weights, prior, proposals, best, out, scratch, rows=count)
    return best, out


def rows_of(matrix: sp.csr_matrix) -> tuple[Ints, Ints]:
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)
