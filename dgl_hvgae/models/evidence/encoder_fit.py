"""Training the variational encoder to find masked links."""

import zlib
from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn
from torch.nn import functional

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.footprint import Footprint
from dgl_hvgae.models.autoencoder.inputs import node_inputs
from dgl_hvgae.models.autoencoder.model import AutoencoderModel
from dgl_hvgae.models.autoencoder.network import Encoder
from dgl_hvgae.models.autoencoder.plan import plan_device, plan_training
from dgl_hvgae.models.autoencoder.settings import AutoencoderSettings
from dgl_hvgae.models.evidence.attributes import unit_rows
from dgl_hvgae.models.evidence.encoder_steps import FANOUT, STEP_LINKS, BlockSteps, FoldSteps, TypedPairs
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.models.linear import leading_directions
from dgl_hvgae.nn import Latent, MessageSchema
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.loop import Loop, Schedule, torch_seed
from dgl_hvgae.training.pairs import Numbering
from dgl_hvgae.training.process_group import ProcessGroup, joined_group
from dgl_hvgae.training.session import Session

MOST_WHOLE_LINKS = 500_000  # past this, a step on blocks is quicker than one on the whole graph
ID_WIDTH = 32
NEGATIVES = 256
START_LENGTH = 1.5
START_LOG_STD = -1.2  # so much noise that the encoder must learn to lower σ where a node is well known


def fit_encoder(task: Task, settings: EvidenceSettings, config: TrainConfig, session: Session) -> AutoencoderModel:
    footprint = Footprint(task.data, node_inputs(task.data, True), MessageSchema.of(task.data), _shape(task, settings))
    with joined_group(plan_device(footprint, config)) as group:
        return _fit(task, footprint, settings, config, session, group)


def _fit(
    task: Task,
    footprint: Footprint,
    settings: EvidenceSettings,
    config: TrainConfig,
    session: Session,
    group: ProcessGroup,
) -> AutoencoderModel:
    data, schema, plan = task.data, footprint.schema, plan_training(footprint, config, group)
    session.facts.update(plan.facts(group))
    with torch_seed(config.seed, "weights"):
        encoder = Encoder(footprint.inputs, schema, footprint.settings)
    _start_from_spectrum(encoder, task)
    prepared = {name: values.to(group.device) for name, values in encoder.inputs.prepare(data).items()}
    network: nn.Module = encoder.to(group.device)
    if group.size > 1:
        ends = ((links.source ^ links.target).data for links in data.links.values())
        session = group.shared_session(session, config.seed, config.epochs, settings, data, *map(zlib.crc32, ends))
        network = nn.parallel.DistributedDataParallel(encoder, find_unused_parameters=True)
    steps = (
        FoldSteps(task, schema, prepared, config.seed)
        if plan.batching == "whole-graph"
        else BlockSteps(task, schema, prepared, config.seed, group)
    )
    optimizer = Adam(encoder.parameters(), settings.learning_rate)

    def train_epoch(epoch: int) -> float:
        losses = []
        with torch_seed(config.seed, "epoch", epoch, group.rank):
            for graph, features, links in steps.epoch(epoch):
                loss = _loss(network([graph], features), links, settings.kl_weight)
                if links:
                    loss.backward()
                    optimizer.step()
                losses.append(loss.item())
        return group.mean(float(np.mean(losses)))

    def validate() -> float:
        graph, features, links = steps.validation
        return group.from_first(-float(_loss(encoder([graph], features), links, 0)))

    schedule = Schedule.of(config.epochs, settings.max_epochs, settings.patience)
    Loop(encoder, optimizer, session, "encoder").run(train_epoch, validate, schedule)
    return AutoencoderModel(encoder)


def _shape(task: Task, settings: EvidenceSettings) -> AutoencoderSettings:
    is_large = sum(map(len, task.data.links.values())) > MOST_WHOLE_LINKS
    return AutoencoderSettings(
        widths=(settings.width,),
        id_width=ID_WIDTH,
        last_activation="unit",
        log_std_shift=START_LOG_STD,
        dropout=settings.dropout,
        scaling="none",
        batching="mini-batch" if is_large and settings.batching == "auto" else settings.batching,
        memory_gb=settings.memory_gb,
        batch_size=STEP_LINKS,
        fanout=FANOUT,
    )


@torch.no_grad()
def _start_from_spectrum(encoder: Encoder, task: Task) -> None:
    """Nodes without attributes start at the targets' singular vectors, which saves hundreds of steps."""
    if not encoder.inputs.embedded:
        return
    numbering, links = Numbering(task.data), task.data.links
    source, target = numbering.joined({relation: links[relation].both_ways()[:2] for relation in task.targets})
    leaving, arriving = (1 + np.bincount(end).astype(np.float32) for end in (source, target))
    matrix = sp.csr_matrix(((leaving[source] * arriving[target]) ** -0.5, (source, target)), (numbering.size,) * 2)
    right = leading_directions(matrix, ID_WIDTH, np.zeros(numbering.size, np.float32))
    vectors = torch.from_numpy(START_LENGTH * unit_rows(right + matrix @ right))
    for name, table in zip(encoder.inputs.embedded, encoder.inputs.embeddings, strict=True):
        rows = vectors[numbering.ranges[name].start : numbering.ranges[name].stop]
        table.mul_(0.5)[: len(rows), : rows.shape[1]] += rows
    for weight in encoder.head.mean.parameters():
        if weight.shape == (ID_WIDTH, encoder.settings.widths[0]):
            weight.mul_(0.1).diagonal().add_(1)
    for weight in encoder.get_submodule("head.log_std").parameters():
        weight.mul_(0.1)


def _loss(latents: Mapping[str, Latent], links: TypedPairs, kl_weight: float) -> torch.Tensor:
    """The softmax of each link's target among the targets of other links, and the KL term of the links' ends.

    Such negatives are as popular as the answers, so the embeddings learn affinity and leave popularity to the reranker.
    """
    losses = []
    for types, pairs in links.items():
        (left, left_kl), (right, right_kl) = (
            _rows(latents[name], torch.from_numpy(rows)).sample_and_kl()
            for name, rows in zip(types, pairs, strict=True)
        )
        missed = functional.softplus(torch.logsumexp(left @ right[:NEGATIVES].T, 1) - (left * right).sum(1))
        losses.append(missed.mean() + kl_weight * (left_kl + right_kl) / (2 * len(left)))
    return torch.stack(losses).mean() if losses else torch.zeros(())


def _rows(latent: Latent, rows: torch.Tensor) -> Latent:
    rows = rows.to(latent.mean.device, torch.int64)
    return Latent._make(None if part is None else part.index_select(0, rows) for part in latent)
