"""A curve from a pair's score, and the standing of its source, to the odds that it is a held-out link."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, Mask

KNOT_QUANTILES = (0.1, 0.3, 0.55, 0.8, 0.95)  # of the links' scores, so that each piece rests on many links
LEAST_SLOPE = 1e-3  # keeps probabilities in the order of the scores
CONTEXT_WIDTH = 4
# Precisions of the Gaussian prior, for a fit from nothing and for one relation's fit from the common one.
WEAK_PRIOR, STRONG_PRIOR = 0.1, 2.0
SMOOTHING = 1.0  # pulls the slopes of neighbouring pieces together where links are few
MOST_STEPS = 60


class Examples(NamedTuple):
    """Weighted pairs of one relation. Only a share `revealed` of its held-out links is marked in `is_link`."""

    score: Floats
    context: Floats
    weight: Floats
    is_link: Mask
    revealed: float


def source_context(leaders: Floats, degree: Floats | Ints) -> Floats:
    """(S, CONTEXT_WIDTH): the best score, the mean of the best scores, log degree, and having no link."""
    leaders = leaders.astype(float)
    best = np.where(np.isfinite(leaders[:, 0]), leaders[:, 0], 0)
    typical = np.where(np.isfinite(leaders), leaders, best[:, None]).mean(axis=1)
    return np.column_stack([best, typical, np.log1p(degree), degree == 0])


@dataclass(frozen=True)
class OddsCurve:
    """Log odds: piecewise linear and rising in the score, plus a linear term for the source."""

    centre: float
    scale: float
    knots: Sequence[float]
    coefficients: Sequence[float]  # a slope for each piece, the context's weights, and the intercept

    def log_odds(self, score: Floats, context: Floats) -> Floats:
        """`score` is (S, k), and `context` has a row for each of the S sources."""
        by_source = self._standing(context) @ np.asarray(self.coefficients[len(self.knots) + 1 :])
        return self.rise(score) + by_source[:, None]

    def rise(self, score: Floats) -> Floats:
        """The log odds but for the source's term, which is all that a choice among one source's candidates needs."""
        return sum(slope * piece for slope, piece in zip(self.coefficients, self._pieces(score), strict=False))  # type: ignore[return-value]

    def design(self, examples: Examples) -> Floats:
        return np.column_stack([*self._pieces(examples.score), self._standing(examples.context)])

    def _pieces(self, score: Floats) -> list[Floats]:
        standard = (score.astype(float) - self.centre) / self.scale
        edges = [-np.inf, *self.knots, np.inf]
        return [np.clip(standard, low, high) - np.clip(0, low, high) for low, high in pairwise(edges)]

    def _standing(self, context: Floats) -> Floats:
        return np.column_stack([(context[:, :2] - self.centre) / self.scale, context[:, 2:], np.ones(len(context))])


def fit_curves(relations: Sequence[Examples]) -> list[OddsCurve]:
    """One curve for each relation, each pulled towards a common one, which carries those with few links."""
    linked = np.concatenate([examples.score[examples.is_link] for examples in relations]).astype(float)
    centre = float(np.median(linked))
    scale = float(linked.std() or np.concatenate([examples.score for examples in relations]).std(dtype=float) or 1)
    knots = np.unique((np.quantile(linked, KNOT_QUANTILES) - centre) / scale).tolist()
    blank = OddsCurve(centre, scale, knots, [1.0] * (len(knots) + 1) + [0.0] * (CONTEXT_WIDTH + 1))
    common = _fit(blank, relations, WEAK_PRIOR)
    return [common] if len(relations) == 1 else [_fit(common, [examples], STRONG_PRIOR) for examples in relations]


def sigmoid(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


def _fit(prior: OddsCurve, relations: Sequence[Examples], precision: float) -> OddsCurve:
    """Maximum a posteriori under P(marked) = revealed × sigmoid(log odds), by Fisher scoring with bounded slopes."""
    design = np.vstack([prior.design(examples) for examples in relations])
    is_link = np.concatenate([examples.is_link for examples in relations])
    weight = np.concatenate([examples.weight for examples in relations])
    revealed = np.concatenate([np.full(len(examples.weight), examples.revealed) for examples in relations])
    weight = weight / weight[is_link].mean()  # the evidence is the links that were sampled, not those they stand for

    mean, pieces = np.array(prior.coefficients), len(prior.knots) + 1
    floor = np.where(np.arange(len(mean)) < pieces, LEAST_SLOPE, -np.inf)
    steps = np.diff(np.eye(len(mean))[:pieces], axis=0)
    penalty = precision * np.eye(len(mean)) + SMOOTHING * steps.T @ steps
    penalty[-1, -1] = precision / 100  # the base rate is far from any prior guess

    def loss(at: Floats) -> tuple[float, Floats]:
        chance = sigmoid(np.clip(design @ at, -60, 30))
        likelihood = np.where(is_link, revealed * chance, 1 - revealed * chance)
        return -weight @ np.log(likelihood) + (at - mean) @ penalty @ (at - mean) / 2, chance

    at = mean.copy()
    value, chance = loss(at)
    at[-1] += np.log(weight[is_link].sum() / (weight @ (revealed * chance)))
    value, chance = loss(at)
    for _ in range(MOST_STEPS):
        marked = revealed * chance
        damping = (1 - chance) / (1 - marked)
        gradient = design.T @ (weight * (marked - is_link) * damping) + penalty @ (at - mean)
        information = (design.T * (weight * marked * (1 - chance) * damping)) @ design + penalty
        free = (at > floor) | (gradient < 0)
        step = np.zeros(len(at))
        step[free] = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
        if gradient @ step < 1e-3:
            break
        for length in 0.5 ** np.arange(20):
            trial = np.maximum(at - length * step, floor)
            trial_value, trial_chance = loss(trial)
            if trial_value < value:
                at, value, chance = trial, trial_value, trial_chance
                break
        else:
            break
    return replace(prior, coefficients=at.tolist())
