"""Probabilities at the real base rate, learnt from validation links among all candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from dgl_hvgae.calibration import conformal
from dgl_hvgae.calibration.base_rate import base_rate, held_out_shares
from dgl_hvgae.calibration.context import (
    CONTEXT_K,
    RECENCY_TERMS,
    SourceContext,
    recency_of,
    recency_terms,
    source_activity,
)
from dgl_hvgae.calibration.curve import CalibrationCurve, Examples, fit_curves, saturated
from dgl_hvgae.calibration.pooled import fit_pooled_curves
from dgl_hvgae.calibration.sample import StratifiedSample, source_groups, stratified_sample
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.candidates import DEFAULT_MISSING_SHARE, excluded_pairs
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.queries import HeldOut, source_degrees
from dgl_hvgae.scoring.scorer import Scorer

FEWEST_NEW_LINKS = 10  # of new sources, for a curve of their own
FEWEST_PLACES, MOST_POOLED_PLACES = 19, 199  # enough to promise a coverage of 95%, and of 99.5%
STORED_FIELDS = "relations", "reverse_relations"

Failures = Mapping[Relation, Sequence[str]]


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
    """The probabilities of lists that sources ask for, or with `reverse` of those that targets ask for."""

    relations: Mapping[Relation, RelationCalibration]
    reverse: bool = False
    # Of the directed relations whose scores are worked out from the end that asks.
    reverse_relations: Mapping[Relation, RelationCalibration] = field(default_factory=dict)

    def reversed(self, relation: Relation) -> "Calibration | None":
        """The calibration of scores from the target's end, if `relation` has one."""
        return Calibration(self.reverse_relations, reverse=True) if relation in self.reverse_relations else None

    def activity(self, relation: Relation, data: Dataset) -> tuple[Floats, Floats]:
        """The degree and the recency terms of every source in `data`."""
        # Prediction sees more links than calibration did; that alone must not raise a source's odds.
        fitted = self.of(relation)
        return source_activity(data, relation, fitted.mean_degree, fitted.by_time, self.reverse)

    def newcomer_activity(self, relation: Relation, data: Dataset, links: int) -> tuple[Floats, Floats]:
        """The `activity` of one source that `data` lacks, and that has just made so many `links`."""
        fitted, known = self.of(relation), data.links[relation]
        mean_degree = (len(known) + links) * (2 - known.directed) / (data.shape(relation)[0] + 1)
        recency = recency_of(np.zeros(links, np.int64), np.zeros(links), 1) * fitted.by_time
        return np.array([links * fitted.mean_degree / (mean_degree or 1)]), recency

    def context(
        self, relation: Relation, data: Dataset, scorer: Scorer, source: Ints, top_scores: Floats | None = None
    ) -> SourceContext:
        """What `probability` needs to know of each of `source`, where `scorer` has seen `data`.

        `top_scores` spares a pass over the sources: their `top_k` scores, for a k of at least `CONTEXT_K`.
        """
        if top_scores is None:
            nodes, back = np.unique(source, return_inverse=True)
            exclude = excluded_pairs(data, relation, self.reverse)[nodes]
            top_scores = scorer.top_k(relation, nodes, CONTEXT_K, exclude, self.reverse)[1][back]
        return SourceContext.of(top_scores, *(column[source] for column in self.activity(relation, data)))

    def log_odds(self, relation: Relation, scores: Floats, context: SourceContext) -> Floats:
        """The log odds of a held-out link against another candidate. `scores` is (n,) or (n, k)."""
        fitted, columns = self.of(relation), scores if scores.ndim == 2 else scores[:, None]
        log_odds = fitted.curve.log_odds(columns, context)
        if fitted.new_source_curve is not None and (is_new := context.degree == 0).any():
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
        return np.exp(saturated(estimate, 0))

    def set_size(self, relation: Relation, coverage: float) -> int:
        """How many of a source's best candidates hold a given missing link with probability `coverage`."""
        return conformal.set_size(self.of(relation).places, coverage)

    def with_failures(self, failures: Failures, reverse_failures: Failures) -> "Calibration":
        forward, backward = (
            {key: replace(fitted, failures=list(found.get(key, ()))) for key, fitted in relations.items()}
            for relations, found in ((self.relations, failures), (self.reverse_relations, reverse_failures))
        )
        return replace(self, relations=forward, reverse_relations=backward)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: [{"relation": list(key), **asdict(fitted)} for key, fitted in getattr(self, name).items()]
            for name in STORED_FIELDS
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Calibration":
        forward, backward = (dict(map(_from_row, stored.get(name, ()))) for name in STORED_FIELDS)
        return cls(forward, reverse_relations=backward)

    def of(self, relation: Relation) -> RelationCalibration:
        if relation not in self.relations:
            raise InputError(f"The relation '{relation}' was no target of this run. Train again with it as a target.")
        return self.relations[relation]


def check_missing_share(missing_share: float) -> None:
    if not 0 < missing_share < 1:
        raise InputError(f"The missing share must lie between 0 and 1, such as 0.1; got {missing_share}.")


def calibrate(data: Dataset, scorer: Scorer) -> Calibration:
    """Learn from the validation links of `data`; `scorer` has seen `data.training`. Test links are only counted."""
    held = HeldOut(data, Part.VALIDATION, pooled=True)
    two_sided = [each for each in data.targets if data.links[each].directed and scorer.scores_from_query(each)]
    return Calibration(
        _calibrate_end(held, scorer, data.targets, reverse=False),
        reverse_relations=_calibrate_end(held, scorer, two_sided, reverse=True),
    )


def _calibrate_end(
    held: HeldOut, scorer: Scorer, relations: Sequence[Relation], reverse: bool
) -> dict[Relation, RelationCalibration]:
    examples, new_source_curves, places = {}, {}, {relation: list[int]() for relation in relations}
    for relation in filter(held.most_sources, relations):
        known_sources, new_sources = source_groups(held, relation, reverse)
        sample = stratified_sample(held, scorer, relation, known_sources, reverse)
        examples[relation] = _examples(held, sample)
        new_source_curves[relation] = _new_source_curve(held, scorer, relation, new_sources, reverse)
        if not reverse:  # only sources get answer sets
            places[relation] = conformal.kept_places(sample.queries, sample.ranks, held.rng("ties", relation))

    curves: dict[Relation, CalibrationCurve] = {}
    for pool in held.pools:
        rates = {member: base_rate(held, member, reverse) for member in pool if member in places}
        if sampled := {member: examples[member] for member in rates if member in examples}:
            curves |= fit_pooled_curves(sampled, rates)
            places |= _pooled_places({member: places[member] for member in rates}, held.rng("places"))
    if alone := [relation for relation in examples if relation not in curves]:
        # The bundles come last, and only lend their links to the curve that small relations are pulled towards.
        lent = [Examples.joined([examples[each] for each in curves if each in examples])] if curves else []
        curves |= zip(alone, fit_curves([*(examples[each] for each in alone), *lent]), strict=False)
    return {
        relation: RelationCalibration(
            curves[relation],
            held_out_shares(held, relation).share,
            float(source_degrees(held.evidence, relation, reverse).mean()),
            places[relation],
            relation in held.split.by_time,
            new_source_curves.get(relation),
        )
        for relation in relations
        if relation in curves
    }


def _new_source_curve(
    held: HeldOut, scorer: Scorer, relation: Relation, sources: Ints, reverse: bool
) -> CalibrationCurve | None:
    if np.isin(held.links(relation).both_ways()[reverse], sources).sum() < FEWEST_NEW_LINKS:
        return None
    [curve] = fit_curves([_examples(held, stratified_sample(held, scorer, relation, sources, reverse))])
    # A new source makes most of its links as it arrives, however long the period is.
    return curve.shifted(np.log(held_out_shares(held, relation).share / _missing_per_known(DEFAULT_MISSING_SHARE)))


def _pooled_places(places: Mapping[Relation, list[int]], rng: np.random.Generator) -> dict[Relation, list[int]]:
    """The relations of a bundle that have too few places of their own, each with those of all of them."""
    small = [relation for relation, own in places.items() if len(own) < FEWEST_PLACES]
    together = rng.permutation([place for relation in small for place in places[relation]])
    return dict.fromkeys(small, sorted(together[:MOST_POOLED_PLACES].tolist()))


def _examples(held: HeldOut, sample: StratifiedSample) -> Examples:
    relation, reverse, nodes = sample.queries.relation, sample.queries.reverse, sample.queries.nodes
    recency = recency_terms(held.evidence, relation, relation in held.split.by_time, reverse)
    degrees = source_degrees(held.evidence, relation, reverse)
    return Examples(
        sample.score,
        SourceContext.of(sample.top_scores, degrees[nodes], recency[nodes]).take(sample.query),
        sample.weight,
        sample.source_weight[sample.query],
        sample.is_link,
        np.full(len(sample.score), held_out_shares(held, relation).revealed),
        np.zeros(len(sample.score)),
    )


def _from_row(row: Mapping[str, Any]) -> tuple[Relation, RelationCalibration]:
    fields = dict(row if "by_time" in row else _from_format_1(row))
    relation = Relation(*fields.pop("relation"))
    curves = {name: CalibrationCurve(**fields[name]) for name in ("curve", "new_source_curve") if fields.get(name)}
    return relation, RelationCalibration(**{**fields, **curves})


def _missing_per_known(missing_share: float) -> float:
    return missing_share / (1 - missing_share)


def _from_format_1(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Curves of format 1 have no recency terms, which stand before the intercept."""
    *terms, intercept = row["curve"]["coefficients"]
    return {**row, "curve": {**row["curve"], "coefficients": [*terms, *[0.0] * RECENCY_TERMS, intercept]}}
