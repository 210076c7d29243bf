"""A forecaster's answers at one cut-off. A score is the log odds of an event within the horizon."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Index, Ints, key_pairs, pair_keys, take_rows
from dgl_hvgae.graph.packing import pack
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.models.base import index_key
from dgl_hvgae.models.evidence.retrieval import pool_size, staged_order
from dgl_hvgae.models.forecast.features import ForecastFeatures
from dgl_hvgae.models.forecast.forecaster import Forecaster, Scaler
from dgl_hvgae.models.forecast.occasions import SOURCE, TARGET
from dgl_hvgae.models.forecast.past import Past
from dgl_hvgae.scoring.lists import merged_lists
from dgl_hvgae.scoring.scorer import Attribution, Scorer, blocks, without

PAIRS_AT_ONCE = 1 << 15
SUREST = -1e-6  # the highest log probability


class Forecast:
    """One relation's pairs. A pair has one score, from whichever end and in whatever company it is asked for."""

    def __init__(self, forecaster: Forecaster, features: ForecastFeatures) -> None:
        if features.names != forecaster.names:
            differing = sorted({*features.names} ^ {*forecaster.names})
            raise InputError(
                f"The data does not give the columns that the model learned from, such as {differing[:1]}. "
                "Describe it as it was for training, or train again."
            )
        self.forecaster, self.features, self.past = forecaster, features, features.past
        self.is_directed = self.past.data.links[self.past.relation].directed
        self._retrievers: dict[tuple[bool, bool], tuple[Floats, Floats]] = {}
        self._log_appears = [
            self.past.stored(f"log appears {end}", partial(_log_appears, self.past, end)) for end in (SOURCE, TARGET)
        ]

    def solved(self) -> dict[str, Any]:
        """All that its lists and their reasons work out from the graph, for a later `Past`."""
        past = self.past
        past.events_of(past.relation)
        for lag in (1, 2):
            past.recent_sources(lag)
        return {"cutoff": past.cutoff, "solved": past.solved}

    def scores(self, source: Ints, target: Ints) -> Floats:
        """(n,) float32."""
        return self._scores(source, target, [])[0]

    def effects(self, source: Ints, target: Ints) -> dict[str, Floats]:
        """What each kind of evidence adds to the scores, beside the same columns of an average pair."""
        columns = [*self.features.source_columns, *self.features.pair_columns]
        reasons = list(dict.fromkeys(column.reason for column in columns))
        scores = self._scores(source, target, reasons)
        return dict(zip(reasons, scores[0] - scores[1:], strict=True))

    def expected_active(self) -> float:
        """How many of the sources that have appeared will have an event."""
        return float(np.exp(self.forecaster.log_active(self._sources(self.past.known[SOURCE]))).sum())

    def top_k(self, nodes: Ints, k: int, exclude: sp.csr_matrix, reverse: bool = False) -> tuple[Ints, Floats]:
        """Every pair with a past of its own is scored, and of the others those that the retriever ranks first."""
        reverse = reverse and self.is_directed
        found = [self._top_k(nodes[block], k, exclude[block], reverse) for block in blocks(*exclude.shape)]
        return np.concatenate([best for best, _ in found]), np.concatenate([scores for _, scores in found])

    def _top_k(self, nodes: Ints, k: int, exclude: sp.csr_matrix, reverse: bool) -> tuple[Ints, Floats]:
        linked = take_rows(self._linked_by_target if reverse else self.features.linked, nodes)
        guesses = without(self._retrieve(nodes, reverse), (linked + exclude).tocsr())
        pool = best_in_rows(guesses, min(pool_size(k), guesses.shape[1]))[0]
        (row, place), (linked_row, linked_node) = np.nonzero(pool >= 0), (linked > exclude).nonzero()
        pairs = nodes[np.append(row, linked_row)], np.append(pool[row, place], linked_node)
        found, of_linked = np.split(self.scores(*pairs[:: -1 if reverse else 1]), [len(row)])
        scores = np.full(pool.shape, -np.inf, np.float32)
        scores[row, place] = found
        return merged_lists(*staged_order(pool, scores, k), linked_row, linked_node, of_linked)

    @cached_property
    def _linked_by_target(self) -> sp.csr_matrix:
        return self.features.linked.T.tocsr()

    def _scores(self, source: Ints, target: Ints, reasons: list[str]) -> Floats:
        """(1 + reasons, n): the scores, and then those with each reason's columns set to an average pair's."""
        log_chances = self._log_chances(source, target, reasons)
        if not self.is_directed:
            log_chances = np.logaddexp(log_chances, self._log_chances(target, source, reasons)) - np.log(2)
        log_chances = np.minimum(log_chances, SUREST)
        return (log_chances - np.log(-np.expm1(log_chances))).astype(np.float32)

    def _log_chances(self, source: Ints, target: Ints, reasons: list[str]) -> Floats:
        forecaster, features = self.forecaster, self.features
        keys, back = np.unique(pair_keys(source, target), return_inverse=True)
        found = np.empty((1 + len(reasons), len(keys)))
        for start in range(0, len(keys), PAIRS_AT_ONCE):
            block = slice(start, start + PAIRS_AT_ONCE)
            source, target = key_pairs(keys[block])
            nodes, row = np.unique(source, return_inverse=True)
            measured = self._sources(nodes), forecaster.pairs(features.pairs(source, target))
            for at, reason in enumerate([None, *reasons]):
                sources, pairs = measured if reason is None else self._without(reason, *measured)
                found[at, block] = self._log_active(nodes, sources)[row] + self._log_appears[TARGET][target]
                found[at, block] += forecaster.log_given_active(sources, row, pairs)
        return found[:, back]

    def _sources(self, nodes: Ints | slice) -> Floats:
        return self.forecaster.sources(self.features.sources[nodes])

    def _without(self, reason: str, sources: Floats, pairs: Floats) -> tuple[Floats, Floats]:
        features, forecaster = self.features, self.forecaster
        return (
            np.where([each.reason == reason for each in features.source_columns], forecaster.sources.typical, sources),
            np.where([each.reason == reason for each in features.pair_columns], forecaster.pairs.typical, pairs),
        )

    def _log_active(self, nodes: Ints | slice, sources: Floats) -> Floats:
        is_known = self.past.known[SOURCE][nodes]
        return np.where(is_known, self.forecaster.log_active(sources), self._log_appears[SOURCE][nodes])

    def _retrieve(self, nodes: Ints, reverse: bool) -> Floats:
        """(nodes, candidates): a linear stand-in for the scores, up to a constant for each row."""
        if reverse or not (is_cold := ~self.past.seen[SOURCE][nodes]).any():
            return self._retrieve_with(False, nodes, reverse)
        guesses = np.empty((len(nodes), self.past.shape[TARGET]), np.float32)
        for cold in (False, True):
            guesses[is_cold == cold] = self._retrieve_with(cold, nodes[is_cold == cold], False)
        return guesses

    def _retrieve_with(self, cold: bool, nodes: Ints, reverse: bool) -> Floats:
        if (retriever := self._retrievers.get((cold, reverse))) is None:
            retriever = self._retrievers[cold, reverse] = self._retriever(cold, reverse)
        by_candidate, of_products = retriever
        guesses = np.tile(by_candidate, (len(nodes), 1))
        for product, weight in zip(self.features.products, of_products, strict=True):
            product.add_rows(nodes, reverse, weight, guesses)
        return guesses

    def _retriever(self, cold: bool, reverse: bool) -> tuple[Floats, Floats]:
        """What every candidate adds, and the weights of the products."""
        features, scaler, first = self.features, self.forecaster.pairs, self.features.targets.shape[1]
        weights = self.forecaster.retrievers[int(cold)]
        of_source, of_target, of_products = np.split(weights, np.cumsum([features.sources.shape[1], first]))
        if reverse:
            sources = self._sources(slice(None))
            by_candidate = sources @ of_source + self._log_active(slice(None), sources)
        else:
            targets = Scaler(*(values[:first] for values in scaler))(features.targets)
            by_candidate = targets @ of_target + self._log_appears[TARGET]
        return by_candidate.astype(np.float32), of_products * scaler.scale[first : features.retrieving]


class ForecastScorer(Scorer):
    """The `Forecast` of each relation, which is made when it is first asked for. A run stores those in `indexed`."""

    def __init__(self, makers: Mapping[Relation, Callable[[], Forecast]], indexed: Sequence[Relation]) -> None:
        self._makers, self._indexed, self._forecasts = makers, indexed, dict[Relation, Forecast]()

    def index(self) -> Index:
        return {index_key("past", relation): pack(self.of(relation).solved()) for relation in self._indexed}

    def of(self, relation: Relation) -> Forecast:
        if relation not in self._forecasts:
            self._forecasts[relation] = self._makers[relation]()
        return self._forecasts[relation]

    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        return self.of(relation).scores(source, target)

    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        pairs = nodes.repeat(exclude.shape[1]), np.tile(np.arange(exclude.shape[1]), len(nodes))
        return without(self.pairs(relation, *pairs[:: -1 if reverse else 1]).reshape(exclude.shape), exclude)

    def top_k(
        self, relation: Relation, nodes: Ints, k: int, exclude: sp.csr_matrix, reverse: bool = False
    ) -> tuple[Ints, Floats]:
        return self.of(relation).top_k(nodes, k, exclude, reverse)

    def attribution(self, relation: Relation, source: Ints, target: Ints) -> Attribution:
        return Attribution(dict(self.of(relation).effects(source, target).items()), {})


def _log_appears(past: Past, end: int) -> Floats:
    """0 for a node that has appeared, and for one that is only listed the log of its chance to.

    Nothing says since when it has been listed. So it gets the lower of two rates in the last horizon: that at which
    nodes with no row had their first event, and that at which idle nodes came back.
    """
    if past.known[end].all():
        return np.zeros(past.shape[end])
    occasions = past.occasions
    was_waiting = past.arrivals[past.relation.ends()[end]] > past.cutoff - past.horizon.length
    came, came_before = (occasions.by_node(end, occasions.in_window(lag)) > 0 for lag in (1, 2))
    groups = was_waiting, ~was_waiting & ~came_before
    rate = min((np.count_nonzero(came & group) + 0.5) / (np.count_nonzero(group) + 1) for group in groups)
    return np.where(past.known[end], 0, np.log(rate))
