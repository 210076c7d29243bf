"""A model together with the data and the settings that it was trained with."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dgl_hvgae.api.fitted import Fitted
from dgl_hvgae.api.forecasts import ForecastPredictor, no_forecast_has
from dgl_hvgae.api.loading import load_dataset
from dgl_hvgae.api.predictor import Predictor
from dgl_hvgae.api.staleness import Facts, facts_after, is_retrain_due, retrain_advice
from dgl_hvgae.calibration.probabilities import Calibration
from dgl_hvgae.config import TrainConfig, check_choice
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.arrays import Index
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.paths import bundles
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.models.base import Model
from dgl_hvgae.registry import PARTS, checked_entry
from dgl_hvgae.storage.atomic import PathLike
from dgl_hvgae.storage.folder import Files, claimed, read_folder
from dgl_hvgae.storage.run import Run, decode_run, encode_run

if TYPE_CHECKING:
    from dgl_hvgae.api.updating import Changes, GraphUpdate
    from dgl_hvgae.evaluation import Evaluation
    from dgl_hvgae.evaluation.backtest.protocol import Backtest
    from dgl_hvgae.models.forecast.model import ForecastModel


class TrainedModel(Predictor):
    """What `fit` and `load_model` return. It predicts from all known links, and is evaluated without the test links.

    `history` has a row for each epoch, and `facts` holds what training chose, such as the best epoch.
    """

    changes: "Changes | None" = None  # what `update` did, on the model that it returns

    def __init__(
        self,
        model: Model,
        data: Dataset,
        config: TrainConfig,
        history: list[dict[str, float | str]],
        facts: dict[str, float | str],
        stored_calibration: dict[str, Any] | None = None,
        index: Index | None = None,
    ) -> None:
        super().__init__(model, data, Fitted(model, data, config, stored_calibration), index)
        self.config, self.history, self.facts = config, history, facts

    @property
    def calibration(self) -> Calibration:
        return self.fitted.calibration

    @property
    def headline(self) -> "Evaluation | Backtest":
        """The figures that `hvgae train` prints: the model alone, with the check of its probabilities."""
        return self.fitted.headline

    def evaluate(self, *, labels: Any = None, **options: Any) -> "Evaluation":
        """Figures on the test links. `options` are those of `dgl_hvgae.evaluation.evaluate`.

        `labels`, a file or DataFrame of `type`, `id` and `label`, adds how well the embeddings tell those classes
        apart. Nodes whose labels supervised the training do not count.
        """
        if options.pop("windows", None) is not None:
            raise InputError("Only a forecast has windows. Train with --horizon for a backtest.")
        self.fitted.require_test_links()
        classes = None if labels is None else self._score_labels(labels)  # first, so that a bad table fails at once
        # The headline ranks only a sample of a bundle's queries, and is otherwise the same.
        is_headline = options == {"baselines": False, "audit": False} and not bundles(self.targets)
        result = self.fitted.headline if is_headline else self.fitted.evaluate(**options)
        if classes is None:
            return result
        return replace(result, labels=classes, verdict=[*result.verdict, *classes["verdict"]])

    def _score_labels(self, source: Any) -> dict[str, Any]:
        from dgl_hvgae.api.labels import read_labels
        from dgl_hvgae.evaluation.node_classes import score_labels

        return score_labels(self.model, self.data, read_labels(self.data, source), self.config.seed)

    def with_data(self, source: Any) -> Predictor:
        """The same weights on a newer version of the whole graph, which may have new nodes and links."""
        from dgl_hvgae.api.newer import aligned

        data = aligned(load_dataset(source, like=self.data), self.data)
        trained_rows = {name: self.data.nodes[name].rows(nodes.ids) for name, nodes in data.nodes.items()}
        return Predictor(self.model.reindexed(trained_rows), data, self.fitted)

    def update(self, new_rows: Any = None, remove: Any = None, *, again: bool = False) -> "TrainedModel":
        """A model with the same weights, whose graph has the `new_rows` too and lacks what is in `remove`.

        `new_rows` holds only additions: a file, a folder, a DataFrame or anything else that `fit` takes, or a list of
        them. `remove` is a table of links or of nodes, ids by type such as `{"user": [7]}`, or a list of those. Rows
        that the model seems to have already are refused, unless `again`. This model stays as it is.
        """
        from dgl_hvgae.api.updating import updated_graph

        update = updated_graph(self.data, new_rows, remove, str(self.facts.get("update_checksums", "")).split(), again)
        updated = self._after(update, facts_after(self.facts, self.data, self.targets, update))
        updated.changes = update.changes
        for message in update.changes.warnings:
            warnings.warn(message, HvgaeWarning, stacklevel=2)
        return updated

    def _after(self, update: "GraphUpdate", facts: Facts) -> "TrainedModel":
        # The split's settings stay, for `train RUN`. Its sides go, as no figure from them would be about this graph.
        split = replace(self.fitted.split, parts={}, negative_parts={}, cutoffs=None)
        data, model = replace(update.data, split=split), self.model.reindexed(update.earlier_rows)
        calibration, index = self.calibration.to_dict(), model.updated_index(data, update.earlier_rows, self.scorer)
        return TrainedModel(model, data, self.config, self.history, facts, calibration, index)

    @property
    def retrain_due(self) -> bool:
        """Whether updates have changed so much of the graph that training again should give better answers."""
        return is_retrain_due(self.facts)

    @property
    def retrain_advice(self) -> str:
        """`retrain_due` as a sentence."""
        return retrain_advice(self.facts)

    def save(self, path: PathLike, force: bool = False) -> None:
        """Write a run, which needs nothing else to be opened. An existing run is replaced only with `force`."""
        with claimed(path, "run", force) as publish:
            publish(self.files())

    def files(self) -> Files:
        """The content of the run's files, by name."""
        calibration, state = self.calibration.to_dict(), self.model.state()
        return encode_run(
            Run(self.data, self.config, state, self.history, self.facts, calibration, self.scorer.index())
        )

    def __repr__(self) -> str:
        return f"TrainedModel({self.config.model!r}, {self.data!r})"


class TrainedForecast(ForecastPredictor, TrainedModel):
    """What `fit` returns for a horizon. It has learned from every window of `data`, the last one too.

    `headline` is the backtest of that last window, by a model that had not.
    """

    def __init__(
        self,
        model: "ForecastModel",
        data: Dataset,
        config: TrainConfig,
        history: list[dict[str, float | str]],
        facts: dict[str, float | str],
        stored_headline: dict[str, Any],
        index: Index | None = None,
    ) -> None:
        labels, checked = relation_labels(data.links), stored_headline["relations"]
        failures = {relation: checked[labels[relation]]["windows"][-1]["failures"] for relation in model.forecasters}
        super().__init__(model, data, failures, index)
        self.config, self.history, self.facts, self._stored_headline = config, history, facts, stored_headline

    @property
    def headline(self) -> "Backtest":
        from dgl_hvgae.evaluation.backtest.protocol import Backtest

        return Backtest(**self._stored_headline)

    def evaluate(self, **options: Any) -> "Backtest":  # type: ignore[override]
        """A backtest, which fits again for each window: `windows`, `sources`, `baselines`, `audit` and `progress`."""
        from dgl_hvgae.evaluation.backtest.protocol import backtest
        from dgl_hvgae.models.forecast.fit import rolling_fits

        options = {name: value for name, value in options.items() if value is not None}
        for name in options:
            if name in ("negatives", "both_ends", "labels"):
                raise no_forecast_has(f"--{name.replace('_', '-')} in its backtest")
            check_choice("option", name, ("windows", "sources", "baselines", "audit", "progress"))
        return backtest(rolling_fits(self.data, self.config), **options)

    def with_data(self, source: Any) -> ForecastPredictor:
        """The same weights on a newer version of the whole graph. The horizon then starts at its last row."""
        from dgl_hvgae.api.forecast_data import newer_forecast_data

        data = newer_forecast_data(load_dataset(source, like=self.data), self.data, self.horizon)
        return ForecastPredictor(self.model, data, self.failures)

    def _after(self, update: "GraphUpdate", facts: Facts) -> "TrainedForecast":
        from dgl_hvgae.api.forecast_data import updated_forecast_data

        data = updated_forecast_data(update.data, self.data, self.horizon)
        update.changes.warnings += data.notes
        return TrainedForecast(
            self.model, replace(data, notes=()), self.config, self.history, facts, self._stored_headline
        )

    def files(self) -> Files:
        state, index = self.model.state(), self.scorer.index()
        return encode_run(Run(self.data, self.config, state, self.history, self.facts, self._stored_headline, index))

    def __repr__(self) -> str:
        return f"TrainedForecast({self.config.horizon!r}, {self.data!r})"


def load_model(path: PathLike, *, mapped: bool = True, **parts: Any) -> TrainedModel:
    """Open a run. Raises StorageError if it is damaged or of a newer format.

    A run holds no code. One that was trained with a custom `encoder`, `decoder` or `prior` needs them again as `parts`.
    Its large arrays are mapped from disk. With `mapped=False` they are copied, and its files may then be written over.
    """
    return model_in(read_folder(path, ("run",), mapped), **parts)


def model_in(files: Files, **parts: Any) -> TrainedModel:
    """The model whose `TrainedModel.files` these are."""
    run = decode_run(files)
    for name in parts:
        check_choice("argument", name, PARTS)
    entry = checked_entry(run.config, parts)
    if run.config.horizon is not None:
        from dgl_hvgae.models.forecast.model import ForecastModel

        assert run.calibration is not None
        forecast = ForecastModel.from_state(run.state)
        return TrainedForecast(
            forecast, run.data, run.config, run.history, run.facts, run.calibration, run.scorer_index
        )
    model = entry.load_model().from_state(run.state, **{**entry.load_parts(), **parts})
    return TrainedModel(model, run.data, run.config, run.history, run.facts, run.calibration, run.scorer_index)
