"""A curve from a pair's score, and the standing of its source, to the odds that it is a held-out link."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, Mask

KNOT_QUANTILES = (0, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1)  # of the links' scores, so that each piece rests on many links
LEAST_RISE = 1e-3  # keeps probabilities in the order of the scores
SOURCE_TERMS = 7
OWN_CURVE_FROM = 100  # links; a relation with fewer borrows from the others
# Precisions of the Gaussian prior, for a fit from nothing and for one relation's fit from the common one.
WEAK_PRIOR, STRONG_PRIOR = 0.3, 2.0
MOST_STEPS = 60


class Examples(NamedTuple):
    """Weighted pairs of one relation. Only a share `revealed` of its held-out links is marked in `is_link`."""

    score: Floats
    context: Floats
    weight: Floats
    is_link: Mask
    revealed: float


def source_context(leaders: Floats, degree: Floats | Ints) -> Floats:
    """(S, 3): each source's best score, the mean of its best scores, and its degree."""
    leaders = leaders.astype(float)
    best = np.where(np.isfinite(leaders[:, 0]), leaders[:, 0], 0)
    typical = np.where(np.isfinite(leaders), leaders, best[:, None]).mean(axis=1)
    return np.column_stack([best, typical, degree])


@dataclass(frozen=True)
class OddsCurve:
    """Log odds: piecewise linear and rising in the score, plus a term for the source.

    A model that is trained to rank within a source leaves that term open, and even a well-scaled one ignores it.
    """

    knots: Sequence[float]  # ascending; the first and last pieces go on beyond their knots
    coefficients: Sequence[float]  # the rise of each piece, then the weights of the source's terms

    def log_odds(self, score: Floats, context: Floats) -> Floats:
        """`score` is (S, k), and `context` has a row for each of the S sources."""
        by_source = self._source_terms(context) @ np.asarray(self.coefficients[-SOURCE_TERMS:])
        return self.rise(score) + by_source[:, None]

    def rise(self, score: Floats) -> Floats:
        """The log odds but for the source's term, which is all that a choice among one source's candidates needs."""
        total = np.zeros(score.shape)
        for rise, piece in zip(self.coefficients, self._pieces(score), strict=False):
            total += rise * piece
        return total

    def design(self, examples: Examples) -> Floats:
        return np.column_stack([*self._pieces(examples.score), self._source_terms(examples.context)])

    def _pieces(self, score: Floats) -> Iterator[Floats]:
        score, last = score.astype(float), len(self.knots) - 2
        for at, (low, high) in enumerate(pairwise(self.knots)):
            yield np.clip((score - low) / (high - low), 0 if at else -np.inf, 1 if at < last else np.inf)

    def _source_terms(self, context: Floats) -> Floats:
        scores, degree = context[:, :2], context[:, 2]
        steps = np.arange(len(self.knots)) - len(self.knots) / 2
        evened = np.interp(scores, self.knots, steps) / 2  # a scale that outlying scores cannot stretch
        plain = (scores - np.median(self.knots)) / np.std(self.knots)
        return np.column_stack([evened, plain, np.log1p(degree), degree == 0, np.ones(len(context))])


def fit_curves(relations: Sequence[Examples]) -> list[OddsCurve]:
    """A curve for each relation. Those with few links are pulled towards one that is common to all."""
    is_rich = [len(relations) == 1 or examples.is_link.sum() >= OWN_CURVE_FROM for examples in relations]
    common = None if all(is_rich) else _fit_afresh(relations)
    return [
        _fit_afresh([examples]) if rich or common is None else _fit(common, [examples], STRONG_PRIOR)
        for examples, rich in zip(relations, is_rich, strict=True)
    ]


def sigmoid(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


def _fit_afresh(relations: Sequence[Examples]) -> OddsCurve:
    scores = np.concatenate([examples.score for examples in relations]).astype(float)
    knots = np.quantile(scores[np.concatenate([examples.is_link for examples in relations])], KNOT_QUANTILES)
    knots[0], knots[-1] = scores.min(), scores.max()
    knots = knots[np.diff(knots, prepend=-np.inf) > 1e-6 * np.ptp(knots)].tolist()
    if len(knots) == 1:
        knots.append(knots[0] + max(abs(knots[0]), 1))
    return _fit(OddsCurve(knots, [1.0] * (len(knots) - 1) + [0.0] * SOURCE_TERMS), relations, WEAK_PRIOR)


def _fit(prior: OddsCurve, relations: Sequence[Examples], precision: float) -> OddsCurve:
    """Maximum a posteriori under P(marked) = revealed × sigmoid(log odds), by Fisher scoring with no falling piece."""
    design = np.vstack([prior.design(examples) for examples in relations])
    is_link = np.concatenate([examples.is_link for examples in relations])
    weight = np.concatenate([examples.weight for examples in relations])
    revealed = np.concatenate([np.full(len(examples.weight), examples.revealed) for examples in relations])
    weight = weight / weight[is_link].mean()  # the evidence is the links that were sampled, not those they stand for

    mean = np.array(prior.coefficients)
    floor = np.where(np.arange(len(mean)) < len(mean) - SOURCE_TERMS, LEAST_RISE, -np.inf)
    penalty = precision * np.eye(len(mean))
    penalty[-1, -1] = precision / 1000  # the base rate is far from any prior guess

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
