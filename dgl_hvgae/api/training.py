"""From a source to a trained model, in memory or as a run that survives interruption."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

from dgl_hvgae.api.loading import load_dataset, load_model
from dgl_hvgae.api.trained import TrainedModel
from dgl_hvgae.config import DEFAULT_MODEL, SplitConfig, TrainConfig, with_options
from dgl_hvgae.errors import HvgaeWarning, StorageError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation, RelationLike
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.registry import model_entry
from dgl_hvgae.storage.atomic import PathLike
from dgl_hvgae.storage.checkpoint import CheckpointFile, job_of
from dgl_hvgae.storage.folder import claimed, is_stored
from dgl_hvgae.training.session import Session


def fit(
    source: Any,
    model: str = DEFAULT_MODEL,
    *,
    targets: str | Sequence[RelationLike] = (),
    split: SplitConfig | None = None,
    progress: bool = False,
    **settings: Any,
) -> TrainedModel:
    """Train `model` to find the missing links of `targets`, or of every relation.

    `source` is anything that `load_dataset` takes. `settings` are the fields of `TrainConfig`: `seed`, `epochs`,
    `loss`, `device` and `options`. The seed also draws the split, unless `split` is given or the data has one.
    """
    config = with_options(TrainConfig(model), settings)
    model_entry(model)
    data = load_dataset(source)
    if split is None and data.split is None:
        split = SplitConfig(seed=config.seed)
    data = split_dataset(data, split, [targets] if isinstance(targets, str | Relation) else targets)
    return _train(data, config, Session(progress))


def train_run(
    data: Dataset,
    config: TrainConfig,
    path: PathLike,
    *,
    resume: bool = False,
    force: bool = False,
    progress: bool = False,
) -> TrainedModel | None:
    """Train on split data with checkpoints, and save the run at `path`.

    Under torchrun only the first process reads or writes there, and the others return None.
    """
    if not is_first_process():
        _train(data, config, Session(checkpoints=_NoCheckpoints()))
        return None
    checkpoint = CheckpointFile(path, data, config)
    finished = _finished(data, config, path) if resume else None
    with claimed(path, "run", force or finished is not None) as publish:
        # The other processes of a torchrun job wait for this one to train with them, whatever it found here.
        trained = finished if _process_count() == 1 else None
        if trained is None:
            _prepare(checkpoint, resume, force)
            trained = _train(data, config, Session(progress, checkpoint))
            publish(trained.files())
        checkpoint.remove()
    return trained


def is_first_process() -> bool:
    return _process_count() == 1 or os.environ.get("RANK", "0") == "0"


def _process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


class _NoCheckpoints:
    def load(self) -> None:
        return None

    def save(self, state: object) -> None:
        return None


def _train(data: Dataset, config: TrainConfig, session: Session) -> TrainedModel:
    model = model_entry(config.model).load_fit()(Task.of(data), config, session)
    return TrainedModel(model, data, config, session.history, session.facts)


def _finished(data: Dataset, config: TrainConfig, path: PathLike) -> TrainedModel | None:
    """The run at `path` if it is this very job's, as after a kill that came just after it was written."""
    if not is_stored(path):
        return None
    try:
        trained = load_model(path)
    except StorageError:
        return None
    return trained if job_of(trained.data, trained.config) == job_of(data, config) else None


def _prepare(checkpoint: CheckpointFile, resume: bool, force: bool) -> None:
    if resume:
        # Loaded here so that a changed setting is refused before the model starts any work.
        if checkpoint.load() is None:
            warnings.warn("There is no checkpoint, so training starts from the beginning.", HvgaeWarning, stacklevel=3)
    elif checkpoint.path.exists():
        checkpoint.check_ours()
        if not force:
            raise StorageError(
                f"{checkpoint.path} holds unfinished training. Continue it with --resume, or start again with --force."
            )
        checkpoint.remove()
