"""Whether answer sets and uncertainty keep their word on the test links of one relation."""

from typing import Any

import numpy as np

from dgl_hvgae.calibration import conformal
from dgl_hvgae.calibration.checks import TopK, chances_of_test_links
from dgl_hvgae.calibration.probabilities import Calibration
from dgl_hvgae.calibration.uncertainty import (
    LIST_LENGTH,
    POSTERIOR_SAMPLES,
    Samples,
    score_deviation,
    source_uncertainty,
)
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.scoring.queries import HeldOut, source_degrees
from dgl_hvgae.scoring.ranks import Ranks
from dgl_hvgae.scoring.scorer import Scorer

CHECKED_COVERAGE = 0.9
FEWEST_SOURCES = 30  # with fewer, halves and correlations are noise
POSTERIOR_SOURCES = 400


class CalibrationDiagnostics:
    def __init__(self, held: HeldOut, scorer: Scorer, calibration: Calibration, top: TopK) -> None:
        self.held, self.calibration, self.top, self.queries = held, calibration, top, top.queries
        self.relation, self.is_hit = top.queries.relation, top.is_hit()
        self.chance = chances_of_test_links(held, scorer, calibration, top)

    def answer_sets(self, ranks: Ranks) -> dict[str, Any] | None:
        if conformal.most_coverage(self.calibration.relations[self.relation].places) < CHECKED_COVERAGE:
            return None
        size = self.calibration.set_size(self.relation, CHECKED_COVERAGE)
        places = conformal.link_places(self.queries, ranks, self.held.rng("ties", self.relation))
        return {
            "promised": CHECKED_COVERAGE,
            "covered": float(np.mean(places <= size)),
            "size": size,
            "candidates": self.queries.exclude.shape[1],
        }

    def uncertainty(self, samples: Samples | None) -> dict[str, Any] | None:
        """Precision at 10 over all sources and over chosen halves, and what is told beyond score and degree."""
        queries = self.queries
        asked = np.unique(queries.query[queries.is_suggestible])
        if len(asked) < FEWEST_SOURCES:
            return None
        asked = self.held.rng("halves", self.relation).permutation(asked)  # so that ties split at random
        precision = self.is_hit[asked, :LIST_LENGTH].mean(axis=1)
        best, scores = self.top.best[asked, :LIST_LENGTH], self.top.scores[asked, :LIST_LENGTH]
        degree = source_degrees(self.held.evidence, self.relation)[queries.nodes[asked]]
        doubt = source_uncertainty(self.chance[asked])
        told = np.column_stack([degree, scores[:, 0], scores.mean(axis=1)])
        found = {
            "sources": len(asked),
            "precision@10": float(precision.mean()),
            "surest_half": _lower_half_mean(precision, doubt),
            "highest_degree_half": _lower_half_mean(precision, -degree),
            "beyond_score_and_degree": partial_correlation(doubt, -precision, told),
            "posterior_beyond_score_and_degree": None,
        }
        some = slice(POSTERIOR_SOURCES)
        row, place = np.nonzero(best[some] >= 0)
        pairs = queries.nodes[asked[row]], best[row, place]
        deviation = score_deviation(samples(POSTERIOR_SAMPLES), self.relation, *pairs) if samples else None
        if deviation is not None:
            spread = np.bincount(row, deviation, len(best[some])) / np.maximum((best[some] >= 0).sum(axis=1), 1)
            found["posterior_beyond_score_and_degree"] = partial_correlation(spread, -precision[some], told[some])
        return found


def partial_correlation(first: Floats, second: Floats, given: Floats) -> dict[str, float]:
    """Spearman's, after a linear fit to the ranks of `given`'s columns; chance alone stays within ±`margin` at 95%."""
    ranked = np.column_stack([_mean_ranks(column) for column in (first, second, *given.T)])
    ranked -= ranked.mean(axis=0)
    left = ranked[:, :2] - ranked[:, 2:] @ np.linalg.lstsq(ranked[:, 2:], ranked[:, :2], rcond=None)[0]
    norms = np.linalg.norm(left, axis=0)
    correlation = left[:, 0] @ left[:, 1] / norms.prod() if norms.min() > 1e-6 else 0.0
    return {"correlation": float(correlation), "margin": float(1.96 / np.sqrt(len(first) - given.shape[1] - 1))}


def _mean_ranks(values: Floats) -> Floats:
    _, back, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[back]


def _lower_half_mean(values: Floats, by: Floats) -> float:
    return float(values[np.argsort(by, kind="stable")[: len(by) // 2]].mean())
