"""Probabilities at the real base rate, learnt from validation links among all candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from dgl_hvgae.calibration import conformal
from dgl_hvgae.calibration.context import CONTEXT_K, RECENCY_TERMS, SourceContext, recency_terms
from dgl_hvgae.calibration.curve import CalibrationCurve, Examples, fit_curves
from dgl_hvgae.calibration.sample import StratifiedSample, source_groups, stratified_sample
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.candidates import DEFAULT_MISSING_SHARE, excluded_pairs
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.queries import HeldOut, source_degrees
from dgl_hvgae.scoring.scorer import Scorer

SATURATION = 4  # the higher, the later a probability bends away from its estimate to stay below 1
FEWEST_NEW_LINKS = 10  # of new sources, for a curve of their own


@dataclass(frozen=True)
class RelationCalibration:
    curve: CalibrationCurve  # the odds of a held-out link against another candidate
    held_out_share: float  # of all links; under a split by time, held-out links for each earlier one
    mean_degree: float  # of the graph that the scorer saw
    places: list[int]  # the filtered ranks of validation links, ascending
    by_time: bool = False
    new_source_curve: CalibrationCurve | None = None  # under a split by time, for sources that have no link yet
    failures: Sequence[str] = field(default_factory=list)  # sentences on the bands that failed their check


@dataclass(frozen=True)
class Calibration:
    relations: Mapping[Relation, RelationCalibration]

    def activity(self, relation: Relation, data: Dataset) -> tuple[Floats, Floats]:
        """The degree and the recency terms of every source in `data`."""
        fitted, degrees = self.of(relation), source_degrees(data, relation)
        # Prediction sees more links than calibration did; that alone must not raise a source's odds.
        return degrees * (fitted.mean_degree / (degrees.mean() or 1)), recency_terms(data, relation, fitted.by_time)

    def context(
        self, relation: Relation, data: Dataset, scorer: Scorer, source: Ints, top_scores: Floats | None = None
    ) -> SourceContext:
        """What `probability` needs to know of each of `source`, where `scorer` has seen `data`.

        `top_scores` spares a pass over the sources: their `top_k` scores, for a k of at least `CONTEXT_K`.
        """
        if top_scores is None:
            nodes, back = np.unique(source, return_inverse=True)
            top_scores = scorer.top_k(relation, nodes, CONTEXT_K, excluded_pairs(data, relation)[nodes])[1][back]
        return SourceContext.of(top_scores, *(column[source] for column in self.activity(relation, data)))

    def log_odds(self, relation: Relation, scores: Floats, context: SourceContext) -> Floats:
        """The log odds of a held-out link against another candidate. `scores` is (n,) or (n, k)."""
        fitted, columns = self.of(relation), scores if scores.ndim == 2 else scores[:, None]
        log_odds = fitted.curve.log_odds(columns, context)
        if fitted.new_source_curve is not None:
            is_new = context.degree == 0
            log_odds[is_new] = fitted.new_source_curve.log_odds(columns[is_new], context.take(is_new))
        return log_odds.reshape(scores.shape)

    def preference(self, relation: Relation, scores: Floats) -> Floats:
        """Log odds up to a constant for each source."""
        return self.of(relation).curve.rise(scores)

    def probability(
        self, relation: Relation, scores: Floats, context: SourceContext, missing_share: float = DEFAULT_MISSING_SHARE
    ) -> Floats:
        """The chance that each pair is a missing link, if `missing_share` of the true links are missing.

        Under a split by time, the missing links are the ones that come next.
        """
        check_missing_share(missing_share)
        fitted, estimate = self.of(relation), self.log_odds(relation, scores, context)
        # Links hidden at random are no candidates in prediction, while the missing ones are among those that they
        # were told from, so the odds are already a rate. The next links are candidates, so theirs is a probability.
        if fitted.by_time:
            estimate = -np.logaddexp(0, -estimate)
        estimate += np.log(_missing_per_known(missing_share) / fitted.held_out_share)
        return np.exp(-np.logaddexp(0, -SATURATION * estimate) / SATURATION)

    def set_size(self, relation: Relation, coverage: float) -> int:
        """How many of a source's best candidates hold a given missing link with probability `coverage`."""
        return conformal.set_size(self.of(relation).places, coverage)

    def with_failures(self, failures: Mapping[Relation, Sequence[str]]) -> "Calibration":
        return Calibration(
            {key: replace(fitted, failures=list(failures.get(key, ()))) for key, fitted in self.relations.items()}
        )

    def to_dict(self) -> dict[str, Any]:
        return {"relations": [{"relation": list(key), **asdict(fitted)} for key, fitted in self.relations.items()]}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Calibration":
        relations = {}
        for row in stored["relations"]:
            row = dict(row if "by_time" in row else _from_format_1(row))
            relation = Relation(*row.pop("relation"))
            curves = {name: CalibrationCurve(**row[name]) for name in ("curve", "new_source_curve") if row.get(name)}
            relations[relation] = RelationCalibration(**{**row, **curves})
        return cls(relations)

    def of(self, relation: Relation) -> RelationCalibration:
        if relation not in self.relations:
            raise InputError(f"The relation '{relation}' was no target of this run. Train again with it as a target.")
        return self.relations[relation]


def check_missing_share(missing_share: float) -> None:
    if not 0 < missing_share < 1:
        raise InputError(f"The missing share must lie between 0 and 1, such as 0.1; got {missing_share}.")


def calibrate(data: Dataset, scorer: Scorer) -> Calibration:
    """Learn from the validation links of `data`; `scorer` has seen `data.training`. Test links are only counted."""
    held, examples, facts = HeldOut(data, Part.VALIDATION), [], []
    for relation in data.targets:
        by_time, (known_sources, new_sources) = relation in held.split.by_time, source_groups(held, relation)
        share, revealed = _held_out_shares(held, relation)
        sample = stratified_sample(held, scorer, relation, known_sources)
        examples.append(_examples(held, sample, revealed))
        new_source_curve = None
        if np.isin(held.links(relation).both_ways()[0], new_sources).sum() >= FEWEST_NEW_LINKS:
            [curve] = fit_curves([_examples(held, stratified_sample(held, scorer, relation, new_sources), 1)])
            # A new source makes most of its links as it arrives, however long the period is.
            new_source_curve = curve.shifted(np.log(share / _missing_per_known(DEFAULT_MISSING_SHARE)))
        places = conformal.kept_places(sample.queries, sample.ranks, held.rng("ties", relation))
        facts.append((share, float(source_degrees(held.evidence, relation).mean()), places, by_time, new_source_curve))
    fitted = zip(data.targets, fit_curves(examples), facts, strict=True)
    return Calibration({relation: RelationCalibration(curve, *rest) for relation, curve, rest in fitted})


def _held_out_shares(held: HeldOut, relation: Relation) -> tuple[float, float]:
    """`RelationCalibration.held_out_share`, and the share of the held-out links that are validation links."""
    validation = max(len(held.links(relation)), 0.5)  # a given split may have none
    if relation in held.split.by_time:
        return validation / max(len(held.evidence.links[relation]), 1), 1.0
    parts = held.split.parts[relation]
    hidden = max(int(np.count_nonzero(parts != Part.TRAIN)), validation)
    return hidden / max(len(parts), 1), validation / hidden


def _examples(held: HeldOut, sample: StratifiedSample, revealed: float) -> Examples:
    relation, nodes = sample.queries.relation, sample.queries.nodes
    recency = recency_terms(held.evidence, relation, relation in held.split.by_time)
    context = SourceContext.of(sample.top_scores, source_degrees(held.evidence, relation)[nodes], recency[nodes])
    source_weight = sample.source_weight[sample.query]
    return Examples(sample.score, context.take(sample.query), sample.weight, source_weight, sample.is_link, revealed)


def _missing_per_known(missing_share: float) -> float:
    return missing_share / (1 - missing_share)


def _from_format_1(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Curves of format 1 have no recency terms, which stand before the intercept."""
    *terms, intercept = row["curve"]["coefficients"]
    return {**row, "curve": {**row["curve"], "coefficients": [*terms, *[0.0] * RECENCY_TERMS, intercept]}}
