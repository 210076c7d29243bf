"""Training on sampled blocks, in one process or data-parallel in many."""

import math
import zlib
from typing import Any

import numpy as np
from torch import nn

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.inference import infer
from dgl_hvgae.models.autoencoder.network import Encoder
from dgl_hvgae.models.autoencoder.objective import Objective, inner_products
from dgl_hvgae.nn import record_degrees, sampled_loss
from dgl_hvgae.nn.features import FeatureDict, take_rows
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.batches import Batch, LinkSampler, load_batches, revealing_edge_types
from dgl_hvgae.training.loop import Loop, Schedule, torch_seed
from dgl_hvgae.training.process_group import ProcessGroup
from dgl_hvgae.training.session import Session

FEWEST_BATCHES = 8  # a batch's links are hidden, so a larger share would leave the encoder too little to see
LEAST_PATIENCE = 10


class MiniBatchTrainer:
    """Each step's links are dealt out to the processes, so their number changes the time but not the steps."""

    def __init__(
        self, encoder: Encoder, graph: Any, prepared: FeatureDict, task: Task, config: TrainConfig, group: ProcessGroup
    ) -> None:
        self.encoder, self.graph, self.prepared, self.config, self.group = encoder, graph, prepared, config, group
        self.settings = settings = encoder.settings
        self.objective = Objective(task, settings, config)
        pairs = self.objective.pairs
        record_degrees(graph)
        self.revealing = revealing_edge_types(encoder.schema, self.objective.relations, task.copies)
        self.local_batch = math.ceil(min(settings.batch_size, len(pairs) / FEWEST_BATCHES) / group.size)
        self.steps = min(max(len(pairs) // (self.local_batch * group.size), 1), settings.epoch_batches)
        self.network: nn.Module = encoder
        self.optimizer = Adam(encoder.parameters(), settings.learning_rate, settings.weight_decay)

    def fit(self, session: Session) -> None:
        settings, session.facts["loss"] = self.settings, "sampled"
        # `patience` is set for epochs of one step.
        patience = min(settings.patience, max(LEAST_PATIENCE, math.ceil(settings.patience / self.steps)))
        pairs, config = self.objective.pairs, self.config
        checksum = zlib.crc32((pairs.source ^ pairs.target).data)
        session = self.group.shared_session(session, config.seed, config.epochs, settings, self.graph, checksum)
        if self.group.size > 1:
            self.network = nn.parallel.DistributedDataParallel(self.encoder)
        loop = Loop(self.encoder, self.optimizer, session)
        loop.run(self.train_epoch, self.validate, Schedule.of(config.epochs, settings.max_epochs, patience))

    def train_epoch(self, epoch: int) -> float:
        pairs, group, seed, settings = self.objective.pairs, self.group, self.config.seed, self.settings
        count = self.steps * self.local_batch * group.size
        links = seeded(seed, "links", epoch).choice(len(pairs), count, replace=count > len(pairs))
        rng = seeded(seed, "batches", epoch, group.rank)
        sampler = LinkSampler(pairs, self.revealing, [settings.fanout] * len(settings.widths), settings.negatives, rng)
        with torch_seed(seed, "epoch", epoch, group.rank):
            batches = load_batches(self.graph, links[group.rank :: group.size].copy(), sampler, self.local_batch)
            return group.mean(float(np.mean([self._step(batch) for batch in batches])))

    def _step(self, batch: Batch) -> float:
        inputs = {name: take_rows(self.prepared[name], rows) for name, rows in batch.inputs.items()}
        embeddings, penalty = self.objective.sample_and_penalty(self.network(batch.blocks, inputs, get_kl=True))
        links, others = (inner_products(embeddings, pairs) for pairs in (batch.links, batch.negatives))
        loss = sampled_loss(links, others, self.settings.link_weight) + penalty
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def validate(self) -> float:
        """The first process decides, so that rounding on another machine cannot end its loop at another epoch."""
        figure = 0.0 if self.group.rank else self.objective.validation(infer(self.encoder, self.graph, self.prepared))
        return self.group.from_first(figure)
