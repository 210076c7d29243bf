"""A model together with the data and the settings that it was trained with."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dgl_hvgae.api.fitted import Fitted
from dgl_hvgae.api.loading import load_dataset
from dgl_hvgae.api.predictor import Predictor
from dgl_hvgae.calibration.probabilities import Calibration
from dgl_hvgae.config import TrainConfig, check_choice
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.base import Model
from dgl_hvgae.registry import PARTS, checked_entry
from dgl_hvgae.storage.atomic import PathLike
from dgl_hvgae.storage.folder import Files, claimed, read_folder
from dgl_hvgae.storage.run import Run, decode_run, encode_run

if TYPE_CHECKING:
    from dgl_hvgae.evaluation import Evaluation


class TrainedModel(Predictor):
    """What `fit` and `load_model` return. It predicts from all known links, and is evaluated without the test links.

    `history` has a row for each epoch, and `facts` holds what training chose, such as the best epoch.
    """

    def __init__(
        self,
        model: Model,
        data: Dataset,
        config: TrainConfig,
        history: list[dict[str, float | str]],
        facts: dict[str, float | str],
        stored_calibration: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(model, data, Fitted(model, data, config, stored_calibration))
        self.config, self.history, self.facts = config, history, facts

    @property
    def targets(self) -> tuple[Relation, ...]:
        """The relations that it can predict."""
        return self.data.targets

    @property
    def calibration(self) -> Calibration:
        return self.fitted.calibration

    def evaluate(self, *, labels: Any = None, **options: Any) -> "Evaluation":
        """Figures on the test links. `options` are those of `dgl_hvgae.evaluation.evaluate`.

        `labels`, a file or DataFrame of `type`, `id` and `label`, adds how well the embeddings tell those classes
        apart. Nodes whose labels supervised the training do not count.
        """
        classes = None if labels is None else self._score_labels(labels)  # first, so that a bad table fails at once
        is_headline = options == {"baselines": False, "audit": False}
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

    def save(self, path: PathLike, force: bool = False) -> None:
        """Write a run, which needs nothing else to be opened. An existing run is replaced only with `force`."""
        with claimed(path, "run", force) as publish:
            publish(self.files())

    def files(self) -> Files:
        """The content of the run's files, by name."""
        calibration = self.calibration.to_dict()
        return encode_run(Run(self.data, self.config, self.model.state(), self.history, self.facts, calibration))

    def __repr__(self) -> str:
        return f"TrainedModel({self.config.model!r}, {self.data!r})"


def load_model(path: PathLike, **parts: Any) -> TrainedModel:
    """Open a run. Raises StorageError if it is damaged or of a newer format.

    A run holds no code. One that was trained with a custom `encoder`, `decoder` or `prior` needs them again as `parts`.
    """
    run = decode_run(read_folder(path, ("run",)))
    for name in parts:
        check_choice("argument", name, PARTS)
    entry = checked_entry(run.config, parts)
    model = entry.load_model().from_state(run.state, **{**entry.load_parts(), **parts})
    return TrainedModel(model, run.data, run.config, run.history, run.facts, run.calibration)
