"""Training the variational encoder to find masked links."""

from collections.abc import Mapping

import numpy as np
import torch
from torch.nn import functional

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import Ints, seeded
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.inputs import node_inputs
from dgl_hvgae.models.autoencoder.model import AutoencoderModel
from dgl_hvgae.models.autoencoder.network import Encoder
from dgl_hvgae.models.autoencoder.settings import AutoencoderSettings
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.nn import Latent, MessageSchema
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.evidence.folds import described_links, masked_folds
from dgl_hvgae.training.loop import Loop, Schedule, torch_seed
from dgl_hvgae.training.session import Session

MASKED_SHARE = 0.25
BATCH_LINKS = 2048
RIVALS = 256
SHARPNESS = 2.0
Pairs = Mapping[tuple[str, str], tuple[Ints, Ints]]


def fit_encoder(task: Task, settings: EvidenceSettings, config: TrainConfig, session: Session) -> AutoencoderModel:
    """An epoch takes one step on each fold."""
    data = task.data
    shape = AutoencoderSettings(
        widths=(settings.width,), last_activation="unit", dropout=settings.dropout, scaling="none"
    )
    with torch_seed(config.seed, "weights"):
        encoder = Encoder(node_inputs(data, True), MessageSchema.of(data), shape)
    prepared, depth = encoder.inputs.prepare(data), len(shape.widths)
    folds = [
        ([encoder.schema.graph(fold.data)] * depth, _by_types(fold.hidden))
        for fold in masked_folds(task, MASKED_SHARE, config.seed, "encoder")
    ]
    whole, held_out = [encoder.schema.graph(data)] * depth, _by_types(described_links(data, task.validation))
    optimizer = Adam(encoder.parameters(), settings.learning_rate)

    def train_epoch(epoch: int) -> float:
        rng, losses = seeded(config.seed, "encoder", epoch), []
        with torch_seed(config.seed, "epoch", epoch):
            for graphs, hidden in folds:
                loss = _loss(encoder(graphs, prepared), hidden, settings.kl_weight, rng)
                if loss.requires_grad:
                    loss.backward()
                    optimizer.step()
                losses.append(loss.item())
        return float(np.mean(losses))

    def validate() -> float:
        return -float(_loss(encoder(whole, prepared), held_out, 0, seeded(0, "validation")))

    schedule = Schedule.of(config.epochs, settings.max_epochs, settings.patience)
    Loop(encoder, optimizer, session, "encoder").run(train_epoch, validate, schedule)
    return AutoencoderModel(encoder)


def _by_types(links: Mapping[Relation, Links]) -> Pairs:
    grouped: dict[tuple[str, str], list[tuple[Ints, Ints, Ints]]] = {}
    for relation, own in links.items():
        if len(own):
            grouped.setdefault(relation.ends(), []).append(own.both_ways())
    return {
        ends: (np.concatenate([own[0] for own in parts]), np.concatenate([own[1] for own in parts]))
        for ends, parts in grouped.items()
    }


def _loss(latents: Mapping[str, Latent], hidden: Pairs, kl_weight: float, rng: np.random.Generator) -> torch.Tensor:
    """The softmax of each link's target among random rivals, and the KL term of the nodes drawn."""
    loss = torch.zeros(())
    for (source_type, target_type), (source, target) in hidden.items():
        chosen = rng.choice(len(source), min(len(source), BATCH_LINKS), replace=False)
        rivals = rng.integers(len(latents[target_type].mean), size=RIVALS)
        asking, answering = (
            Latent(
                *(
                    None if part is None else part.index_select(0, torch.from_numpy(rows).long())
                    for part in latents[node_type]
                )
            )
            for node_type, rows in ((source_type, source[chosen]), (target_type, np.append(target[chosen], rivals)))
        )
        left, (right, others) = SHARPNESS * asking.sample(), answering.sample().split([len(chosen), RIVALS])
        loss = loss + functional.softplus(torch.logsumexp(left @ others.T, 1) - (left * right).sum(1)).mean()
        loss = loss + kl_weight * (asking.kl() + answering.kl()) / (2 * len(chosen) + RIVALS)
    return loss / max(len(hidden), 1)
