"""Walks along typed paths of up to three steps from the source to the target."""

from copy import copy

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Arrays, Floats, Ints
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.paths import (
    ATTRIBUTE,
    NEGATIVE,
    SIMILAR,
    TARGET,
    Path,
    Step,
    backwards,
    bundles,
    path_from_json,
    paths_for,
    similar_path,
    unnamed,
)
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.kernels.neighbours import nearest, neighbours
from dgl_hvgae.kernels.shortlists import Base, add_walks, shortlist
from dgl_hvgae.kernels.steps import STEP_BUDGET, Moves, Steps, moves_along, opened_by, pack_steps
from dgl_hvgae.kernels.walks import Walked, walk_features, walk_to
from dgl_hvgae.models.evidence.blocks.base import (
    Block,
    Column,
    Evidence,
    PairBatch,
    QueryBatch,
    Reason,
    Spec,
    SpecInputs,
)
from dgl_hvgae.models.evidence.blocks.linear import is_local
from dgl_hvgae.models.evidence.earlier import Earlier
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.patches import patched_neighbours, patched_transpose
from dgl_hvgae.models.step_matrices import SIMILAR_NODES

MEASURE_NAMES = ("probability", "cosine", "sharp cosine", "count")
FAINTEST_WALK = 1e-6
MOST_FULLY_WALKED = 500  # relations in a bundle; each of more can afford only the cheap paths
MOST_SHARED_PAIRS = 2e8  # the work of finding similar targets
PRUNING_LINKS = 400
# Under local retrieval: the links that one step follows, and each target's stored neighbours with the links they cost.
LOCAL_BUDGET, NEIGHBOURS, NEIGHBOUR_BUDGET = 2500, 50, 3000
SECONDS_PER_MOVE = 1.5e-8


class WalkBlock(Block):
    """Each path has the four measures of `kernels.walks`, as √(value / the source's best) and as log(1 + value / ε)."""

    name = "walks"
    reaches = True

    def spec(self, inputs: SpecInputs) -> Spec | None:
        data, along = inputs.fit.task.data, inputs.steps[0]
        if inputs.from_query and not any(step.kind in (ATTRIBUTE, NEGATIVE) for step in inputs.steps):
            return None  # rules and propagation follow the links, and tell their relations apart
        paths, budget = paths_for(inputs.steps), LOCAL_BUDGET if is_local(inputs.fit, inputs.relation) else None
        if len(bundles(data.links).get(unnamed(inputs.relation), ())) > MOST_FULLY_WALKED:
            paths = [path for path in paths if len(path) < 3 or all(step.kind == TARGET for step in path)]
        elif (
            budget
            or np.square(np.bincount(data.links[inputs.relation].both_ways()[0]), dtype=float).sum()
            <= MOST_SHARED_PAIRS
        ):
            paths.append(similar_path(along))
        kept = _best_paths(inputs, paths, inputs.fit.settings.max_paths, budget)
        # Paths that speak against a pair find no hidden links, so pruning would drop them.
        if (against := along._replace(kind=NEGATIVE)) in inputs.steps:
            kept += [(against, along.back(), along), (against, against.back(), against), (along, along.back(), against)]
        return {"paths": list(dict.fromkeys(kept)), "budget": budget} if kept else None

    def columns(self, spec: Spec) -> list[Column]:
        paths = [(" ".join(map(str, path)), Reason(path, (path,))) for path in map(path_from_json, spec["paths"])]
        return [
            *(Column(f"{name} {each}, relative", why, True) for name, why in paths for each in MEASURE_NAMES),
            *(Column(f"{name} {each}", why) for name, why in paths for each in MEASURE_NAMES),
            *(Column(f"{name} {each}", why) for each in ("best", "total") for name, why in paths),
        ]

    def cost(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> float:
        if spec.get("budget"):
            return 0.0  # local retrieval rests on it
        moves = sum(_moves_along(graph, relation, path) for path in map(path_from_json, spec["paths"]))
        return SECONDS_PER_MOVE * moves * graph.data.shape(relation)[0]

    def first_weight(self, retrieving_columns: int) -> float:
        return 1 / retrieving_columns

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        return WalkEvidence(graph, relation, list(map(path_from_json, spec["paths"])), spec.get("budget"))


class WalkEvidence(Evidence):
    """With a `budget` it serves local retrieval: a step follows no more links, and a last one is pulled past that."""

    def __init__(self, graph: EvidenceGraph, relation: Relation, paths: list[Path], budget: int | None = None) -> None:
        self.graph, self.relation, self.paths, self.budget = graph, relation, paths, budget
        self.steps = list(dict.fromkeys(each for path in paths for step in path for each in (step, step.back())))
        self.packed = Steps(**graph.stored(relation, "steps", self._pack, self._patch))
        for number, step in enumerate(self.steps):
            graph.steps.provide(step, relation, self.packed.matrix(number))
        self._moves = [self._moves_along(paths), self._moves_along(list(map(backwards, paths)))]

    @property
    def is_local(self) -> bool:
        return self.budget is not None

    def starting(self, queries: QueryBatch) -> tuple[Moves, Ints]:
        """The moves and the sources for the kernels. From the targets' end, the paths are walked backwards."""
        return self._moves[queries.reverse], queries.nodes

    def shortlist(
        self, queries: QueryBatch, weights: Floats, base: Base, exclude: sp.csr_matrix, size: int
    ) -> tuple[Ints, PairBatch]:
        """The best `size` by `base` and these walks, which are kept, as the pairs' features are asked for next."""
        best, walked = shortlist(*self.starting(queries), queries.known, weights, base, exclude, size, measured=True)
        pairs = PairBatch.of_lists(queries, best)
        if len(pairs.row) < best.size:
            walked = walked._replace(values=walked.values[best.ravel() >= 0], pulled=walked.pulled[best.ravel() >= 0])
        queries.shared(self, list[tuple[Ints, Walked]]).append((pairs.candidate, walked))
        return best, pairs

    def ranking(self, queries: QueryBatch, weights: Floats, base: Base, exclude: sp.csr_matrix, size: int) -> Ints:
        return shortlist(*self.starting(queries), queries.known, weights, base, exclude, size)[0]

    def walk(self, pairs: PairBatch) -> Walked:
        for candidates, walked in pairs.queries.shared(self, list[tuple[Ints, Walked]]):
            if candidates is pairs.candidate:
                return walked
        return walk_to(*self.starting(pairs.queries), pairs.queries.known, pairs.starts, pairs.candidate)

    def features(self, pairs: PairBatch) -> torch.Tensor:
        return torch.from_numpy(walk_features(self.walk(pairs), pairs.starts, FAINTEST_WALK))

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        add_walks(*self.starting(queries), queries.known, weights, scores.numpy())

    def for_visitor(self, visitor: Visitor) -> Evidence:
        folded = copy(self)
        folded._moves = [opened_by(self._moves[0], [self.graph.first_step(visitor, step) for step in self.steps])]
        return folded

    def _pack(self) -> Arrays:
        matrices = self.graph.steps
        if self.is_local and (similar := self._similar_step()):
            matrices.provide(similar, self.relation, self.graph.shared((SIMILAR, self.relation), self._similar))
        return self._packed_steps()

    def _patch(self, arrays: Arrays, earlier: Earlier) -> Arrays | None:
        """Only the similar targets are slow to find."""
        if (similar := self._similar_step()) is None:
            return None
        old, old_back = (Steps(**arrays).matrix(self.steps.index(step)) for step in (similar, similar.back()))
        count = NEIGHBOURS if self.is_local else SIMILAR_NODES
        matrix, replaced = patched_neighbours(old, earlier, self.relation, self._similar, count)
        back = patched_transpose(old_back, matrix, replaced, earlier, self.relation.target_type)
        self.graph.steps.provide(similar, self.relation, matrix)
        self.graph.steps.provide(similar.back(), self.relation, back)
        return self._packed_steps()

    def _packed_steps(self) -> Arrays:
        return pack_steps([self.graph.steps.matrix(step, self.relation) for step in self.steps])._asdict()

    def _similar_step(self) -> Step | None:
        return next((step for step in self.steps if step.kind == SIMILAR), None)

    def _similar(self, targets: Ints | None = None) -> sp.csr_matrix:
        links = self.graph.data.adjacency(self.relation)
        return (
            neighbours(links, NEIGHBOURS, NEIGHBOUR_BUDGET, targets)
            if self.is_local
            else nearest(links, SIMILAR_NODES, targets)
        )

    def _moves_along(self, paths: list[Path]) -> Moves:
        number = self.steps.index
        return moves_along(
            self.packed,
            [step.places[1] == paths[0][0].places[0] for step in self.steps],
            [list(map(number, path)) for path in paths],
            self.budget or STEP_BUDGET,
            [number(path[-1].back()) for path in paths] if self.is_local else None,
        )


def _moves_along(graph: EvidenceGraph, relation: Relation, path: Path) -> float:
    """About how many links one source's walks follow. A walk reaches a node in proportion to its degree."""
    frontier, moves, reached = 1.0, 0.0, None
    for step in path:
        if step.kind == SIMILAR:
            frontier *= SIMILAR_NODES
        else:
            matrix = graph.steps.matrix(step, relation)
            degrees = np.diff(matrix.indptr).astype(float)
            frontier *= degrees.mean() if reached is None else degrees @ reached / max(reached.sum(), 1)
            frontier, reached = min(frontier, matrix.nnz), np.diff(graph.steps.matrix(step.back(), relation).indptr)
        frontier = min(frontier, STEP_BUDGET)
        moves += frontier
    return moves


def _best_paths(inputs: SpecInputs, paths: list[Path], count: int, budget: int | None) -> list[Path]:
    """The paths that best find the hidden links, taken one by one for what each adds to those before."""
    if len(paths) <= count:
        return paths
    data, relation = inputs.graph.data, inputs.relation
    hidden = inputs.hidden.matrix(data.shape(relation)).tocoo()
    chosen = np.sort(inputs.rng.permutation(hidden.nnz)[:PRUNING_LINKS])
    nodes, row = np.unique(hidden.row[chosen], return_inverse=True)
    queries = QueryBatch(nodes, False, excluded_pairs(data, relation)[nodes])
    walked = WalkEvidence(inputs.graph, relation, paths, budget).walk(PairBatch(queries, row, hidden.col[chosen]))
    # A last step out of a hub is pulled and never pushed, so under a budget the total is not known.
    lifts = hidden.shape[1] * walked.pulled[:, :, 0] / (1 if budget else (walked.total + 1e-30)[row])
    kept: list[int] = []
    so_far = np.ones((len(lifts), 1))
    for _ in range(count):
        gains = np.log(so_far + lifts).sum(axis=0)
        gains[kept] = -np.inf
        kept.append(int(gains.argmax()))
        so_far += lifts[:, kept[-1:]]
    return [paths[at] for at in sorted(kept)]
