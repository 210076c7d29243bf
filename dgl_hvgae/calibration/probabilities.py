"""Probabilities at the real base rate, learnt from validation links among all candidates."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dgl_hvgae.calibration import conformal
from dgl_hvgae.calibration.curve import Examples, OddsCurve, fit_curves, source_context
from dgl_hvgae.calibration.sample import LEADERS, Survey, survey
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.negatives import linked_pairs
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.queries import HeldOut, source_degrees
from dgl_hvgae.scoring.scorer import Scorer

DEFAULT_MISSING_SHARE = 0.1
MOST_DEEP_LINKS = 128
SATURATION = 4  # the higher, the later a probability bends away from its estimate to stay below 1


@dataclass(frozen=True)
class RelationCalibration:
    curve: OddsCurve  # the odds of a held-out link against a pair that is no known link
    held_out_share: float
    mean_degree: float  # of the training graph
    places: list[int]  # of validation links, ascending


@dataclass(frozen=True)
class Calibration:
    relations: Mapping[Relation, RelationCalibration]

    def context(
        self, relation: Relation, data: Dataset, scorer: Scorer, source: Ints, leaders: Floats | None = None
    ) -> Floats:
        """What `probability` needs to know of each of `source`, where `scorer` has seen `data`.

        `leaders` spares a pass over the sources: their `top_k` scores, for a k of at least `LEADERS`.
        """
        degrees = source_degrees(data, relation)
        # Prediction sees more links than calibration did; that alone must not raise a source's odds.
        degree = degrees[source] * (self._of(relation).mean_degree / (degrees.mean() or 1))
        if leaders is None:
            nodes, back = np.unique(source, return_inverse=True)
            leaders = scorer.top_k(relation, nodes, LEADERS, linked_pairs(data, relation)[nodes])[1][back]
        return source_context(leaders[:, :LEADERS], degree)

    def log_odds(self, relation: Relation, scores: Floats, context: Floats) -> Floats:
        """Of a link that the split held out, against a pair that is no known link. `scores` is (n,) or (n, k)."""
        columns = scores if scores.ndim == 2 else scores[:, None]
        return self._of(relation).curve.log_odds(columns, context).reshape(scores.shape)

    def preference(self, relation: Relation, scores: Floats) -> Floats:
        """Log odds up to a constant for each source."""
        return self._of(relation).curve.rise(scores)

    def probability(
        self, relation: Relation, scores: Floats, context: Floats, missing_share: float = DEFAULT_MISSING_SHARE
    ) -> Floats:
        """The chance that each pair is a missing link, if `missing_share` of the true links are missing."""
        check_missing_share(missing_share)
        # The pairs that are no known link are prediction's candidates, missing links included. So the odds, times
        # the number of missing links for each held-out one, are already a probability.
        missing_per_held_out = missing_share / (1 - missing_share) / self._of(relation).held_out_share
        estimate = self.log_odds(relation, scores, context) + np.log(missing_per_held_out)
        return np.exp(-np.logaddexp(0, -SATURATION * estimate) / SATURATION)

    def set_size(self, relation: Relation, coverage: float) -> int:
        """How many of a source's best candidates hold a given missing link with probability `coverage`."""
        return conformal.set_size(self._of(relation).places, coverage)

    def to_dict(self) -> dict[str, Any]:
        return {"relations": [{"relation": list(key), **asdict(own)} for key, own in self.relations.items()]}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Calibration":
        return cls(
            {
                Relation(*row["relation"]): RelationCalibration(
                    OddsCurve(**row["curve"]), row["held_out_share"], row["mean_degree"], row["places"]
                )
                for row in stored["relations"]
            }
        )

    def _of(self, relation: Relation) -> RelationCalibration:
        if relation not in self.relations:
            raise InputError(f"The relation '{relation}' was no target of this run. Train again with it as a target.")
        return self.relations[relation]


def check_missing_share(missing_share: float) -> None:
    if not 0 < missing_share < 1:
        raise InputError(f"The missing share must lie between 0 and 1, such as 0.1; got {missing_share}.")


def calibrate(data: Dataset, scorer: Scorer) -> Calibration:
    """Learn from the validation links of `data`; `scorer` has seen `data.training`. Test links are only counted."""
    assert data.split is not None
    held = HeldOut(data, Part.VALIDATION)
    examples, facts = [], []
    for relation in data.targets:
        sample, degrees = survey(held, scorer, relation), source_degrees(data.training, relation)
        context = source_context(sample.leaders, degrees[sample.queries.nodes])[sample.asker]
        parts = data.split.parts[relation]
        hidden = int(np.count_nonzero(parts != Part.TRAIN))
        revealed = np.count_nonzero(parts == Part.VALIDATION) / hidden
        examples.append(Examples(sample.score, context, _favouring_leaders(sample), sample.is_link, revealed))
        places = conformal.kept_places(sample.queries, sample.ranks, held.rng("ties", relation))
        facts.append((hidden / len(parts), float(degrees.mean()), places))
    fitted = zip(data.targets, fit_curves(examples), facts, strict=True)
    return Calibration({relation: RelationCalibration(curve, *own) for relation, curve, own in fitted})


def _favouring_leaders(sample: Survey) -> Floats:
    """Weights under which the pairs below the leaders hold no more than `MOST_DEEP_LINKS` links' worth of evidence.

    They are many, thinly sampled and seldom read, and at full weight they would bend the top of the curve.
    """
    is_deep = sample.score < sample.leaders[sample.asker, -1]
    deep_links = (sample.weight / sample.source_weight[sample.asker])[is_deep & sample.is_link].sum()
    return sample.weight * np.where(is_deep, MOST_DEEP_LINKS / max(deep_links, MOST_DEEP_LINKS), 1)
