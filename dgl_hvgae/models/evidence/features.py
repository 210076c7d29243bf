"""The evidence for pairs of one relation: the decoder's input, and a cheap sum of it over all candidates."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.dots import cross_dots
from dgl_hvgae.kernels.walks import MEASURES, TINY, Moves, Walked, add_walks, pack, walk_to
from dgl_hvgae.models.evidence.across import SparseScores
from dgl_hvgae.models.evidence.attributes import SMOOTHING_ROUNDS
from dgl_hvgae.models.evidence.blank import End
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.linear import LinearModel, ease, is_wide, kernel_regression, low_rank
from dgl_hvgae.models.evidence.paths import Step, backwards
from dgl_hvgae.models.evidence.recipe import Recipe
from dgl_hvgae.scoring.scorer import Scorer, blocks

FAINTEST_WALK = 1e-6
LATEST_SHARES = (0.05, 0.25)  # of a relation's links
SCREENED_ROUND = 1  # which of `SMOOTHING_ROUNDS` the screen compares
LINEAR, ATTRIBUTES, DEGREES, SOURCE = -1, -2, -3, -4  # kinds of evidence; a path's kind is its position


class Layout(NamedTuple):
    """The screen is a weighted sum of the first `sum(screened)` features."""

    screened: tuple[int, ...]  # the widths of: walks, linear models, attributes, the source's and target's degrees
    kinds: Ints  # of each feature


class PairEvidence:
    def __init__(self, graph: EvidenceGraph, relation: Relation, recipe: Recipe) -> None:
        self.graph, self.relation, self.recipe = graph, relation, recipe
        self._moves: dict[bool, Moves] = {}
        self._last_linear: tuple[Ints, bool, list[tuple[Floats, Floats]]] | None = None

    def matrix(self, step: Step) -> sp.csr_matrix:
        return self.graph.matrix(step, self.relation)

    def known(self, nodes: Ints, reverse: bool = False) -> sp.csr_matrix:
        """Each node's links, and within one type the node itself."""
        own = self.recipe.steps[0]
        rows = self.matrix(own.back() if reverse else own)[nodes]
        if self.relation.within_type:
            rows = rows + sp.csr_matrix((np.ones(len(nodes), np.float32), nodes, np.arange(len(nodes) + 1)), rows.shape)
        return rows

    @cached_property
    def ends(self) -> list[End]:
        return End.both(self.graph.data, self.relation)

    @cached_property
    def layout(self) -> Layout:
        paths, linear = np.arange(len(self.recipe.paths)), len(self._linear)
        cosines, degrees = (
            len(SMOOTHING_ROUNDS) ** 2 * bool(self.graph.smoothed),
            [own.shape[1] for own in self._degrees],
        )
        walks = np.repeat(paths, MEASURES).tolist()
        screened = [*walks, *[LINEAR] * linear, *[ATTRIBUTES] * bool(cosines), *[DEGREES] * sum(degrees)]
        others = [*walks, *[LINEAR] * 2 * linear, *[ATTRIBUTES] * cosines, *[SOURCE] * (2 * len(paths) + linear + 1)]
        return Layout((len(walks), linear, int(bool(cosines)), *degrees), np.array(screened + others))

    def features(self, source: Ints, target: Ints) -> torch.Tensor:
        """(pairs, features) for distinct pairs, those of one source together."""
        nodes, asked_at = runs(source)
        row = np.repeat(np.arange(len(nodes)), np.diff(asked_at))
        walked = self.walked(nodes, asked_at, target)
        values, best = (torch.from_numpy(measures).flatten(1) for measures in walked[:2])
        scores, tops = map(torch.from_numpy, self._linear_pairs(nodes, asked_at, row, target))
        relative = (scores / tops[row]).clamp_(-1, 2)
        cosines = self._cosines(source, target)
        density = np.log1p(len(self.graph.data.links[self.relation]))
        reach = torch.from_numpy(np.hstack([walked.best[:, :, 2], walked.total])).div_(FAINTEST_WALK).log1p_()
        per_source = torch.cat([reach, tops.log(), torch.full((len(nodes), 1), density)], dim=1)
        columns = [
            (values / (best + float(TINY))[row]).sqrt_().clamp_(max=2),
            relative,
            cosines[:, SCREENED_ROUND * (len(SMOOTHING_ROUNDS) + 1) :][:, :1],
            torch.from_numpy(self._degrees[0][source]),
            torch.from_numpy(self._degrees[1][target]),
            values.div_(FAINTEST_WALK).clamp_(max=1e30).log1p_(),
            (20 * relative).asinh_(),
            (100 * scores).asinh_(),
            cosines,
            per_source[row],
        ]
        return torch.cat(columns, dim=1)

    def features_and_latent(self, source: Ints, target: Ints, latent: Scorer | None) -> torch.Tensor:
        """`features`, with the latent score as a last column; 0 without an encoder."""
        scores = latent.pairs(self.relation, source, target) if latent else np.zeros(len(source), np.float32)
        return torch.cat([self.features(source, target), torch.from_numpy(scores)[:, None]], dim=1)

    def has_blank_end(self, source: Ints, target: Ints) -> Mask:
        return ~(self.ends[0].is_described[source] & self.ends[1].is_described[target])

    def walked(self, nodes: Ints, asked_at: Ints, target: Ints) -> Walked:
        return walk_to(
            self._packed(False), nodes.astype(np.int64), self.known(nodes), asked_at, target.astype(np.int64)
        )

    def even_screen(self) -> Floats:
        """Weights for a screen that has not been trained yet."""
        walks, linear, cosines, *degrees = self.layout.screened
        return np.repeat([1 / max(walks, 1), 1, 0], [walks, linear + cosines, sum(degrees)]).astype(np.float32)

    def screen(self, nodes: Ints, weights: Floats, reverse: bool = False) -> Floats:
        """(nodes, candidates), up to a constant in each row. With `reverse`, the same paths are walked backwards."""
        walks, linear, cosine, *degrees = np.split(weights, np.cumsum(self.layout.screened)[:-1])
        prior = torch.from_numpy(self._degrees[not reverse]) @ torch.from_numpy(degrees[not reverse])
        rows = prior.repeat(len(nodes), 1)
        if len(cosine):
            asking, answering = (self.graph.smoothed[end][:, SCREENED_ROUND] for end in self.relation.ends(reverse))
            rows.addmm_(torch.from_numpy(asking[nodes]), torch.from_numpy(answering).T, alpha=float(cosine[0]))
        for (scores, top), weight in zip(self._linear_rows(nodes, reverse), linear, strict=True):
            rows.addcmul_(torch.from_numpy(scores), torch.from_numpy(weight / top)[:, None])
        known = self.known(nodes, reverse)
        add_walks(self._packed(reverse), nodes.astype(np.int64), known, walks.reshape(-1, MEASURES), rows.numpy())
        return rows.numpy()

    def _packed(self, reverse: bool) -> Moves:
        if reverse not in self._moves:
            own, paths = self.recipe.steps[0], [backwards(path) if reverse else path for path in self.recipe.paths]
            steps = list(dict.fromkeys([own, *(step for path in paths for step in path)]))
            self._moves[reverse] = pack(
                [self.matrix(step) for step in steps],
                [step.places[1] == own.places[reverse] for step in steps],
                [[steps.index(step) for step in path] for path in paths],
            )
        return self._moves[reverse]

    def _leaving(self, end: int) -> Iterator[Step]:
        return (step for step in self.recipe.steps if step.places[0] == self.recipe.steps[0].places[end])

    @cached_property
    def _degrees(self) -> list[Floats]:
        counts = [[np.diff(self.matrix(step).indptr) for step in self._leaving(end)] for end in (0, 1)]
        for share in LATEST_SHARES if self.recipe.timed else ():
            for own, latest in zip(counts, self.graph.latest_degrees(self.relation, share), strict=True):
                own.append(latest)
        stacked = (np.stack(own, 1) for own in counts)
        return [np.hstack([np.log1p(own), 1 / (1 + own)], dtype=np.float32) for own in stacked]

    @cached_property
    def _linear(self) -> list[LinearModel | SparseScores]:
        across = [self.graph.across(self.relation).of_pairs(self.relation)] if self.recipe.across else []
        return [*self._own_linear(), *across]

    def _own_linear(self) -> list[LinearModel]:
        if self.recipe.linear == "none":
            return []
        matrix = self.known(np.arange(self.graph.data.shape(self.relation)[0])).sign()
        if self.recipe.linear == "low-rank":
            return [low_rank(matrix)]
        if self.recipe.across:
            return [ease(matrix), *self.graph.across(self.relation).of_nodes(matrix)]
        own = self.recipe.steps[0]
        others = [step for step in self._leaving(int(not is_wide(matrix))) if step not in (own, own.back())]
        return [ease(matrix), kernel_regression(matrix, [self.matrix(step).sign() for step in others])]

    def _linear_rows(self, nodes: Ints, reverse: bool) -> list[tuple[Floats, Floats]]:
        """Each model's scores and their best. The last block is kept: its shortlist's features are asked for next."""
        last = self._last_linear
        if last is None or last[1] != reverse or not np.array_equal(last[0], nodes):
            known, found = self.known(nodes, reverse).tocoo(), []
            for model in self._linear:
                scores = model.rows(nodes, reverse)
                scores[known.row, known.col] = 0
                found.append((scores, torch.from_numpy(scores).amax(1).clamp_(min=1e-5).numpy()))
            self._last_linear = last = nodes, reverse, found
        return last[2]

    def _linear_pairs(self, nodes: Ints, asked_at: Ints, row: Ints, target: Ints) -> tuple[Floats, Floats]:
        scores, tops = (np.empty((len(rows), len(self._linear)), np.float32) for rows in (target, nodes))
        for block in blocks(len(nodes), self.graph.data.shape(self.relation)[1]) if self._linear else ():
            pairs = slice(asked_at[block.start], asked_at[min(block.stop, len(nodes))])
            for column, (rows, top) in enumerate(self._linear_rows(nodes[block], False)):
                scores[pairs, column], tops[block, column] = rows[row[pairs] - block.start, target[pairs]], top
        return scores, tops

    def _cosines(self, source: Ints, target: Ints) -> torch.Tensor:
        """Between every degree of smoothing at one end and every one at the other."""
        if not self.graph.smoothed:
            return torch.empty(len(source), 0)
        left, right = (self.graph.smoothed[end] for end in self.relation.ends())
        return torch.from_numpy(cross_dots(left, source.astype(np.int64), right, target.astype(np.int64))).flatten(1)


def runs(source: Ints) -> tuple[Ints, Ints]:
    """The node of each run of equal values, and where the runs start and the last ends."""
    starts = np.flatnonzero(np.diff(source, prepend=-1))
    return source[starts], np.append(starts, len(source))
