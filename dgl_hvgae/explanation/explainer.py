"""Reasons for pairs of one relation: the best path for many pairs, or the whole account of one."""

from collections.abc import Mapping

import numpy as np

from dgl_hvgae.explanation.attention import most_attended
from dgl_hvgae.explanation.occlusion import link_effects
from dgl_hvgae.explanation.result import Attended, Evidence, Explanation, NamedPath
from dgl_hvgae.explanation.trails import Hop, Trail, Trails
from dgl_hvgae.explanation.wording import Wording
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.paths import NEGATIVE, Path, paths_for, steps_for
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.path_search import BUDGET
from dgl_hvgae.models.base import Model
from dgl_hvgae.scoring.scorer import Attribution, Scorer

PAIRS_AT_ONCE = 4096
MOST_TYPED_PATHS = 32  # searched for a model that has none of its each


class Explainer:
    def __init__(self, model: Model, data: Dataset, scorer: Scorer, relation: Relation) -> None:
        self.model, self.data, self.scorer, self.relation = model, data, scorer, relation
        self._steps, matrices = steps_for(data, relation, ()), model.step_matrices(data)
        self._trails = Trails(matrices, relation, self._steps[0])
        self._wording = Wording(data, relation, {name: words.columns for name, words in matrices.words.items()})

    def why(self, source: Ints, target: Ints) -> list[str]:
        """For each pair, the strongest path of the kind that adds most to its score."""
        texts, order = np.empty(len(source), object), np.argsort(source, kind="stable")
        for start in range(0, len(order), PAIRS_AT_ONCE):
            chunk = order[start : start + PAIRS_AT_ONCE]
            texts[chunk] = self._why(source[chunk], target[chunk])
        return texts.tolist()

    def explain(self, source: int, target: int, paths: int, probability: float) -> Explanation:
        pair, wording, along = (np.array([source]), np.array([target])), self._wording, self._steps[0]
        attribution = self.scorer.attribution(self.relation, *pair)
        if attribution is None:
            named = link_effects(self.model, self.data, self.relation, source, target)
        else:
            named = {}
            for kind, values in attribution.effects.items():
                name = kind if isinstance(kind, str) else wording.kind(kind)
                named[name] = named.get(name, 0) + float(values[0])
        return Explanation(
            wording.text([Hop(along, source, target)]),
            wording.labels[self.relation],
            wording.node(along.places[0], source),
            wording.node(along.places[1], target),
            float(self.scorer.pairs(self.relation, *pair)[0]),
            probability,
            _shares(named),
            self._paths(self._path_weights(attribution, *pair), *pair, paths),
            attribution is not None,
            self._attention(source, target),
        )

    def _path_weights(self, attribution: Attribution | None, source: Ints, target: Ints) -> dict[Path, Floats]:
        """How much each typed path matters to each pair; for a model that reads none, how strong its walks are."""
        if attribution is not None:
            return attribution.path_weights
        paths = [path for path in paths_for(self._steps) if all(step.kind != NEGATIVE for step in path)]
        return {path: self._trails.walks(path, source, target).strength[:, 0] for path in paths[:MOST_TYPED_PATHS]}

    def _why(self, source: Ints, target: Ints) -> list[str]:
        attribution = self.scorer.attribution(self.relation, source, target)
        by_path = self._path_weights(attribution, source, target)
        paths, weights = list(by_path), np.array([*by_path.values(), np.zeros(len(source))])
        texts: dict[int, str] = {}
        while (weights > 0).any():  # a kind can matter and yet have no trail within the search's budget
            chosen = np.where(weights.max(axis=0) > 0, weights.argmax(axis=0), -1)
            for at in np.unique(chosen[chosen >= 0]):
                pairs = np.flatnonzero(chosen == at)
                weights[at, pairs] = 0
                for position, trail in self._trails.strongest(paths[at], source[pairs], target[pairs]):
                    texts[pairs[position]] = self._wording.text(trail.hops)
            weights[:, list(texts)] = 0
        return [
            texts.get(pair) or _without_path(attribution.effects if attribution else {}, pair)
            for pair in range(len(source))
        ]

    def _paths(self, weights: Mapping[Path, Floats], source: Ints, target: Ints, count: int) -> list[NamedPath]:
        """Each kind gets places in proportion to its weight, as parties get seats."""
        claims = [
            (weight[0] / place, path, trail)
            for path, weight in weights.items()
            if weight[0] > 0
            for place, (_, trail) in enumerate(self._trails.strongest(path, source, target, min(count, BUDGET)), 1)
        ]
        distinct: dict[tuple[Hop, ...], tuple[Path, Trail]] = {}
        for _, path, trail in sorted(claims, key=lambda claim: -claim[0]):
            distinct.setdefault(trail.hops, (path, trail))
        return [self._wording.path(*each) for each in list(distinct.values())[:count]]

    def _attention(self, source: int, target: int) -> list[Attended] | None:
        attention = self.model.attention(self.data)
        if attention is None:
            return None
        ends = zip(("source", "target"), self.relation.ends(), (source, target), strict=True)
        return [attended for end in ends for attended in most_attended(attention, self._wording, *end)]


def _shares(effects: Mapping[str, float]) -> list[Evidence]:
    """Over the larger of what speaks for the pair and what speaks against it."""
    total = max(sum(max(sign * effect, 0) for effect in effects.values()) for sign in (1, -1))
    found = [Evidence(kind, effect, effect / total) for kind, effect in effects.items() if effect]
    return sorted(found, key=lambda each: -each.effect)


def _without_path(effects: Mapping[str | Path, Floats], pair: int) -> str:
    others = {kind: values[pair] for kind, values in effects.items() if isinstance(kind, str) and values[pair] > 0}
    return "no supporting path" + (f"; mostly {max(others, key=others.__getitem__)}" if others else "")
