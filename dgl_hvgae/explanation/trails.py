"""From a typed path to the real nodes and links that follow it between two nodes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Ints, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.paths import ATTRIBUTE, BUNDLE, RELATION, SIMILAR, TARGET, Path, Step, bundles
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.kernels.path_search import Walks, strongest_walks
from dgl_hvgae.models.step_matrices import StepMatrices
from dgl_hvgae.scoring.scorer import ScoredPath


class Hop(NamedTuple):
    step: Step  # along one named relation, or between a node and an attribute
    start: int
    end: int


class Trail(NamedTuple):
    hops: tuple[Hop, ...]
    weight: float  # the share of its typed path's walks that use its first or last link, or the model's own


def trail_along(path: ScoredPath, source: int, data: Dataset) -> Trail:
    """A path that a scorer gave for `source`."""
    weight, steps = path
    nodes = [source, *(int(row) for _, _, row in steps)]
    moves = (
        Step(RELATION, relation, bool(back) if data.links[relation].directed else None) for relation, back, _ in steps
    )
    return Trail(tuple(map(Hop, moves, nodes, nodes[1:])), float(weight))


class Trails:
    def __init__(self, graph: StepMatrices, relation: Relation, along: Step, visitor: Visitor | None = None) -> None:
        """`along` is the step along `relation` itself. With a `visitor`, every path starts from that."""
        self.graph, self.relation, self.along, self.visitor = graph, relation, along, visitor
        self._bundled: dict[Relation, tuple[Ints, Ints, list[Relation]]] = {}

    def walks(self, path: Path, source: Ints, target: Ints, count: int = 1) -> Walks:
        return self._walks(path, source, target, count, self.visitor)

    def _walks(self, path: Path, source: Ints, target: Ints, count: int = 1, visitor: Visitor | None = None) -> Walks:
        start, end = path[0].places[0], path[-1].places[1]
        may_meet = (path[0].places[1] == end, path[1].places[1] == start) if len(path) == 3 else (False, False)
        steps = [self._matrix(step) for step in (*path[:-1], path[-1].back())]
        if visitor is not None:
            opening = self._opening(path[0], visitor)
            steps[0] = opening if len(path) > 1 else opening.T.tocsr()
        return strongest_walks(steps, source, target, count, may_meet)

    def strongest(self, path: Path, source: Ints, target: Ints, count: int = 1) -> Iterator[tuple[int, Trail]]:
        """Up to `count` trails for each pair, best first, each with its pair's position."""
        walks = self.walks(path, source, target, count)
        pair, place = np.nonzero(walks.strength)
        nodes = [source[pair], *walks.between[pair, place].T, target[pair]]
        legs = [leg for at, step in enumerate(path) for leg in self._legs(step, nodes[at], nodes[at + 1])]
        weights = walks.strength[pair, place] / walks.total[pair]
        for position, weight, *hops in zip(pair.tolist(), weights.tolist(), *legs, strict=True):
            if all(hop.end >= 0 for hop in hops):
                yield position, Trail(tuple(hops), weight)

    def _legs(self, step: Step, start: Ints, end: Ints) -> list[list[Hop]]:
        if step.kind == SIMILAR:  # two nodes are alike because of the neighbours that they share
            out = self.along.back() if step.places[0] == self.along.places[1] else self.along
            walks = self._walks((out, out.back()), start, end)
            shared = np.where(walks.total > 0, walks.between[:, 0, 0], -1)
            return self._legs(out, start, shared) + self._legs(out.back(), shared, end)
        steps = self._members(step, start, end) if step.kind == BUNDLE else [step.resolved(self.relation)] * len(start)
        return [list(map(Hop, steps, start.tolist(), end.tolist()))]

    def _members(self, bundle: Step, start: Ints, end: Ints) -> list[Step]:
        """For each link of a bundle, the first relation that holds it."""
        links = self.graph.data.links
        if bundle.relation not in self._bundled:
            members = bundles(links)[bundle.relation]
            keys = [pair_keys(*links[member].both_ways()[:2]) for member in members]
            distinct, first = np.unique(np.concatenate(keys), return_index=True)
            holder = np.searchsorted(np.cumsum([len(member) for member in keys]), first, side="right")
            self._bundled[bundle.relation] = distinct, holder, members
        distinct, holder, members = self._bundled[bundle.relation]
        steps = [Step(RELATION, member, bundle.reverse if links[member].directed else None) for member in members]
        asked = pair_keys(end, start) if bundle.reverse else pair_keys(start, end)
        return [steps[at] for at in holder[np.searchsorted(distinct, asked)]]

    def _opening(self, step: Step, visitor: Visitor) -> sp.csr_matrix:
        """The visitor's row of the step's damped matrix."""
        back, reached = self._matrix(step.back()), visitor.liked[:0]
        if step.kind == TARGET and not step.reverse:
            reached = visitor.liked
        elif step.kind == ATTRIBUTE and visitor.features is not None:
            reached = np.flatnonzero(visitor.features[0, self.graph.words[step.relation.source_type].columns] > 0)
        weights = (len(reached) * (1 + back.indptr[reached + 1] - back.indptr[reached])) ** -0.5
        return sp.csr_matrix((weights, reached, [0, len(reached)]), (1, back.shape[0]), np.float32)

    def _matrix(self, step: Step) -> sp.csr_matrix:
        return self.graph.damped(step, self.relation)
