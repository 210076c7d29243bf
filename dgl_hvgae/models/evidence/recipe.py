"""Which evidence is measured for a relation. It is chosen from sizes alone, and stored with the model."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.paths import OWN, Path, Step, bundles, paths_for, similar_path, steps_for, unnamed
from dgl_hvgae.models.evidence.settings import EvidenceSettings

ALWAYS_SOLVED = 2500  # nodes on the smaller end
SOLVED_IF_DENSE = 8000
DENSE_DEGREE = 8  # below this mean degree, short walks already see what a linear model would
MOST_FULLY_WALKED = 500  # relations in a bundle; each of more can afford only the cheap paths
MOST_SHARED_PAIRS = 2e8  # the work of finding similar targets


class Recipe(NamedTuple):
    steps: tuple[Step, ...]  # the relation itself comes first
    paths: tuple[Path, ...]
    linear: str  # "exact", "low-rank" or "none"
    across: bool  # whether the linear models also read the bundle's other relations
    timed: bool  # whether the ends' latest links are counted apart

    @classmethod
    def of(cls, data: Dataset, relation: Relation, worded: Collection[str], settings: EvidenceSettings) -> "Recipe":
        steps, links = steps_for(data, relation, worded), data.links[relation]
        paths, bundle = paths_for(steps), bundles(data.links).get(unnamed(relation), [])
        if len(bundle) > MOST_FULLY_WALKED:
            paths = [path for path in paths if len(path) < 3 or all(step.kind == OWN for step in path)]
        elif np.square(np.bincount(links.both_ways()[0]), dtype=float).sum() <= MOST_SHARED_PAIRS:
            paths.append(similar_path(steps[0]))
        return cls(
            tuple(steps),
            tuple(paths) if settings.walks else (),
            _linear_kind(min(data.shape(relation)), len(links)) if settings.linear else "none",
            settings.linear and 0 < len(bundle) <= SOLVED_IF_DENSE // 2,
            links.time is not None,
        )

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Recipe":
        steps, paths, *rest = stored
        return cls(tuple(map(Step.from_json, steps)), tuple(tuple(map(Step.from_json, path)) for path in paths), *rest)


def _linear_kind(smaller_end: int, links: int) -> str:
    if links < DENSE_DEGREE * smaller_end:
        return "exact" if smaller_end <= ALWAYS_SOLVED else "none"
    return "exact" if smaller_end <= SOLVED_IF_DENSE else "low-rank"
