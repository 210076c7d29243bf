"""Reasons for pairs of one relation: the best path for many pairs, or the whole account of one."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from dgl_hvgae.explanation.attention import most_attended
from dgl_hvgae.explanation.occlusion import link_effects
from dgl_hvgae.explanation.result import Attended, Explanation, NamedPath, evidence_shares
from dgl_hvgae.explanation.trails import Hop, Trail, Trails, trail_along
from dgl_hvgae.explanation.wording import Wording
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.paths import ATTRIBUTE, BUNDLE, NEGATIVE, Path, Step, paths_for, steps_for, unnamed
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.kernels.path_search import BUDGET
from dgl_hvgae.models.base import Model
from dgl_hvgae.models.step_matrices import StepMatrices
from dgl_hvgae.scoring.scorer import Attribution, Scorer

PAIRS_AT_ONCE = 4096
MOST_TYPED_PATHS = 32  # searched for a model that has none of its own
CONTEXT_ONLY = " (context only)"
NO_PATH_VIA = "no path along the chosen relations"


class Explainer:
    """A pair's paths are the scorer's own, or else are searched for along the typed paths that raise its score.

    With `via` they follow those relations only. Where none of that kind raises the score, others are shown as context.
    """

    def __init__(
        self,
        model: Model,
        data: Dataset,
        scorer: Scorer,
        relation: Relation,
        via: Collection[Relation] | None = None,
        visitor: Visitor | None = None,
    ) -> None:
        """`visitor` is the only source of a `scorer` that was made for it."""
        self.model, self.data, self.scorer, self.relation, self.via = model, data, scorer, relation, via
        self._steps = steps_for(data, relation, ())
        matrices = model.step_matrices(data, scorer) if via is None else StepMatrices(_only(data, via))
        self._trails = Trails(matrices, relation, self._steps[0], visitor)
        self._wording = Wording(
            data, relation, {name: words.columns for name, words in matrices.words.items()}, visitor
        )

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
        found, are_evidence = self._named_paths(attribution, *pair, paths)
        return Explanation(
            wording.text([Hop(along, source, target)]),
            wording.labels[self.relation],
            wording.node(along.places[0], source),
            wording.node(along.places[1], target),
            float(self.scorer.pairs(self.relation, *pair)[0]),
            probability,
            evidence_shares(named),
            found,
            are_evidence,
            self._attention(source, target),
            via=None if self.via is None else sorted(wording.labels[relation] for relation in self.via),
        )

    def _named_paths(
        self, attribution: Attribution | None, source: Ints, target: Ints, count: int
    ) -> tuple[list[NamedPath], bool]:
        """The paths of one pair, and whether they are evidence."""
        if own := self._own_trails(source, target, count)[0]:
            return [self._wording.path(tuple(hop.step for hop in trail.hops), trail) for trail in own], True
        if attribution is not None:
            found = self._paths(self._read_weights(attribution), source, target, count)
            if found or self.via is None:
                return found, True
        return self._paths(self._walk_weights(source, target), source, target, count), False

    def _own_trails(self, source: Ints, target: Ints, count: int) -> list[list[Trail]]:
        given = self.scorer.paths(self.relation, source, target, count, self.via) or [[]] * len(source)
        return [
            [trail_along(path, start, self.data) for path in paths[:count]]
            for start, paths in zip(source.tolist(), given, strict=True)
        ]

    def _read_weights(self, attribution: Attribution) -> dict[Path, Floats]:
        """How much each typed path that the model reads matters to each pair."""
        return {path: weights for path, weights in attribution.path_weights.items() if all(map(self._allows, path))}

    def _walk_weights(self, source: Ints, target: Ints) -> dict[Path, Floats]:
        """How strong each pair's best walk along each typed path is, whatever the model reads."""
        along, *others = self._steps
        steps = [along, *(step for step in others if step.kind != NEGATIVE and self._allows(step))]
        paths = [path for path in paths_for(steps) if all(map(self._allows, path))]
        return {path: self._trails.walks(path, source, target).strength[:, 0] for path in paths[:MOST_TYPED_PATHS]}

    def _allows(self, step: Step) -> bool:
        if self.via is None:
            return True
        if step.kind == BUNDLE:
            return step.relation in map(unnamed, self.via)
        return step.kind != ATTRIBUTE and step.resolved(self.relation).relation in self.via

    def _why(self, source: Ints, target: Ints) -> list[str]:
        own = self._own_trails(source, target, 1)
        rest = np.flatnonzero([not trails for trails in own])
        searched = iter(self._searched_why(source[rest], target[rest]) if len(rest) else ())
        return [self._wording.text(trails[0].hops) if trails else next(searched) for trails in own]

    def _searched_why(self, source: Ints, target: Ints) -> list[str]:
        attribution = self.scorer.attribution(self.relation, source, target)
        weights = self._walk_weights(source, target) if attribution is None else self._read_weights(attribution)
        texts = self._best_texts(weights, source, target)
        rest = np.setdiff1d(np.arange(len(source)), list(texts))
        if attribution is not None and self.via is not None and len(rest):
            context = self._best_texts(self._walk_weights(source[rest], target[rest]), source[rest], target[rest])
            texts |= {int(rest[at]): text + CONTEXT_ONLY for at, text in context.items()}
        effects = attribution.effects if attribution else {}
        return [
            texts.get(pair) or (_without_path(effects, pair) if self.via is None else NO_PATH_VIA)
            for pair in range(len(source))
        ]

    def _best_texts(self, by_path: Mapping[Path, Floats], source: Ints, target: Ints) -> dict[int, str]:
        """By a pair's position, the strongest trail of its weightiest typed path that has one."""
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
        return texts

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


def _only(data: Dataset, relations: Collection[Relation]) -> Dataset:
    """`data` with every other relation empty, so that a bundle is walked along its chosen members alone."""
    none = np.empty(0, int)
    return replace(
        data, links={key: links if key in relations else links.select(none) for key, links in data.links.items()}
    )


def _without_path(effects: Mapping[str | Path, Floats], pair: int) -> str:
    others = {kind: values[pair] for kind, values in effects.items() if isinstance(kind, str) and values[pair] > 0}
    return "no supporting path" + (f"; mostly {max(others, key=others.__getitem__)}" if others else "")
