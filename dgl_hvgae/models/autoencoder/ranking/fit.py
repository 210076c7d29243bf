"""Fitting `h-gvae`, `hetsann` and `hetsann-bam`, by the ranking recipe or under the preset `paper`."""

import math
import zlib
from copy import deepcopy
from dataclasses import fields, replace
from typing import Any

import torch
from tqdm import trange

from dgl_hvgae.config import PAPER_PRESET, SearchSpace, TrainConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.labels import Labels
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder import fit as paper
from dgl_hvgae.models.autoencoder import settings as paper_settings
from dgl_hvgae.models.autoencoder.plan import plan_device, plan_training
from dgl_hvgae.models.autoencoder.ranking.footprint import RankingFootprint
from dgl_hvgae.models.autoencoder.ranking.graph import GraphReader
from dgl_hvgae.models.autoencoder.ranking.inputs import input_shapes
from dgl_hvgae.models.autoencoder.ranking.model import RankingModel
from dgl_hvgae.models.autoencoder.ranking.network import Parts, RankingNetwork
from dgl_hvgae.models.autoencoder.ranking.refit import Witnesses, refit_task
from dgl_hvgae.models.autoencoder.ranking.settings import PRESETS, SEARCH_SPACE, RankingSettings, resolve
from dgl_hvgae.models.autoencoder.ranking.trainer import Trainer
from dgl_hvgae.models.autoencoder.ranking.validation import Validation
from dgl_hvgae.models.base import Model
from dgl_hvgae.training.loop import Loop, Schedule, check_finite, torch_seed
from dgl_hvgae.training.process_group import ProcessGroup, is_alone, joined_group
from dgl_hvgae.training.session import Session

REFIT_SHARE = 0.5  # of the epochs up to the best one
MOST_PRIOR_POINTS = 50_000  # of each node type


def fit(task: Task, config: TrainConfig, session: Session, **extras: Any) -> Model:
    """`extras` are `labels`, by node type, and the fields of `Parts`."""
    if config.preset == PAPER_PRESET:
        if extras:
            raise InputError(f"The preset paper takes no {' or '.join(extras)}. Leave the preset out.")
        return paper.fit(task, config, session)
    footprint = _footprint(task, config, **extras)
    with joined_group(plan_device(footprint, config)) as group:
        return _fit(footprint, config, session, group, **extras)


def fit_for_prediction(data: Dataset, config: TrainConfig, session: Session, **extras: Any) -> Model:
    """`fit`, and then a few more epochs for a copy of the weights that also learns the test links."""
    task = Task.of(data)
    if config.preset == PAPER_PRESET:
        return fit(task, config, session, **extras)
    footprint = _footprint(task, config, **extras)
    with joined_group(plan_device(footprint, config)) as group:
        model = _fit(footprint, config, session, group, **extras)
        if not model.network.settings.refit:
            return model
        network, later = deepcopy(model.network).to(group.device).train(), refit_task(data, task)
        epochs, in_blocks = math.ceil(REFIT_SHARE * int(session.facts["best_epoch"])), _is_in_blocks(session)
        trainer = Trainer(
            network, later, config, group, model.labels, epochs=epochs, in_blocks=in_blocks, stage="refit"
        )
        for epoch in trange(1, epochs + 1, desc="refit", unit="epoch", leave=False, disable=not session.progress):
            check_finite(trainer.train_epoch(epoch), "loss", epoch)
        return replace(model, refitted=_finished(network, later.data), witnesses=Witnesses.of(data, task))


def search_space(config: TrainConfig) -> SearchSpace:
    return paper_settings.search_space(config) if config.preset == PAPER_PRESET else SEARCH_SPACE


def _footprint(task: Task, config: TrainConfig, labels: Labels | None = None, **given: Any) -> RankingFootprint:
    parts = Parts(**given)
    settings = _settings(config, parts, task)
    if parts.encoder is not None:
        if settings.batching == "mini-batch" or not is_alone():
            raise InputError("A custom encoder trains on the whole graph in one process, and not in mini-batches.")
        settings = replace(settings, batching="whole-graph")
    return RankingFootprint(task, GraphReader.of(task, settings), settings, config.loss == "all-pairs")


def _fit(
    footprint: RankingFootprint,
    config: TrainConfig,
    session: Session,
    group: ProcessGroup,
    labels: Labels | None = None,
    **given: Any,
) -> RankingModel:
    task, settings, plan = footprint.task, footprint.settings, plan_training(footprint, config, group)
    session.facts.update(plan.facts(group), decoder=str(settings.decoder), layers=settings.num_layers)
    with torch_seed(config.seed, "weights"):
        shapes = input_shapes(task.data, settings.features)
        network = RankingNetwork(shapes, footprint.reader, settings, Parts(**given), labels)
    network.inputs.fit(task.data)
    validation = Validation(network, task)
    checksums = [zlib.crc32((links.source ^ links.target).data) for links in task.data.links.values()]
    job = config.seed, config.epochs, settings, checksums, session.facts.get("labels")
    session = group.shared_session(session, *job)
    schedule = Schedule.of(config.epochs, settings.max_epochs, settings.patience)
    network.to(group.device)
    trainer = Trainer(network, task, config, group, labels, epochs=schedule.epochs, in_blocks=_is_in_blocks(session))

    def validate() -> float:
        """The first process decides, so that rounding on another machine cannot end its loop at another epoch."""
        return group.from_first(0.0 if group.rank else validation.figure())

    Loop(network, trainer.optimizer, session).run(trainer.train_epoch, validate, schedule)
    return RankingModel(_finished(network, task.data), labels, device=group.device)


def _settings(config: TrainConfig, parts: Parts, task: Task) -> RankingSettings:
    """A model that a package registers with parts of its own starts from the settings of `h-gvae`."""
    only_paper = {field.name for field in fields(paper_settings.AutoencoderSettings)} - set(vars(RankingSettings()))
    if names := sorted(only_paper.intersection(config.options)):
        raise InputError(f"The option {names[0]} belongs to the published recipe. Add --preset paper to use it.")
    return resolve(PRESETS.get(config.model, PRESETS["h-gvae"]), {**config.options, **parts.options()}, task)


def _is_in_blocks(session: Session) -> bool:
    return session.facts["batching"] == "mini-batch"


def _finished(network: RankingNetwork, data: Dataset) -> RankingNetwork:
    """The network on the CPU in evaluation mode, with a prior that can be refined fitted to the final embeddings."""
    network = network.cpu().eval()
    if callable(refine := getattr(network.prior, "refine", None)):
        latents = network.infer(network.read(data), network.inputs.attributes(data)).values()
        points = torch.cat([mean[:: 1 + len(mean) // MOST_PRIOR_POINTS] for mean, _ in latents])
        refine(points[points.any(dim=1)])
    return network
