"""Walks along typed paths of up to three steps from the source to the target."""

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.paths import (
    ATTRIBUTE,
    NEGATIVE,
    SIMILAR,
    TARGET,
    Path,
    backwards,
    bundles,
    path_from_json,
    paths_for,
    similar_path,
    unnamed,
)
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.walks import MEASURES, STEP_BUDGET, TINY, Moves, Walked, add_walks, pack, walk_to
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
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.step_matrices import SIMILAR_NODES

MEASURE_NAMES = ("probability", "cosine", "sharp cosine", "count")
FAINTEST_WALK = 1e-6
MOST_FULLY_WALKED = 500  # relations in a bundle; each of more can afford only the cheap paths
MOST_SHARED_PAIRS = 2e8  # the work of finding similar targets
PRUNING_LINKS = 400
SECONDS_PER_MOVE = 1.5e-8  # walked once to retrieve and once to rerank


class WalkBlock(Block):
    """Each path has the four measures of `kernels.walks`, as √(value / the source's best) and as log(1 + value / ε)."""

    name = "walks"

    def spec(self, inputs: SpecInputs) -> Spec | None:
        data, along = inputs.fit.task.data, inputs.steps[0]
        if inputs.from_query and not any(step.kind in (ATTRIBUTE, NEGATIVE) for step in inputs.steps):
            return None  # rules and propagation follow the links, and tell their relations apart
        paths = paths_for(inputs.steps)
        if len(bundles(data.links).get(unnamed(inputs.relation), ())) > MOST_FULLY_WALKED:
            paths = [path for path in paths if len(path) < 3 or all(step.kind == TARGET for step in path)]
        elif np.square(np.bincount(data.links[inputs.relation].both_ways()[0]), dtype=float).sum() <= MOST_SHARED_PAIRS:
            paths.append(similar_path(along))
        kept = _best_paths(inputs, paths, inputs.fit.settings.max_paths)
        # Paths that speak against a pair find no hidden links, so pruning would drop them.
        if (against := along._replace(kind=NEGATIVE)) in inputs.steps:
            kept += [(against, along.back(), along), (against, against.back(), against), (along, along.back(), against)]
        return {"paths": list(dict.fromkeys(kept))} if kept else None

    def columns(self, spec: Spec) -> list[Column]:
        paths = [(" ".join(map(str, path)), Reason(path, (path,))) for path in map(path_from_json, spec["paths"])]
        return [
            *(Column(f"{name} {each}, relative", why, True) for name, why in paths for each in MEASURE_NAMES),
            *(Column(f"{name} {each}", why) for name, why in paths for each in MEASURE_NAMES),
            *(Column(f"{name} {each}", why) for each in ("best", "total") for name, why in paths),
        ]

    def cost(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> float:
        moves = sum(_moves_along(graph, relation, path) for path in map(path_from_json, spec["paths"]))
        return SECONDS_PER_MOVE * moves * graph.data.shape(relation)[0]

    def first_weight(self, retrieving_columns: int) -> float:
        return 1 / retrieving_columns

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        return WalkEvidence(graph, relation, list(map(path_from_json, spec["paths"])))


class WalkEvidence(Evidence):
    def __init__(self, graph: EvidenceGraph, relation: Relation, paths: list[Path]) -> None:
        self.graph, self.relation, self.paths = graph, relation, paths
        self._moves: dict[bool, Moves] = {}

    def walk(self, pairs: PairBatch) -> Walked:
        queries = pairs.queries
        moves = self._packed(queries.reverse)
        return walk_to(moves, queries.nodes, queries.known, pairs.starts, pairs.candidate.astype(np.int64))

    def features(self, pairs: PairBatch) -> torch.Tensor:
        walked = self.walk(pairs)
        values, best = (torch.from_numpy(measures).flatten(1) for measures in walked[:2])
        reach = torch.from_numpy(np.hstack([walked.best[:, :, 2], walked.total])).div_(FAINTEST_WALK).log1p_()
        relative = (values / (best + float(TINY))[pairs.row]).sqrt_().clamp_(max=2)
        return torch.cat([relative, values.div_(FAINTEST_WALK).clamp_(max=1e30).log1p_(), reach[pairs.row]], dim=1)

    def add_scores(self, queries: QueryBatch, weights: Floats, scores: torch.Tensor) -> None:
        """From the targets' end, the same paths are walked backwards."""
        moves = self._packed(queries.reverse)
        add_walks(moves, queries.nodes, queries.known, weights.reshape(-1, MEASURES), scores.numpy())

    def _packed(self, reverse: bool) -> Moves:
        if reverse not in self._moves:
            paths = [backwards(path) if reverse else path for path in self.paths]
            steps = list(dict.fromkeys(step for path in paths for step in path))
            self._moves[reverse] = pack(
                [self.graph.steps.matrix(step, self.relation) for step in steps],
                [step.places[1] == paths[0][0].places[0] for step in steps],
                [[steps.index(step) for step in path] for path in paths],
            )
        return self._moves[reverse]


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


def _best_paths(inputs: SpecInputs, paths: list[Path], count: int) -> list[Path]:
    """The paths that best find the hidden links, taken one by one for what each adds to those before."""
    if len(paths) <= count:
        return paths
    data, relation = inputs.graph.data, inputs.relation
    hidden = inputs.hidden.matrix(data.shape(relation)).tocoo()
    chosen = np.sort(inputs.rng.permutation(hidden.nnz)[:PRUNING_LINKS])
    nodes, row = np.unique(hidden.row[chosen], return_inverse=True)
    queries = QueryBatch(nodes, False, excluded_pairs(data, relation)[nodes])
    walked = WalkEvidence(inputs.graph, relation, paths).walk(PairBatch(queries, row, hidden.col[chosen]))
    lifts = hidden.shape[1] * walked.values[:, :, 0] / (walked.total + 1e-30)[row]
    kept: list[int] = []
    so_far = np.ones((len(lifts), 1))
    for _ in range(count):
        gains = np.log(so_far + lifts).sum(axis=0)
        gains[kept] = -np.inf
        kept.append(int(gains.argmax()))
        so_far += lifts[:, kept[-1:]]
    return [paths[at] for at in sorted(kept)]
