"""Training the networks of the propagation, side by side on the same subgraphs, and data-parallel under torchrun."""

import math
import zlib

import numpy as np
import torch
from torch import nn

from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.models.evidence.blocks.base import FitInputs
from dgl_hvgae.models.evidence.propagation.network import PropagationNetwork
from dgl_hvgae.models.evidence.propagation.plan import Plan
from dgl_hvgae.models.evidence.propagation.queries import FOLDS, Batch, QuerySampler
from dgl_hvgae.models.evidence.rules import PathRules
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.device import choose_device
from dgl_hvgae.training.loop import Loop, Schedule, torch_seed
from dgl_hvgae.training.process_group import joined_group

EPOCHS = 5
BATCH_QUERIES = 40  # over all processes
PEAK_RATE, WARM_UP, DECAY = 0.01, 0.05, 0.1
DECAYED = ("scales", "keys", "linear", "asked", "profiles")
VALIDATION_QUERIES = 1000


def fit_networks(inputs: FitInputs, plan: Plan, rules: PathRules) -> nn.ModuleList:
    config, session, graph = inputs.config, inputs.session, inputs.graph.multigraph.adjacency
    with torch_seed(config.seed, "propagation"):
        networks = nn.ModuleList(
            PropagationNetwork(len(graph.inverse), plan.shape.layers) for _ in range(plan.networks)
        )
    sampler = QuerySampler(inputs, plan, rules)
    held_out = {relation: inputs.task.validation[relation] for relation in inputs.propagated}
    validation = sampler.held_out(held_out, BATCH_QUERIES, VALIDATION_QUERIES, seeded(config.seed, "propagation"))
    with joined_group(choose_device(config.device)) as group:
        session.facts["device"] = group.device.type
        checksum = zlib.crc32(graph.neighbours.data)
        session = group.shared_session(session, config.seed, config.epochs, inputs.settings, checksum)
        parameters = list(networks.to(group.device).parameters())
        decayed = (weight for name, weight in networks.named_parameters() if name.endswith(DECAYED))
        optimizer = Adam(parameters, PEAK_RATE, decoupled_decay=dict.fromkeys(decayed, DECAY))
        epochs, steps = config.epochs or EPOCHS, math.ceil(plan.queries / (EPOCHS * BATCH_QUERIES))
        size = math.ceil(BATCH_QUERIES / group.size)

        def train_epoch(epoch: int) -> float:
            rng, losses = seeded(config.seed, "propagation", epoch, group.rank), np.zeros(steps)
            batches = sampler.batches(size, size * math.ceil(steps / FOLDS), rng)
            for step in range(steps):
                done = (epoch - 1 + (step + 0.5) / steps) / epochs
                optimizer.learning_rate = PEAK_RATE * min(WARM_UP + done / WARM_UP, 1 - done)
                batch = next(batches, None)
                for number, network in enumerate(networks if batch else ()):
                    assert batch
                    loss = _loss(network, batch, number) / size
                    loss.backward()
                    nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
                    losses[step] += loss.item() / len(networks)
                group.average_gradients(parameters)
                optimizer.step()
            return group.mean(float(losses.mean()))

        def validate() -> float:
            """Without validation links, the last epoch is the best."""
            loss = sum(float(_loss(networks[0], batch, 0)) for batch in validation)
            weight = sum(float(batch.weights[0].sum()) for batch in validation)
            return group.from_first(-loss / weight if weight else int(optimizer.steps))

        Loop(networks, optimizer, session, "propagation").run(train_epoch, validate, Schedule(epochs, None))
    return networks.cpu().requires_grad_(False)


def _loss(network: nn.Module, batch: Batch, number: int) -> torch.Tensor:
    log_probabilities = network(batch.subgraphs).log_softmax(1)
    return -(log_probabilities * batch.weights[number].to(log_probabilities.device)).sum()
