"""The top 10 of a sample of one window's sources, and how good they turned out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, Mask, find_sorted, pair_keys
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.models.forecast.baselines import Rows
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET
from dgl_hvgae.models.forecast.scorer import Forecast
from dgl_hvgae.models.forecast.windows import Window
from dgl_hvgae.scoring.lists import merged_lists
from dgl_hvgae.scoring.scorer import blocks, without

K = 10
METRICS = (f"ndcg@{K}", f"recall@{K}", f"precision@{K}")
ALL, REPEAT, NEW, NEW_SOURCES = GROUPS = ("all", "repeat", "new", "new_sources")

Figures = dict[str, Floats]  # by group: (sources with something to find, metrics)


class TopLists(NamedTuple):
    """Both are (Q, K), padded with -1 and -inf."""

    best: Ints
    scores: Floats


class Questions:
    """Q sources, each asked for three lists: among all targets, among its repeats, and among those new to it.

    A target that first appears in the window could not have been listed, so it counts as a miss.
    """

    def __init__(self, window: Window, nodes: Ints) -> None:
        past, self.nodes = window.past, nodes
        self.is_known, found, repeats = past.known[SOURCE][nodes], window.found[nodes], past.repeats[nodes]
        later = sp.csr_matrix(np.ones((len(nodes), 1), bool)) @ sp.csr_matrix(~past.known[TARGET][None])
        self._excluded = {ALL: past.never_listed()[nodes] + later, NEW: past.never_listed(True)[nodes] + later}
        self._repeats = repeats > self._excluded[ALL]
        self._found = {ALL: found, REPEAT: found.multiply(repeats).tocsr(), NEW: found > repeats}

    def lists_of_model(self, forecast: Forecast) -> dict[str, TopLists]:
        lists = {kind: TopLists(*forecast.top_k(self.nodes, K, excluded)) for kind, excluded in self._excluded.items()}
        row, target = self._repeats.nonzero()
        return lists | {REPEAT: self._among_repeats(forecast.scores(self.nodes[row], target))}

    def lists_of_baseline(self, rows: Rows) -> dict[str, TopLists]:
        parts: dict[str, list[tuple[Ints, Floats]]] = {ALL: [], NEW: []}
        of_repeats = []
        for block in blocks(*self._repeats.shape):
            scores = rows(self.nodes[block])
            of_repeats.append(scores[self._repeats[block].nonzero()])
            for kind, found in parts.items():
                found.append(best_in_rows(without(scores, self._excluded[kind][block]), K))
        lists = {kind: TopLists(*map(np.concatenate, zip(*found, strict=True))) for kind, found in parts.items()}
        return lists | {REPEAT: self._among_repeats(np.concatenate(of_repeats))}

    def hits(self, kind: str, lists: TopLists) -> Mask:
        """(Q, K) whether each listed pair had an event."""
        listed = pair_keys(np.arange(len(self.nodes))[:, None], lists.best).ravel()
        return find_sorted(np.sort(pair_keys(*self._found[kind].nonzero())), listed).reshape(lists.best.shape) >= 0

    def figures(self, lists: dict[str, TopLists]) -> Figures:
        discount, figures = 1 / np.log2(np.arange(K) + 2), {}
        for group, kind, wanted in self._groups():
            hits, wanted = self.hits(kind, lists[kind])[wanted > 0], wanted[wanted > 0]
            ndcg = hits @ discount / np.cumsum(discount)[np.minimum(wanted, K) - 1]
            figures[group] = np.column_stack([ndcg, hits.sum(axis=1) / wanted, hits.mean(axis=1)])
        return figures

    def counts(self) -> dict[str, dict[str, int]]:
        """For each group, the sources with something to find, and the pairs that there were to find."""
        return {
            group: {"sources": int(np.count_nonzero(wanted)), "pairs": int(wanted.sum())}
            for group, _, wanted in self._groups()
        }

    def _groups(self) -> Iterator[tuple[str, str, Ints]]:
        """Each group, its kind of list, and each source's number of pairs to find in it."""
        for kind, found in self._found.items():
            yield kind, kind, np.diff(found.indptr) * self.is_known
        yield NEW_SOURCES, ALL, np.diff(self._found[ALL].indptr) * ~self.is_known

    def _among_repeats(self, scores: Floats) -> TopLists:
        empty = np.full((len(self.nodes), K), -1), np.full((len(self.nodes), K), -np.inf, np.float32)
        row, target = self._repeats.nonzero()
        return TopLists(*merged_lists(*empty, row, target, scores))
