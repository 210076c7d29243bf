"""A forecast's answers on one graph, under the user's ids."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pyarrow as pa

from dgl_hvgae.api.answers import BLOCK_ROWS, Columns, asking_nodes, pair_table, ranks_by_source
from dgl_hvgae.api.predictor import DEFAULT_PATHS, Predictor, Relations
from dgl_hvgae.api.rebuilds import supervisor
from dgl_hvgae.calibration.curve import sigmoid
from dgl_hvgae.config import check_choice
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.arrays import Floats, Index, Ints, key_pairs, pair_keys, slices, take_rows
from dgl_hvgae.graph.candidates import is_loop
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation, RelationLike
from dgl_hvgae.graph.visitor import Visitor, with_visitor
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.scoring.lists import ListFilter, Ranking

if TYPE_CHECKING:
    from dgl_hvgae.explanation.forecast import ForecastExplanation
    from dgl_hvgae.models.forecast.model import ForecastModel
    from dgl_hvgae.models.forecast.scorer import ForecastScorer

# Why each option of an ordinary run's answers does not apply.
NOT_FOR_FORECASTS = {
    "missing_share": "its probability is that of an event within the horizon",
    "intervals": "it has no posterior",
    "via": "its reasons are not paths",
}


def no_forecast_has(what: str) -> InputError:
    return InputError(f"This run is a forecast, which has no {what}. Train without --horizon for that.")


class ForecastPredictor(Predictor):
    """Which pairs will have an event within the `horizon` after the last row of `data`, repeats included.

    A probability is the chance of just that, so probabilities add up to expected numbers. `failures` are the sentences
    of each relation's failed check, which every answer repeats as a warning.
    """

    model: "ForecastModel"
    scorer: "ForecastScorer"

    def __init__(
        self,
        model: "ForecastModel",
        data: Dataset,
        failures: Mapping[Relation, Sequence[str]],
        index: Index | None = None,
    ) -> None:
        if notes := [note for note in dict.fromkeys(model.notes) if note not in data.notes]:
            data = replace(data, notes=(*data.notes, *notes))
        self.model, self.data, self.failures, self._index = model, data, failures, index

    @property
    def horizon(self) -> Horizon:
        return self.model.horizon

    @property
    def targets(self) -> tuple[Relation, ...]:
        return tuple(self.model.forecasters)

    @property
    def fitted(self) -> NoReturn:  # type: ignore[override]
        raise no_forecast_has("held-out links, but a backtest, which `hvgae eval` shows")

    def explain(
        self,
        relation: RelationLike | None,
        source: str | int,
        target: str | int,
        paths: int = DEFAULT_PATHS,
        missing_share: float | None = None,
        via: Relations | None = None,
    ) -> "ForecastExplanation":
        """The evidence for one pair, with up to `paths` reasons in words."""
        from dgl_hvgae.explanation.forecast import ForecastExplainer

        found, pair = self._explained(relation, source, target, paths)
        _check_options({"missing_share": missing_share, "via": via})
        return ForecastExplainer(self.scorer.of(found)).explain(*pair, paths, self.failures[found])

    def predict_relations_blocks(self, *args: Any, **options: Any) -> NoReturn:
        raise no_forecast_has("ranking of a pair's relations")

    def doubtful_blocks(self, *args: Any, **options: Any) -> NoReturn:
        raise no_forecast_has("list of doubtful links")

    def embed_blocks(self, node_type: str | None = None) -> NoReturn:
        raise no_forecast_has("embeddings")

    def sample(self, seed: int = 0) -> NoReturn:
        raise no_forecast_has("model of whole graphs to draw from")

    def _for_visitor(  # type: ignore[override]
        self, visitor: Visitor, options: dict[str, Any]
    ) -> tuple["ForecastAnswers", Ints]:
        """It has just had an event with each node that it likes, and is not suggested those again."""
        relation, reverse = visitor.relation, visitor.reverse
        supervisor.get().begin()
        host = ForecastPredictor(self.model, with_visitor(self.data, visitor), self.failures)
        return host._answers(relation, options, reverse, new_only=True), np.array([self.data.shape(relation)[reverse]])

    def _set_size(self, relation: Relation, coverage: float) -> NoReturn:
        raise no_forecast_has("answer sets for a coverage")

    def _answers(  # type: ignore[override]
        self, relation: Relation, options: dict[str, Any], reverse: bool = False, new_only: bool = False
    ) -> "ForecastAnswers":
        _check_options(options)
        why = self._columns({"why": options.get("why", False)}).why
        for failure in self.failures[relation]:
            warnings.warn(failure, HvgaeWarning, stacklevel=4)
        return ForecastAnswers(self.scorer, relation, why, reverse, new_only)


class ForecastAnswers:
    """Rows of output, with the column `repeat`. With `reverse`, `top_k` lists sources for targets."""

    def __init__(self, scorer: "ForecastScorer", relation: Relation, why: bool, reverse: bool, new_only: bool) -> None:
        from dgl_hvgae.explanation.forecast import ForecastExplainer

        self.scorer, self.relation, self.reverse, self.new_only = scorer, relation, reverse, new_only
        self.past = scorer.of(relation).past
        self.explainer = ForecastExplainer(scorer.of(relation)) if why else None

    def top_k(
        self, nodes: Ints | None, k: int, wanted: ListFilter | None = None, include_known: bool = False
    ) -> Iterator[pa.Table]:
        """Repeats are listed anyway, so `include_known` only adds the column `known`, as other runs have it."""
        exclude = self.past.never_listed(self.new_only, self.reverse)
        nodes, k = asking_nodes(nodes, exclude.shape[0]), min(k, exclude.shape[1])
        for block in slices(len(nodes), max(1, BLOCK_ROWS // k)):
            queries = nodes[block]
            ranking = Ranking(self.scorer, self.relation, queries, take_rows(exclude, queries), self.reverse)
            best, scores, _ = ranking.top_k(k, wanted)
            row, place = np.nonzero(best >= 0)
            source, target = (queries[row], best[row, place])[:: -1 if self.reverse else 1]
            table = self._table(source, target, place + 1, scores[row, place])
            yield table.append_column("known", table["repeat"]) if include_known else table

    def pairs(self, source: Ints, target: Ints) -> Iterator[pa.Table]:
        """The pairs in their order. A rank is a place among its source's pairs."""
        if len(loops := source[is_loop(self.relation, source, target)]):
            node = self.past.data.nodes[self.relation.source_type].ids[loops[0]].as_py()
            raise InputError(f"A forecast has no probability for a node with itself; got {node!r} at both ends.")
        keys, positions = np.unique(pair_keys(source, target), return_inverse=True)
        source, target = key_pairs(keys)
        scores = self.scorer.pairs(self.relation, source, target)
        table = self._table(source, target, ranks_by_source(source, scores), scores)
        if (negatives := self.past.data.links[self.relation].negatives) is not None:
            table = table.append_column("known_negative", pa.array(negatives.find(source, target) >= 0))
        return (table.take(positions[block]) for block in slices(len(positions), BLOCK_ROWS))

    def _table(self, source: Ints, target: Ints, ranks: Ints, scores: Floats) -> pa.Table:
        is_repeat = self.past.events_of(self.relation).find(source, target) >= 0
        figures = {"probability": sigmoid(scores).astype(np.float32), "repeat": is_repeat}
        table = pair_table(
            [self.past.data.nodes[end] for end in self.relation.ends()], (source, target), ranks, scores, figures
        )
        if self.explainer is None:
            return table
        return table.append_column("why", pa.array(self.explainer.why(source, target), pa.string()))


def _check_options(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        check_choice("option", name, list(vars(Columns())))
        if name in NOT_FOR_FORECASTS and value is not None and value is not False:
            raise InputError(f"A forecast takes no --{name.replace('_', '-')}, as {NOT_FOR_FORECASTS[name]}.")
