"""Curves for the relations of a bundle, from a sample that has only a few queries of each."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dgl_hvgae.calibration.base_rate import BaseRate
from dgl_hvgae.calibration.curve import (
    FEWEST_LINKS,
    STRONG_PRIOR,
    CalibrationCurve,
    Examples,
    fit_afresh,
    fit_from,
    saturated,
    sigmoid,
    with_tail_slope,
)
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.schema import Relation

POOL_PRIOR_LINKS = 10  # what the shared curve is worth against one relation's own links
CEILINGS = np.linspace(6, -1, 29)  # of the log odds over the held-out share; a probability nears 1 at about 2


def fit_pooled_curves(
    examples: Mapping[Relation, Examples], rates: Mapping[Relation, BaseRate]
) -> dict[Relation, CalibrationCurve]:
    """One curve, moved to each relation's base rate. Each departs from it as far as its own links warrant.

    `rates` has every relation, and `examples` those that have any.
    """
    together = Examples.joined(
        [
            part._replace(offset=rates[relation].log_rate + rates[relation].unlinked * (part.context.degree == 0))
            for relation, part in examples.items()
        ]
    )
    shared = fit_afresh([together])
    sloped = with_tail_slope(shared, together)
    curves = {relation: sloped.shifted(rate.log_rate, rate.unlinked) for relation, rate in rates.items()}
    for relation, part in examples.items():
        if part.is_link.sum() >= FEWEST_LINKS:
            own = fit_from(replace(curves[relation], tail_slope=1.0), [part], STRONG_PRIOR)
            curves[relation] = with_tail_slope(own, part)
        else:
            curves[relation] = _with_own_level(curves[relation], part)
    log_odds = np.concatenate([curves[relation].log_odds_of(part) for relation, part in examples.items()])
    log_share = np.concatenate([np.full(len(part.score), rates[key].log_share) for key, part in examples.items()])
    ceiling = _likeliest_ceiling(together, log_odds, log_share)
    return {relation: replace(curve, ceiling=ceiling + rates[relation].log_share) for relation, curve in curves.items()}


def _with_own_level(curve: CalibrationCurve, examples: Examples) -> CalibrationCurve:
    """The curve, moved towards the links that the top 20 of the relation's linked sources hold.

    The sources with no link are too thinly sampled to move theirs.
    """
    counted = examples.weight * (~examples.in_tail & (examples.context.degree > 0))
    per_link = examples.source_weight[examples.is_link].mean() if examples.is_link.any() else 1
    chance = examples.revealed * sigmoid(curve.log_odds_of(examples))
    found, promised = (counted @ values / per_link for values in (examples.is_link, chance))
    log_factor = float(np.log((found + POOL_PRIOR_LINKS) / (promised + POOL_PRIOR_LINKS)))
    return curve.shifted(log_factor, unlinked=-log_factor)


def _likeliest_ceiling(examples: Examples, log_odds: Floats, log_share: Floats) -> float:
    """Relations differ in ways that a shared curve cannot see, so its highest odds are those that it overrates most."""
    top = ~examples.in_tail
    relative, log_share = np.clip(log_odds, -60, 30)[top] - log_share[top], log_share[top]

    def log_likelihood(ceiling: float) -> float:
        chance = examples.revealed[top] * sigmoid(saturated(relative, ceiling) + log_share)
        return float(examples.weight[top] @ np.log(np.where(examples.is_link[top], chance, 1 - chance)))

    return max(CEILINGS.tolist(), key=log_likelihood)
