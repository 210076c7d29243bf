"""Training with one step on the whole graph in each epoch."""

from collections.abc import Callable

import torch
from torch import nn

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.objective import Encoded, Objective
from dgl_hvgae.models.autoencoder.settings import FitSettings
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.loop import Loop, Schedule, torch_seed
from dgl_hvgae.training.session import Session


def fit_whole_graph(
    network: nn.Module,
    encode: Callable[[], Encoded],
    task: Task,
    settings: FitSettings,
    config: TrainConfig,
    session: Session,
    is_noisy: bool = True,
) -> None:
    """Train any `network` under an inner-product decoder. `encode()` runs it on the whole graph.

    If it is not `is_noisy`, one pass serves both an epoch's validation and the next epoch's step.
    """
    encoded: list[Encoded] = []
    objective = Objective(task, settings, config)
    optimizer = Adam(network.parameters(), settings.learning_rate, settings.weight_decay)

    def train_epoch(epoch: int) -> float:
        with torch_seed(config.seed, "epoch", epoch):
            rng = seeded(config.seed, "negatives", epoch)
            loss = objective.whole_graph_loss(encoded.pop() if encoded else encode(), rng)
        loss.backward()
        optimizer.step()
        return loss.item()

    def validate() -> float:
        if is_noisy:
            return objective.validation(encode()[0])
        network.train()
        with torch.enable_grad():
            encoded.append(encode())
        return objective.validation(encoded[0][0])

    session.facts["loss"] = objective.loss_name
    schedule = Schedule.of(config.epochs, settings.max_epochs, settings.patience)
    Loop(network, optimizer, session).run(train_epoch, validate, schedule)
