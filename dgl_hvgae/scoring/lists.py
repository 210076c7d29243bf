"""Lists of a scorer's best candidates, under a filter or merged with others.

Whatever is done to them, a pair keeps its score and a short list stays the head of a long one.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask, find_sorted, pair_keys, slices, take_rows
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.scoring.scorer import Scorer, finite

PAIRS_AT_ONCE = 1 << 20
SPARE_DEPTH, DEPTH_GROWTH = 1.25, 3
# Scoring m allowed candidates of N costs m pairs. Finding 20 of them in the ranking costs about 100 N / m.
PAIRS_FOR_A_LIST = 100


class ListFilter(NamedTuple):
    """Which candidates a list may hold. Every array is int64, ascending and distinct."""

    among: Ints | None  # None allows all
    excluded: Ints
    excluded_pairs: Ints  # `pair_keys` of the node that asks and its candidate

    def allows(self, nodes: Ints, candidates: Ints) -> Mask:
        """The arguments are broadcast against each other. The candidate -1 is padding."""
        keys = pair_keys(nodes, candidates)
        allowed = np.broadcast_to(candidates >= 0, keys.shape)
        if self.among is not None:
            allowed = allowed & (find_sorted(self.among, candidates) >= 0)
        for barred, asked in ((self.excluded, candidates), (self.excluded_pairs, keys)):
            if len(barred):
                allowed = allowed & (find_sorted(barred, asked) < 0)
        return allowed


class Lists(NamedTuple):
    """A list for each of Q nodes."""

    best: Ints  # (Q, k), padded with -1
    scores: Floats  # (Q, k), padded with -inf
    unfiltered: Floats | None  # (Q, head): the first scores without the filter, where they were found on the way


class Ranking(NamedTuple):
    """The candidates of `nodes` under a scorer. `exclude` has a row for each of them."""

    scorer: Scorer
    relation: Relation
    nodes: Ints
    exclude: sp.csr_matrix
    reverse: bool

    def top_k(self, k: int, wanted: ListFilter | None = None, head: int = 1) -> Lists:
        """The first `k` candidates that `wanted` allows. A list is short only if there are no more.

        A few allowed candidates are all scored. Many are sought down the ranking, to a depth of as many places as
        there are of them, and the rest are then scored. Neither choice depends on `k`.
        """
        if wanted is None:
            best, scores = self.scorer.top_k(self.relation, self.nodes, max(k, head), self.exclude, self.reverse)
            return Lists(best[:, :k], scores[:, :k], scores[:, :head])
        candidates = self.exclude.shape[1]
        allowed = candidates if wanted.among is None else len(wanted.among)
        shape = len(self.nodes), max(min(k, allowed), 1)
        lists, short = (
            Lists(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32), None),
            np.arange(shape[0]),
        )
        if wanted.among is None or allowed**2 > PAIRS_FOR_A_LIST * candidates:
            lists = lists._replace(unfiltered=np.empty((shape[0], head), np.float32))
            short = self._seek(lists, wanted, math.ceil(SPARE_DEPTH * k * candidates / allowed), max(allowed, head))
        if wanted.among is not None and allowed and len(short):
            for block in slices(len(short), max(1, PAIRS_AT_ONCE // allowed)):
                self._score_the_rest(lists, short[block], wanted)
        return lists

    def _seek(self, lists: Lists, wanted: ListFilter, depth: int, deepest: int) -> Ints:
        """Fill `lists` from ever deeper in the ranking. Returns the rows that are short, with candidates to go."""
        assert lists.unfiltered is not None
        short, has_more, head = np.arange(len(self.nodes)), np.ones(len(self.nodes), bool), lists.unfiltered.shape[1]
        while len(short):
            depth = min(max(depth, head), deepest)
            for block in slices(len(short), max(1, PAIRS_AT_ONCE // depth)):
                rows = short[block]
                nodes, exclude = self.nodes[rows], take_rows(self.exclude, rows)
                best, scores = self.scorer.top_k(self.relation, nodes, depth, exclude, self.reverse)
                lists.best[rows], lists.unfiltered[rows], has_more[rows] = -1, scores[:, :head], best[:, -1] >= 0
                _extend(lists, rows, best, scores, wanted.allows(nodes[:, None], best))
            short = short[(lists.best[short, -1] < 0) & has_more[short]]
            if depth == deepest:
                break
            depth *= DEPTH_GROWTH
        return short

    def _score_the_rest(self, lists: Lists, rows: Ints, wanted: ListFilter) -> None:
        among, nodes, exclude = wanted.among, self.nodes[rows], take_rows(self.exclude, rows)
        assert among is not None
        is_open = wanted._replace(among=None).allows(nodes[:, None], among).copy()
        for counts, closed in ((np.diff(exclude.indptr), exclude.indices), (lists.best.shape[1], lists.best[rows])):
            row, column = np.arange(len(rows)).repeat(counts), find_sorted(among, closed.ravel())
            is_open[row[column >= 0], column[column >= 0]] = False
        scores, (row, column) = np.full(is_open.shape, -np.inf, np.float32), np.nonzero(is_open)
        if len(row):
            found = self.scorer.candidate_scores(self.relation, nodes[row], among[column], self.reverse)
            scores[row, column] = finite(self.relation, found)
        best, scores = best_in_rows(scores, lists.best.shape[1])
        _extend(lists, rows, among[best], scores, best >= 0)


def _extend(lists: Lists, rows: Ints, best: Ints, scores: Floats, is_kept: Mask) -> None:
    """Put the kept candidates after those that the `rows` of `lists` hold, as far as there is room."""
    places = (lists.best[rows] >= 0).sum(axis=1, keepdims=True) + is_kept.cumsum(axis=1) - 1
    row, column = np.nonzero(is_kept & (places < lists.best.shape[1]))
    cells = rows[row], places[row, column]
    lists.best[cells], lists.scores[cells] = best[row, column], scores[row, column]


def merged_lists(best: Ints, scores: Floats, row: Ints, node: Ints, node_scores: Floats) -> tuple[Ints, Floats]:
    """The lists `best` (Q, k), in their order, with other scored candidates put in by score and the first k kept."""
    count, k = best.shape
    rows = np.append(np.arange(count).repeat(k), row)
    places = np.append(np.minimum.accumulate(scores, axis=1), node_scores)
    ties = np.append(np.tile(np.arange(-k, 0), count), node)
    order = np.lexsort((ties, -places, rows))
    kept = order[np.searchsorted(rows[order], np.arange(count))[:, None] + np.arange(k)]
    return np.append(best, node)[kept], np.append(scores, node_scores)[kept]
