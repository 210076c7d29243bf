"""Where held-out links stand among all candidates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.rank_counts import SORT_FROM, count_by_scans
from dgl_hvgae.scoring.queries import Queries
from dgl_hvgae.scoring.scorer import Scorer, blocks, finite, not_finite

NEVER_LISTED = 2**40


class Ranks(NamedTuple):
    """Each answer against the candidates that are no answer. Every field is (L,)."""

    score: Floats
    above: Ints
    tied: Ints


def rank_answers(scorer: Scorer, queries: Queries, visit: Callable[[slice, Floats], None] | None = None) -> Ranks:
    """One pass over the sources. `visit(block, rows)` sees each block of scores, so that others need no second pass."""
    count = len(queries.answer)
    ranks = Ranks(np.empty(count, np.float32), np.empty(count, np.int64), np.empty(count, np.int64))
    # A given split may hold out a self loop that is no candidate. It ranks last.
    is_candidate = ~np.asarray(queries.exclude[queries.query, queries.answer]).ravel() if count else np.empty(0, bool)
    for block in blocks(*queries.exclude.shape) if len(queries.nodes) else ():
        rows = scorer.rows(queries.relation, queries.nodes[block], queries.exclude[block], queries.reverse)
        rows = np.ascontiguousarray(rows, np.float32)
        starts = queries.starts[block.start : block.stop + 1]
        answers = slice(starts[0], starts[-1])
        cells = queries.query[answers] - block.start, queries.answer[answers]
        ranks.score[answers] = rows[cells]
        finite(queries.relation, ranks.score[answers][is_candidate[answers]])
        rows[cells] = -np.inf
        if count_by_scans(rows, starts, *ranks):
            raise not_finite(queries.relation)
        for row in np.flatnonzero(np.diff(starts) >= SORT_FROM):
            _count_by_sorting(rows[row], slice(starts[row], starts[row + 1]), ranks)
        rows[cells] = ranks.score[answers]
        if visit:
            visit(block, rows)
    ranks.above[~is_candidate], ranks.tied[~is_candidate] = NEVER_LISTED, 0
    return ranks


def _count_by_sorting(row: Floats, answers: slice, ranks: Ranks) -> None:
    ordered = np.sort(row)
    not_above = np.searchsorted(ordered, ranks.score[answers], side="right")
    ranks.above[answers] = len(row) - not_above
    ranks.tied[answers] = not_above - np.searchsorted(ordered, ranks.score[answers])
