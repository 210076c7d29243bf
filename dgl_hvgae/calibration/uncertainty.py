"""How sure a model is: of one score, and of a source's whole list."""

from collections.abc import Callable, Iterable

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.scorer import Scorer, finite

POSTERIOR_SAMPLES = 8
INTERVAL_DEVIATIONS = 1.645  # a normal's central 90%
LIST_LENGTH = 10

Samples = Callable[[int], Iterable[Scorer]]  # that many draws from a posterior


def score_deviation(
    samples: Iterable[Scorer], relation: Relation, nodes: Ints, candidates: Ints, reverse: bool = False
) -> Floats | None:
    """(n,) the standard deviation of each pair's score over posterior samples; None if there are none."""
    scores = [finite(relation, sample.candidate_scores(relation, nodes, candidates, reverse)) for sample in samples]
    return np.std(scores, axis=0, ddof=1) if len(scores) > 1 else None


def score_interval(scores: Floats, deviation: Floats) -> tuple[Floats, Floats]:
    """The 90% interval around noise-free scores. A few samples fix a deviation far better than they fix quantiles."""
    return scores - INTERVAL_DEVIATIONS * deviation, scores + INTERVAL_DEVIATIONS * deviation


def source_uncertainty(probabilities: Floats) -> Floats:
    """(S,) the share of each source's ten best candidates that is expected to be wrong, from their probabilities."""
    return 1 - probabilities[:, :LIST_LENGTH].sum(axis=1) / LIST_LENGTH
