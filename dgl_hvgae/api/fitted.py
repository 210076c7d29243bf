"""A model's weights with the split that they were fitted on, and what is measured from the two."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from dgl_hvgae.calibration.probabilities import Calibration, calibrate
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.graph.split import rolled_forward
from dgl_hvgae.models.base import Model
from dgl_hvgae.scoring.scorer import Scorer

if TYPE_CHECKING:
    from dgl_hvgae.evaluation import Evaluation


class Fitted:
    """`stored_calibration` is that of a run that was opened. Without it, one is fitted when it is first needed."""

    def __init__(
        self, model: Model, data: Dataset, config: TrainConfig, stored_calibration: dict[str, Any] | None = None
    ) -> None:
        assert data.split is not None
        self.model, self.data, self.config, self.split = model, data, config, data.split
        self._stored_calibration = stored_calibration

    def __reduce__(self) -> tuple[Any, ...]:
        """Scorers stay behind, while the calibration travels, so that no worker has to fit it again."""
        return Fitted, (self.model, self.data, self.config, self.calibration.to_dict())

    def require_test_links(self) -> None:
        if not self.split.is_drawn:
            raise InputError(
                "This run has been updated, so it has no test links: its model has learned from the old links, and "
                "the new ones were never split. For figures on the graph as it is now, train again: "
                "hvgae train RUN -o RUN2"
            )

    @cached_property
    def held_out_scorer(self) -> Scorer:
        """The scorer that has seen no test link."""
        self.require_test_links()
        return self.model.scorer(self.data.before_test)

    @cached_property
    def held_out_calibration(self) -> Calibration:
        """The calibration from validation links alone, which the test links can therefore check."""
        self.require_test_links()
        is_same_graph = self.data.before_test is self.data.training
        return calibrate(self.data, self.held_out_scorer if is_same_graph else self.model.scorer(self.data.training))

    @cached_property
    def calibration(self) -> Calibration:
        """The calibration that prediction uses, with the outcome of the check of `held_out_calibration`.

        It is fitted in the same way on a graph closer to the whole one, because scores rise with the links seen.
        """
        if self._stored_calibration is not None:
            return Calibration.from_dict(self._stored_calibration)
        from dgl_hvgae.evaluation.protocol import CHECK_FIELDS

        checked, labels, latest = self.headline.relations, relation_labels(self.data.links), rolled_forward(self.data)
        figures = {relation: checked.get(labels[relation], {}) for relation in self.data.targets}
        failures = [
            {relation: found[name]["failures"] for relation, found in figures.items() if name in found}
            for name in CHECK_FIELDS
        ]
        if latest is self.data:
            return self.held_out_calibration.with_failures(*failures)
        scorer = self.held_out_scorer if self.split.config.kind == "time" else self.model.scorer(latest.training)
        return calibrate(latest, scorer).with_failures(*failures)

    @cached_property
    def headline(self) -> "Evaluation":
        """The evaluation that `train` prints: the model alone, with the check of its probabilities."""
        return self.evaluate(baselines=False, audit=False, pooled=True)

    def evaluate(self, **options: Any) -> "Evaluation":
        from dgl_hvgae.evaluation import evaluate

        samples = partial(self.model.sampled_scorers, self.data.before_test, seed=self.config.seed)
        options = {"calibration": self.held_out_calibration, "samples": samples, **options}
        return evaluate(self.data, self.held_out_scorer, **options)
