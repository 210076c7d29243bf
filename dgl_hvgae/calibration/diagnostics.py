"""Whether probabilities, answer sets and uncertainty keep their word on the test links of one relation."""

from typing import Any

import numpy as np

from dgl_hvgae.calibration import conformal
from dgl_hvgae.calibration.curve import sigmoid
from dgl_hvgae.calibration.probabilities import Calibration
from dgl_hvgae.calibration.sample import LEADERS
from dgl_hvgae.calibration.uncertainty import (
    LIST_LENGTH,
    POSTERIOR_SAMPLES,
    Samples,
    score_deviation,
    source_uncertainty,
)
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.links import Part
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.scoring.queries import HeldOut, Queries, source_degrees
from dgl_hvgae.scoring.ranks import Ranks
from dgl_hvgae.scoring.scorer import Scorer

CHECKED_COVERAGE = 0.9
PROBABILITY_EDGES = (0.01, 0.03, 0.1, 0.3)
FEWEST_SOURCES = 30  # with fewer, halves and correlations are noise
POSTERIOR_SOURCES = 400


class Leaders:
    """Each source's best candidates, noted during the ranking pass."""

    def __init__(self, queries: Queries) -> None:
        self.best = np.empty((len(queries.nodes), LEADERS), np.int32)
        self.scores = np.empty((len(queries.nodes), LEADERS), np.float32)

    def note(self, block: slice, rows: Floats) -> None:
        self.best[block], self.scores[block] = best_in_rows(rows, LEADERS)


class Trust:
    def __init__(self, held: HeldOut, scorer: Scorer, calibration: Calibration, queries: Queries, top: Leaders) -> None:
        self.held, self.scorer, self.calibration, self.queries, self.top = held, scorer, calibration, queries, top
        self.relation = queries.relation
        askers = np.repeat(np.arange(len(queries.nodes)), LEADERS)
        self.is_hit = queries.is_answer(askers, top.best.ravel(), queries.counted).reshape(top.best.shape)
        self.chance = self._chance(queries.nodes, top.best, top.scores)

    def promises(self) -> dict[str, Any]:
        """Test links promised and found in the top of every source's ranking, those with none to find included."""
        held, relation = self.held, self.relation
        answered = held.sources(relation)
        others = np.setdiff1d(np.flatnonzero(held.described[relation.source_type]), answered, assume_unique=True)
        idle = held.queries(relation, held.sample(relation, others, max(held.most_sources // 4, 1)))
        chance, is_hit = self.chance, self.is_hit
        weight = np.full(chance.shape, len(answered) / len(chance))
        if len(others):
            more = self._chance(idle.nodes, *self.scorer.top_k(relation, idle.nodes, LEADERS, idle.exclude))
            chance, is_hit = np.vstack([chance, more]), np.vstack([is_hit, np.zeros(more.shape, bool)])
            weight = np.vstack([weight, np.full(more.shape, len(others) / len(more))])
        band = np.digitize(chance.ravel(), PROBABILITY_EDGES)
        pairs, promised, found = (np.bincount(band, (weight * own).ravel()) for own in (chance > 0, chance, is_hit))
        bins = [
            {"pairs": round(pairs[at]), "promised": promised[at] / pairs[at], "found": found[at] / pairs[at]}
            for at in np.flatnonzero(pairs)
        ]
        return {"promised": float(promised.sum()), "found": float(found.sum()), "bins": bins}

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
        askers = np.unique(queries.asker[queries.counted])
        if len(askers) < FEWEST_SOURCES:
            return None
        askers = self.held.rng("halves", self.relation).permutation(askers)  # so that ties split at random
        precision = self.is_hit[askers, :LIST_LENGTH].mean(axis=1)
        best, scores = self.top.best[askers, :LIST_LENGTH], self.top.scores[askers, :LIST_LENGTH]
        degree = source_degrees(self.held.data.training, self.relation)[queries.nodes[askers]]
        doubt = source_uncertainty(self.chance[askers])
        told = np.column_stack([degree, scores[:, 0], scores.mean(axis=1)])
        found = {
            "sources": len(askers),
            "precision@10": float(precision.mean()),
            "surest_half": _lower_half_mean(precision, doubt),
            "highest_degree_half": _lower_half_mean(precision, -degree),
            "beyond_score_and_degree": partial_correlation(doubt, -precision, told),
            "posterior_beyond_score_and_degree": None,
        }
        some = slice(POSTERIOR_SOURCES)
        row, place = np.nonzero(best[some] >= 0)
        pairs = queries.nodes[askers[row]], best[row, place]
        deviation = score_deviation(samples(POSTERIOR_SAMPLES), self.relation, *pairs) if samples else None
        if deviation is not None:
            spread = np.bincount(row, deviation, len(best[some])) / np.maximum((best[some] >= 0).sum(axis=1), 1)
            found["posterior_beyond_score_and_degree"] = partial_correlation(spread, -precision[some], told[some])
        return found

    def _chance(self, nodes: Ints, best: Ints, scores: Floats) -> Floats:
        """That each pair is a test link. Validation links are no candidates here, so their part of the odds goes."""
        data, relation = self.held.data, self.relation
        assert data.split is not None
        parts = data.split.parts[relation]
        share = np.count_nonzero(parts == Part.TEST) / np.count_nonzero(parts != Part.TRAIN)
        context = self.calibration.context(relation, data.training, self.scorer, nodes, scores)
        chance = sigmoid(self.calibration.log_odds(relation, scores, context) + np.log(share))
        return chance * self.held.is_seen(relation, nodes[:, None], best) if self.queries.seen.any() else chance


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
