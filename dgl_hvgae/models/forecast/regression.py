"""The linear fits around the rerankers: a source's activity, the calibration, and the retriever."""

import numpy as np
from scipy.special import expit, log_expit

from dgl_hvgae.graph.arrays import Floats, Mask

PRECISION, INTERCEPT_PRECISION = 20.0, 0.1
LEAST_SLOPE = 0.05
MOST_STEPS = 30


def logistic_regression(terms: Floats, is_positive: Mask, weight: Floats, slopes: int = 0) -> Floats:
    """Coefficients and then the intercept, by Newton's method under a Gaussian prior.

    The prior centres the first `slopes` on 1, and they stay above 0, so that a calibration keeps the order of scores.
    """
    design = np.column_stack([terms, np.ones(len(terms), np.float32)]).astype(float)
    prior = (np.arange(design.shape[1]) < slopes).astype(float)
    precision = np.append(np.full(terms.shape[1], PRECISION), INTERCEPT_PRECISION)
    sign = np.where(is_positive, 1.0, -1.0)

    def cost(point: Floats) -> float:
        return float(precision @ (point - prior) ** 2 / 2 - weight @ log_expit(sign * (design @ point)))

    point = prior
    for _ in range(MOST_STEPS):
        chance = expit(design @ point)
        gradient = design.T @ (weight * (chance - is_positive)) + precision * (point - prior)
        curvature = (design.T * (weight * chance * (1 - chance))) @ design + np.diag(precision)
        step, before = np.linalg.solve(curvature, gradient), cost(point)
        if step @ gradient < 1e-2:
            break
        while cost(point - step) > before:
            step /= 2
        point = point - step
    point[:slopes] = np.maximum(point[:slopes], LEAST_SLOPE)
    return point.astype(np.float32)


def ridge_regression(terms: Floats, values: Floats) -> Floats:
    """The weights of a ridge regression with a free intercept."""
    centred = terms - terms.sum(axis=0) / max(len(terms), 1)
    gram = (centred.T @ centred).astype(float)
    return np.linalg.solve(gram + np.eye(len(gram)) * (1 + 1e-3 * len(terms)), centred.T @ values).astype(np.float32)
