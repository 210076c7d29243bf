"""Simple methods that a model must beat. Each sees one relation's training links, and is tuned on validation."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dgl_hvgae.evaluation.baselines import attributes, linear, walks
from dgl_hvgae.evaluation.baselines.product import Factors, ProductScorer
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.metrics import MAIN_METRIC, ranking_figures, ranking_totals
from dgl_hvgae.scoring.queries import HeldOut, largest_targets
from dgl_hvgae.scoring.ranks import rank_answers

TUNING_SOURCES = 500


class Baseline(NamedTuple):
    title: str
    settings: Callable[[Dataset, Relation], Sequence[Any]]  # to try, the usual one first; none if it does not apply
    factors: Callable[[Dataset, Relation, Any], Factors]


BASELINES = {
    "popularity": Baseline("popularity", lambda *_: [None], walks.popularity),
    "rp3beta": Baseline("RP3β", lambda *_: walks.BETAS, walks.rp3beta),
    "ease": Baseline("EASE", linear.ease_settings, linear.ease),
    "als": Baseline("ALS", linear.als_settings, linear.als),
    "cosine": Baseline("attribute cosine", attributes.comparisons, attributes.cosine),
}


class Tuner:
    """Fits baselines to the training links of a split dataset. Past the largest targets, settings are the usual."""

    def __init__(self, data: Dataset) -> None:
        self._training, self._tuned = data.training, set(largest_targets(data))
        self._validation = HeldOut(data, Part.VALIDATION, TUNING_SOURCES)

    def fit(self, name: str, relation: Relation) -> tuple[ProductScorer, Any] | None:
        """A scorer for this one relation and its setting, or None if the baseline does not apply."""
        baseline = BASELINES[name]
        settings = baseline.settings(self._training, relation)
        if not settings:
            return None
        fitted = ((ProductScorer(baseline.factors(self._training, relation, own)), own) for own in settings)
        if len(settings) == 1 or relation not in self._tuned:
            return next(fitted)
        queries = self._validation.queries(relation)

        def quality(candidate: tuple[ProductScorer, Any]) -> float:
            totals = ranking_totals(queries, rank_answers(candidate[0], queries), queries.counted)
            return ranking_figures(totals)[MAIN_METRIC]

        return max(fitted, key=quality)
