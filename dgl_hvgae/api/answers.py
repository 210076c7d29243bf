"""Scores of one relation as rows of output, in bounded memory."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dgl_hvgae.calibration.probabilities import DEFAULT_MISSING_SHARE, check_missing_share
from dgl_hvgae.calibration.sample import LEADERS
from dgl_hvgae.calibration.uncertainty import POSTERIOR_SAMPLES, score_deviation, score_interval, source_uncertainty
from dgl_hvgae.errors import HvgaeWarning
from dgl_hvgae.graph.arrays import Floats, Ints, find_sorted, key_pairs, pair_keys
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.candidates import excluded_pairs
from dgl_hvgae.scoring.ranks import finite

if TYPE_CHECKING:
    from dgl_hvgae.api.predictor import Predictor
    from dgl_hvgae.explanation.explainer import Explainer

BLOCK_ROWS = 1 << 18


@dataclass(frozen=True)
class Columns:
    """What a row of output says beyond its score."""

    missing_share: float = DEFAULT_MISSING_SHARE  # of the true links; the probability is in proportion to it
    intervals: bool = False  # adds probability_low and probability_high, and the source's uncertainty
    why: bool = False  # adds the path that speaks most for each pair

    def __post_init__(self) -> None:
        check_missing_share(self.missing_share)


class Answers:
    def __init__(self, predictor: "Predictor", relation: Relation, columns: Columns) -> None:
        self.predictor, self.relation, self.columns = predictor, relation, columns
        self.data, self.scorer = predictor.data, predictor.scorer
        self._excluded = excluded_pairs(self.data, relation)
        # A probability depends on the source's best scores, which are found once however often it is asked about.
        self._leaders = np.empty((self._excluded.shape[0], LEADERS), np.float32)
        self._has_leaders = np.zeros(len(self._leaders), bool)

    def top_k(self, nodes: Ints | None, k: int, reverse: bool) -> Iterator[pa.Table]:
        exclude = excluded_pairs(self.data, self.relation, reverse) if reverse else self._excluded
        asking = (
            np.arange(exclude.shape[0]) if nodes is None else nodes[np.sort(np.unique(nodes, return_index=True)[1])]
        )
        wanted = min(k, exclude.shape[1])
        found = wanted if reverse else max(wanted, LEADERS)
        for block in _row_blocks(len(asking), max(1, BLOCK_ROWS // found)):
            own = asking[block]
            best, scores = self.scorer.top_k(self.relation, own, found, exclude[own], reverse)
            if not reverse:
                self._leaders[own], self._has_leaders[own] = scores[:, :LEADERS], True
            row, place = np.nonzero(best[:, :wanted] >= 0)
            source, target = (best[row, place], own[row]) if reverse else (own[row], best[row, place])
            yield self.table(source, target, place + 1, scores[row, place])

    def pairs(self, source: Ints, target: Ints) -> Iterator[pa.Table]:
        """The rank is a pair's place among those given for its source."""
        # Sorted and distinct, so that a scorer works out each source's evidence once.
        keys, positions = np.unique(pair_keys(source, target), return_inverse=True)
        own_source, own_target = key_pairs(keys)
        self._warn_of_known(own_source, own_target)
        scores = self.scorer.pairs(self.relation, own_source, own_target)
        ranks = np.empty(len(keys), np.int64)
        ranks[np.lexsort((-scores, own_source))] = np.arange(len(keys)) - np.searchsorted(own_source, own_source) + 1
        for block in _row_blocks(len(source), BLOCK_ROWS):
            yield self.table(source[block], target[block], ranks[positions[block]], scores[positions[block]])

    def table(self, source: Ints, target: Ints, ranks: Ints, scores: Floats) -> pa.Table:
        sources, targets = (self.data.nodes[node_type] for node_type in self.relation.ends())
        columns = {
            "source": sources.ids.take(source),
            "target": targets.ids.take(target),
            "rank": ranks,
            "score": finite(self.relation, scores),
            **self._probabilities(source, target, scores),
        }
        for end, nodes, rows in (("source", sources, source), ("target", targets, target)):
            if nodes.names is not None:
                columns[f"{end}_name"] = nodes.names.take(rows)
        if self.columns.why:
            columns["why"] = pa.array(self.explainer.why(source, target), pa.string())
        return pa.table(columns)

    @cached_property
    def explainer(self) -> "Explainer":
        from dgl_hvgae.explanation.explainer import Explainer

        return Explainer(self.predictor.model, self.data, self.scorer, self.relation)

    def _probabilities(self, source: Ints, target: Ints, scores: Floats) -> dict[str, Floats]:
        calibration = self.predictor.trained.calibration
        nodes, back = np.unique(source, return_inverse=True)
        leaders = self._leaders_of(nodes)
        context = calibration.context(self.relation, self.data, self.scorer, nodes, leaders)

        def probability(values: Floats, own_context: Floats) -> Floats:
            found = calibration.probability(self.relation, values, own_context, self.columns.missing_share)
            return found.astype(np.float32)

        columns = {"probability": probability(scores, context[back])}
        if self.columns.intervals:
            if (deviation := self._deviation(source, target)) is not None:
                for name, bound in zip(("low", "high"), score_interval(scores, deviation), strict=True):
                    columns[f"probability_{name}"] = probability(bound, context[back])
            columns["uncertainty"] = source_uncertainty(probability(leaders, context))[back]
        return columns

    def _leaders_of(self, nodes: Ints) -> Floats:
        new = nodes[~self._has_leaders[nodes]]
        if len(new):
            self._leaders[new] = self.scorer.top_k(self.relation, new, LEADERS, self._excluded[new])[1]
            self._has_leaders[new] = True
        return self._leaders[nodes]

    def _deviation(self, source: Ints, target: Ints) -> Floats | None:
        config = self.predictor.trained.config
        samples = self.predictor.model.sampled_scorers(self.data, POSTERIOR_SAMPLES, config.seed)
        deviation = score_deviation(samples, self.relation, source, target)
        if deviation is None:
            message = f"This {config.model} model has no posterior, so its probabilities have no interval."
            warnings.warn(message, HvgaeWarning, stacklevel=2)
        return deviation

    def _warn_of_known(self, source: Ints, target: Ints) -> None:
        links = self.data.links[self.relation]
        asked = pair_keys(source, target, unordered=not links.directed)
        known = np.count_nonzero(find_sorted(pair_keys(links.source, links.target), asked) >= 0)
        if known:
            message = f"Known links among the pairs: {known:,}. The model sees them, so their scores are no forecast."
            warnings.warn(message, HvgaeWarning, stacklevel=2)


def _row_blocks(count: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, max(count, 1), step))
