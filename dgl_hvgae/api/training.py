"""From a source to a trained model, in memory or as a run that survives interruption."""

import hashlib
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dgl_hvgae.api.loading import load_dataset
from dgl_hvgae.api.trained import TrainedForecast, TrainedModel, load_model
from dgl_hvgae.config import DEFAULT_MODEL, SplitConfig, TrainConfig, with_options
from dgl_hvgae.errors import HvgaeWarning, InputError, StorageError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.labels import Labels
from dgl_hvgae.graph.schema import Relation, RelationLike
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.registry import MODELS, checked_entry, model_entry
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
    labels: Any = None,
    encoder: Callable[..., Any] | None = None,
    decoder: str | Callable[..., Any] | None = None,
    prior: str | Callable[..., Any] | None = None,
    **settings: Any,
) -> TrainedModel:
    """Train `model` to find the missing links of `targets`, or of every relation.

    `source` is anything that `load_dataset` takes. `settings` are the fields of `TrainConfig`: `seed`, `epochs`,
    `loss`, `device`, `options`, `preset` and `horizon`. The seed also draws the split, unless one is given or stored.

    With a `horizon`, such as "30d", it forecasts which pairs will have an event in that period, repeats included.

    `h-gvae`, `hetsann` and `hetsann-bam` also take `labels`, a file or DataFrame with the columns `type`, `id` and
    `label`. Their `encoder`, `decoder` and `prior` can each be a function that builds a torch module, and the last two
    a built-in name.
    """
    config = with_options(TrainConfig(model), settings)
    given = {"labels": labels, "encoder": encoder, "decoder": decoder, "prior": prior}
    extras = {name: value for name, value in given.items() if value is not None}
    checked_entry(config, extras)
    named = {name: extras.pop(name) for name in ("decoder", "prior") if isinstance(extras.get(name), str)}
    config = replace(config, options={**config.options, **named})
    wanted = [targets] if isinstance(targets, str | Relation) else targets
    if config.horizon is not None:
        read, data = read_for_forecast(source, config, wanted, has_split=split is not None)
        for note in data.notes[len(read.notes) :]:
            warnings.warn(note, HvgaeWarning, stacklevel=2)
        return _train(data, config, Session(progress), {})
    data = load_dataset(source)
    if split is None and data.split is None:
        split = SplitConfig(seed=config.seed)
    data = split_dataset(data, split, wanted)
    return _train(data, config, Session(progress), {**extras, **_read_labels(labels, data)})


def read_for_forecast(
    source: Any, config: TrainConfig, targets: Sequence[RelationLike], has_split: bool
) -> tuple[Dataset, Dataset]:
    """The dataset as it was read, and as it is forecast from. The notes of the second go on from the first's."""
    from dgl_hvgae.api.forecast_data import forecast_data

    if has_split:
        raise InputError("A forecast takes no split: it learns from every row, and is checked by a backtest.")
    read = load_dataset(source)
    return read, forecast_data(read, Horizon.parse(config.horizon), targets)


def train_run(
    data: Dataset,
    config: TrainConfig,
    path: PathLike,
    *,
    resume: bool = False,
    force: bool = False,
    progress: bool = False,
    labels: Any = None,
) -> TrainedModel | None:
    """Train on split data with checkpoints, or on data that was read for a forecast, and save the run at `path`.

    Under torchrun only the first process reads or writes there, and the others return None.
    """
    checked_entry(config, None if labels is None else {"labels": labels})
    extras = _read_labels(labels, data)
    if not is_first_process():
        if config.horizon is None:
            _train(data, config, Session(checkpoints=_NoCheckpoints()), extras)
        return None
    job = _with_labels(config, _checksum(extras["labels"]) if extras else None)
    checkpoint = CheckpointFile(path, data, job)
    finished = _finished(data, job, path) if resume else None
    with claimed(path, "run", force or finished is not None) as publish:
        # The other processes of a torchrun job wait for this one to train with them, whatever it found here.
        trained = finished if _process_count() == 1 else None
        if trained is None:
            _prepare(checkpoint, resume, force)
            trained = _train(data, config, Session(progress, checkpoint), extras)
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


def _read_labels(labels: Any, data: Dataset) -> dict[str, Any]:
    if labels is None:
        return {}
    from dgl_hvgae.api.labels import read_labels

    return {"labels": read_labels(data, labels)}


def _checksum(labels: Labels) -> str:
    listed = [[name, known.names, known.rows.tolist(), known.classes.tolist()] for name, known in labels.items()]
    return hashlib.sha256(repr(listed).encode()).hexdigest()[:12]


def _with_labels(config: TrainConfig, checksum: Any) -> TrainConfig:
    """`config` as the identity of a job, so that it cannot be resumed with other labels."""
    return replace(config, options={**config.options, "labels": checksum}) if checksum else config


def _train(data: Dataset, config: TrainConfig, session: Session, extras: Mapping[str, Any]) -> TrainedModel:
    if config.horizon is not None:
        return _train_forecast(data, config, session)
    entry = model_entry(config.model)
    if "labels" in extras:
        session.facts["labels"] = _checksum(extras["labels"])
    if fit_for_prediction := entry.load_fit_for_prediction():
        model = fit_for_prediction(data, config, session, **extras)
    else:
        model = entry.load_fit()(Task.of(data), config, session, **extras)
    if config.device == "cuda" and config.model in MODELS and "device" not in session.facts:
        message = f"The model {config.model} was trained on the CPU, as no part of this job can use a GPU."
        warnings.warn(message, HvgaeWarning, stacklevel=3)
    return TrainedModel(model, data, config, session.history, session.facts)


def _train_forecast(data: Dataset, config: TrainConfig, session: Session) -> TrainedForecast:
    from dgl_hvgae.evaluation.backtest.protocol import backtest
    from dgl_hvgae.models.forecast.fit import rolling_fits
    from dgl_hvgae.models.forecast.model import ForecastModel

    fits = rolling_fits(data, config)
    headline = backtest(fits, windows=1, baselines=False, audit=False, progress=session.progress)
    forecasters = {each.relation: each.fit(0, session) for each in fits}
    model = ForecastModel(Horizon.parse(config.horizon), fits[0].settings.blocks, forecasters)
    session.facts["evidence"] = ", ".join(model.evidence)
    return TrainedForecast(model, data, config, session.history, session.facts, headline.to_dict())


def _finished(data: Dataset, config: TrainConfig, path: PathLike) -> TrainedModel | None:
    """The run at `path` if it is this very job's, as after a kill that came just after it was written."""
    if not is_stored(path):
        return None
    try:
        trained = load_model(path)
    except StorageError:
        return None
    stored = _with_labels(trained.config, trained.facts.get("labels"))
    return trained if job_of(trained.data, stored) == job_of(data, config) else None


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
