"""Fitting the default model."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import torch

from dgl_hvgae.config import TrainConfig, with_options
from dgl_hvgae.errors import HvgaeWarning
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.evidence.attributes import SMOOTHING_ROUNDS, AttributeCoder, fit_coders
from dgl_hvgae.models.evidence.graph import Attributes
from dgl_hvgae.models.evidence.model import EvidenceModel
from dgl_hvgae.models.evidence.paths import bundles, unnamed
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.models.evidence.training.encoder import fit_encoder
from dgl_hvgae.models.evidence.training.heads import HeadTrainer
from dgl_hvgae.training.device import choose_device
from dgl_hvgae.training.memory import Memory
from dgl_hvgae.training.process_group import joined_group
from dgl_hvgae.training.session import Session

BYTES_PER_LINK, BYTES_PER_NODE = 150, 500


def fit(task: Task, config: TrainConfig, session: Session) -> EvidenceModel:
    settings, data = with_options(EvidenceSettings(), config.options), task.data
    if config.loss != "auto":
        warnings.warn(
            "The default model has a listwise loss, so the choice of loss is ignored.", HvgaeWarning, stacklevel=2
        )
        config = replace(config, loss="auto")
    coders = fit_coders(data) if settings.attributes else {}
    _check_memory(data, coders, settings)
    attributes = Attributes(data, coders)
    coded, encoder, device = attributes.coded(data), None, choose_device(config.device)
    if settings.encoder:
        with joined_group(device) as group:
            encoder = fit_encoder(replace(task, data=coded), settings, config, session, group)
    latent = encoder.scorer(coded) if encoder else None
    heads = [HeadTrainer(task, family, attributes, settings, config).fit(latent, session) for family in _families(task)]
    session.facts.update(loss="listwise")
    return EvidenceModel(settings, coders, encoder, tuple(heads))


def _check_memory(data: Dataset, coders: Mapping[str, AttributeCoder], settings: EvidenceSettings) -> None:
    """For the decoder's stage. The encoder plans its own."""
    nodes, links = (sum(map(len, part.values())) for part in (data.nodes, data.links))
    smoothed = (len(SMOOTHING_ROUNDS) + 3) * 4 * sum(coder.basis.shape[1] for coder in coders.values())
    per_node = {"attributes": smoothed, "linear": settings.linear * 500, "encoder": settings.encoder * 500}
    needed = BYTES_PER_LINK * links + (BYTES_PER_NODE + sum(per_node.values())) * nodes
    dearest = max(per_node, key=per_node.__getitem__)
    remedy = f"Try --option {dearest}=false." if per_node[dearest] else "Try a machine with more."
    Memory.of(torch.device("cpu"), settings.memory_gb).require(needed, "Measuring the evidence", remedy)


def _families(task: Task) -> list[list[Relation]]:
    """The targets that share a head: those of one bundle."""
    bundled = bundles(task.data.links)
    families: dict[tuple[Relation, bool], list[Relation]] = {}
    for relation in task.targets:
        key = unnamed(relation) if unnamed(relation) in bundled else relation
        families.setdefault((key, task.data.links[relation].directed), []).append(relation)
    return list(families.values())
