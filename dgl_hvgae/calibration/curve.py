"""A curve from a pair's score, and the context of its source, to the log odds that it is a held-out link."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgl_hvgae.calibration.context import RECENCY_TERMS, SourceContext
from dgl_hvgae.graph.arrays import Floats, Mask

KNOT_QUANTILES = (0, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1)  # of the links' scores, so that each piece rests on many links
LEAST_RISE = 1e-3  # keeps probabilities in the order of the scores
SOURCE_TERMS = 10
FEWEST_LINKS = 100  # a relation with fewer is pulled towards a curve that all relations share
MOST_TAIL_LINKS = 128  # the most evidence that the tail, which is thinly sampled and seldom read, gives the fit
# Precisions of the Gaussian prior, for a fit from nothing and for one relation's fit from the shared one.
WEAK_PRIOR, STRONG_PRIOR = 0.3, 2.0
TAIL_SLOPES = 2.0 ** np.linspace(-1.5, 1.5, 61)
TAIL_PRIOR_LINKS = 20
SATURATION = 4  # the higher, the later a value bends away from its estimate to stay below a ceiling


class Examples(NamedTuple):
    """n weighted pairs of one relation. Only a share `revealed` of its held-out links is marked in `is_link`."""

    score: Floats  # (n,)
    context: SourceContext  # n rows
    weight: Floats  # (n,) how many pairs each stands for
    source_weight: Floats  # (n,) the part of `weight` that comes from sampling the sources
    is_link: Mask  # (n,)
    revealed: Floats  # (n,)
    offset: Floats  # (n,) log odds that are known beforehand, and that the curve need not learn

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        context = SourceContext(*map(np.concatenate, zip(*(part.context for part in parts), strict=True)))
        names = (name for name in cls._fields if name != "context")
        return cls(context=context, **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    @property
    def in_tail(self) -> Mask:
        return self.score < self.context.last


class CurveShape(NamedTuple):
    """A curve of P pieces as arrays, worked out once."""

    knots: Floats  # (P + 1,)
    heights: Floats  # (P,) of g, where each piece starts
    slopes: Floats  # (P,)
    steps: Floats  # (P + 1,) even values for the knots
    median: float  # of the knots
    deviation: float
    source_weights: Floats  # (SOURCE_TERMS,) β


@dataclass(frozen=True)
class CalibrationCurve:
    """Log odds = g(score) + β · terms(source), where g is piecewise linear and rising.

    A model that is trained to rank within a source leaves the source's term open. Below the source's top 20, in the
    tail of its ranking, g falls `tail_slope` times as steeply, so that the tail's total is right too.
    """

    knots: Sequence[float]  # ascending; the first and last pieces go on beyond their knots
    coefficients: Sequence[float]  # the rise of each piece, then β
    tail_slope: float = 1.0
    ceiling: float | None = None  # the log odds bend to stay below it

    def log_odds(self, score: Floats, context: SourceContext) -> Floats:
        """`score` is (S, k), and `context` has a row for each of the S sources."""
        by_source = self._source_terms(context) @ self._shape.source_weights
        rise, edge = self.rise(score), self.rise(context.last)[:, None]
        log_odds = np.where(rise < edge, edge + self.tail_slope * (rise - edge), rise) + by_source[:, None]
        return log_odds if self.ceiling is None else saturated(log_odds, self.ceiling)

    def log_odds_of(self, examples: Examples) -> Floats:
        return self.log_odds(examples.score[:, None], examples.context)[:, 0] + examples.offset

    def rise(self, score: Floats) -> Floats:
        """g(score), which is all that a choice among one source's candidates needs."""
        shape = self._shape
        piece = shape.knots[1:-1].searchsorted(score)
        return shape.heights[piece] + shape.slopes[piece] * (score - shape.knots[piece])

    def shifted(self, log_factor: float, unlinked: float = 0.0) -> "CalibrationCurve":
        """The curve with `log_factor` added, and `unlinked` on top of that for a source with no link."""
        coefficients = list(self.coefficients)
        coefficients[-1] += log_factor
        coefficients[-2 - RECENCY_TERMS] += unlinked
        return replace(self, coefficients=coefficients)

    def design(self, examples: Examples) -> Floats:
        return np.column_stack([*self._pieces(examples.score), self._source_terms(examples.context)])

    def _pieces(self, score: Floats) -> Iterator[Floats]:
        score, last = score.astype(float), len(self.knots) - 2
        for at, (low, high) in enumerate(pairwise(self.knots)):
            yield np.clip((score - low) / (high - low), 0 if at else -np.inf, 1 if at < last else np.inf)

    def _source_terms(self, context: SourceContext) -> Floats:
        shape, terms = self._shape, np.ones((len(context.degree), SOURCE_TERMS))
        scores = np.array([context.best, context.mean]).T
        terms[:, :2] = np.interp(scores, shape.knots, shape.steps)  # a scale that outlying scores cannot stretch
        terms[:, 2:4] = (scores - shape.median) / shape.deviation
        terms[:, 4], terms[:, 5], terms[:, 6:-1] = np.log1p(context.degree), context.degree == 0, context.recency
        return terms

    @cached_property
    def _shape(self) -> CurveShape:
        knots, (rises, weights) = np.array(self.knots, float), np.split(self.coefficients, [-SOURCE_TERMS])
        heights, steps = np.cumsum(rises) - rises, (np.arange(len(knots)) - len(knots) / 2) / 2
        return CurveShape(knots, heights, rises / np.diff(knots), steps, np.median(knots), np.std(knots), weights)


def fit_curves(relations: Sequence[Examples]) -> list[CalibrationCurve]:
    """A curve for each relation. At least one of them must have a link."""
    is_rich = [len(relations) == 1 or examples.is_link.sum() >= FEWEST_LINKS for examples in relations]
    shared = None if all(is_rich) else fit_afresh(relations)
    return [
        with_tail_slope(
            fit_afresh([examples]) if rich or shared is None else fit_from(shared, [examples], STRONG_PRIOR), examples
        )
        for examples, rich in zip(relations, is_rich, strict=True)
    ]


def sigmoid(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


def saturated(values: Floats, ceiling: float) -> Floats:
    """A smooth minimum of each value and `ceiling`."""
    return -np.logaddexp(-SATURATION * values, -SATURATION * ceiling) / SATURATION


def fit_afresh(relations: Sequence[Examples]) -> CalibrationCurve:
    scores = np.concatenate([examples.score for examples in relations]).astype(float)
    is_link = np.concatenate([examples.is_link for examples in relations])
    scores = scores if len(scores) else np.zeros(1)
    knots = np.quantile(scores[is_link] if is_link.any() else scores, KNOT_QUANTILES)
    knots[0], knots[-1] = scores.min(), scores.max()
    knots = knots[np.diff(knots, prepend=-np.inf) > 1e-6 * np.ptp(knots)].tolist()
    if len(knots) == 1:
        knots.append(knots[0] + max(abs(knots[0]), 1))
    return fit_from(CalibrationCurve(knots, [1.0] * (len(knots) - 1) + [0.0] * SOURCE_TERMS), relations, WEAK_PRIOR)


def fit_from(prior: CalibrationCurve, relations: Sequence[Examples], precision: float) -> CalibrationCurve:
    """The maximum a posteriori under P(marked) = revealed × sigmoid(log odds), with no falling piece."""
    from scipy.optimize import minimize

    design = np.vstack([prior.design(examples) for examples in relations])
    is_link = np.concatenate([examples.is_link for examples in relations])
    weight = np.concatenate([_favouring_the_top(examples) for examples in relations])
    revealed = np.concatenate([examples.revealed for examples in relations])
    known = np.concatenate([examples.offset for examples in relations])
    if not len(design):
        return prior
    # The evidence is the links that were sampled, not those that they stand for.
    weight = weight / (weight[is_link].mean() if is_link.any() else weight.min())

    mean = np.array(prior.coefficients)
    links = max(weight[is_link].sum(), 0.5)  # having found none does not prove that there are none
    expected = weight * revealed * sigmoid(np.clip(design @ mean + known, -60, 30))
    start = np.append(mean[:-1], mean[-1] + np.log(links / expected.sum()))
    if not is_link.any():
        return replace(prior, coefficients=start.tolist())
    precisions = np.append(np.full(len(mean) - 1, precision), precision / 1000)  # the base rate is far from any guess

    # Centred on the links and scaled, the terms are nearly orthogonal to the intercept, which saves most of the steps.
    centre = np.append(np.average(design[is_link, :-1], axis=0, weights=weight[is_link]), 0)
    scale = np.sqrt(weight[is_link] @ np.square(design[is_link] - centre) + precisions)
    to_coefficients = np.diag(1 / scale)
    to_coefficients[-1] -= centre / scale
    design = design @ to_coefficients

    def objective(point: Floats) -> tuple[float, Floats]:
        log_odds, offset = design @ point + known, to_coefficients @ point - mean
        odds = np.exp(np.clip(log_odds, -60, 30))
        chance = odds / (1 + odds)
        unmarked = 1 - revealed * chance
        loss = -weight @ np.where(is_link, log_odds - np.logaddexp(0, log_odds), np.log(unmarked))
        slopes = weight * (1 - chance) * np.where(is_link, -1, revealed * chance / unmarked)
        return loss + precisions @ offset**2 / 2, design.T @ slopes + to_coefficients.T @ (precisions * offset)

    floors = [(LEAST_RISE * factor, None) for factor in scale[:-SOURCE_TERMS]] + [(None, None)] * SOURCE_TERMS
    start, options = np.linalg.solve(to_coefficients, start), {"maxcor": 30, "gtol": 0.01, "ftol": 1e-8, "maxiter": 200}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=floors, options=options)
    return replace(prior, coefficients=(to_coefficients @ found.x).tolist())


def _tail_links(examples: Examples) -> float:
    return float((examples.weight / examples.source_weight)[examples.in_tail & examples.is_link].sum())


def _favouring_the_top(examples: Examples) -> Floats:
    """Weights under which the tail holds at most `MOST_TAIL_LINKS` links' worth of evidence."""
    factor = MOST_TAIL_LINKS / max(_tail_links(examples), MOST_TAIL_LINKS)
    return examples.weight * np.where(examples.in_tail, factor, 1)


def with_tail_slope(curve: CalibrationCurve, examples: Examples) -> CalibrationCurve:
    """The slope at which the tail promises the links that it holds. With few of them, it stays near 1."""
    tail = examples.in_tail
    links, weight, context = _tail_links(examples), examples.weight[tail], examples.context.take(tail)
    if not links:
        return curve
    fitted = curve.log_odds_of(examples)[tail]
    depth = curve.rise(context.last) - curve.rise(examples.score[tail])
    promised = np.array(
        [examples.revealed[tail] * weight @ sigmoid(fitted - (slope - 1) * depth) for slope in TAIL_SLOPES]
    )
    found, so_far = weight @ examples.is_link[tail], promised[len(promised) // 2]
    wanted = (links * found + TAIL_PRIOR_LINKS * so_far) / (links + TAIL_PRIOR_LINKS)
    if promised[0] - promised[-1] < 1e-6 * wanted:
        return curve
    return replace(curve, tail_slope=float(np.interp(-wanted, -promised, TAIL_SLOPES)))
