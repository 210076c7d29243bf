"""A model together with the data and the settings that it was trained with."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from dgl_hvgae.api.loading import load_dataset
from dgl_hvgae.api.predictor import Predictor
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import with_test_known
from dgl_hvgae.models.base import Model
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.atomic import PathLike
from dgl_hvgae.storage.folder import Files, claimed
from dgl_hvgae.storage.run import Run, encode_run

if TYPE_CHECKING:
    from dgl_hvgae.calibration.probabilities import Calibration
    from dgl_hvgae.evaluation import Evaluation


class TrainedModel(Predictor):
    """What `fit` and `load_model` return. It predicts from all known links, and is evaluated on training links alone.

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
        super().__init__(model, data, self)
        self.config, self.history, self.facts = config, history, facts
        self._stored_calibration = stored_calibration

    @property
    def targets(self) -> tuple[Relation, ...]:
        """The relations that it can predict."""
        return self.data.targets

    @cached_property
    def held_out_scorer(self) -> Scorer:
        """Has seen the training links only."""
        return self.model.scorer(self.data.training)

    @cached_property
    def calibration(self) -> "Calibration":
        """For prediction, which sees more links than training did: scores rise with them, true links or not."""
        from dgl_hvgae.calibration.probabilities import Calibration, calibrate

        if self._stored_calibration is not None:
            return Calibration.from_dict(self._stored_calibration)
        if self.data.split is None or self.data.split.config.kind != "random":  # test links may lie in the future
            return self.held_out_calibration
        nearly_whole = with_test_known(self.data)
        return calibrate(nearly_whole, self.model.scorer(nearly_whole.training))

    @cached_property
    def held_out_calibration(self) -> "Calibration":
        """Has seen no test link, so test links can check it."""
        from dgl_hvgae.calibration.probabilities import calibrate

        return calibrate(self.data, self.held_out_scorer)

    def evaluate(self, **options: Any) -> "Evaluation":
        """Figures on the test links. `options` are those of `dgl_hvgae.evaluation.evaluate`."""
        from dgl_hvgae.evaluation import evaluate

        if options.get("baselines", True):
            samples = partial(self.model.sampled_scorers, self.data.training, seed=self.config.seed)
            options = {"calibration": self.held_out_calibration, "samples": samples, **options}
        return evaluate(self.data, self.held_out_scorer, **options)

    def with_data(self, source: Any) -> Predictor:
        """The same weights on a newer version of the whole graph, which may have new nodes and links."""
        from dgl_hvgae.api.newer import aligned

        data = aligned(load_dataset(source, like=self.data), self.data)
        trained_rows = {name: self.data.nodes[name].rows(nodes.ids) for name, nodes in data.nodes.items()}
        return Predictor(self.model.reindexed(trained_rows), data, self)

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
