"""Training a `RankingNetwork` on masked links, on the whole graph or on sampled blocks, in one process or many."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch

from dgl_hvgae.compat import dgl
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import Ints, seeded
from dgl_hvgae.graph.folds import Fold, masked_folds
from dgl_hvgae.graph.labels import Labels
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.ranking.network import NetworkInput, RankingNetwork
from dgl_hvgae.models.autoencoder.ranking.objective import Step, StepLoss
from dgl_hvgae.models.autoencoder.ranking.queries import FoldQueries, draw_candidates
from dgl_hvgae.models.autoencoder.ranking.settings import CUSTOM
from dgl_hvgae.nn import record_degrees
from dgl_hvgae.nn.blocks import sample_block
from dgl_hvgae.nn.features import NodeFeatures, take_rows
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.loop import torch_seed
from dgl_hvgae.training.process_group import ProcessGroup

FEWEST_STEPS = 4  # in an epoch
WARM_UP_SHARE = 0.15  # of the epochs
SAMPLED_NODES = 1024  # of each type, for a step's losses of labels and attributes


class Optimizers:
    """Adam, with decoupled decay on the inputs, and a rate of its own for the relations' vectors, which start at 1."""

    def __init__(self, network: RankingNetwork) -> None:
        settings = network.settings
        modules = [] if settings.decoder == CUSTOM else [network.decoder.interaction]
        if not settings.normalize:
            modules += [network.decoder]
        of_relations = {weight for module in modules for weight in module.parameters()}
        self.parameters = [weight for weight in network.parameters() if weight.requires_grad and weight.numel()]
        decay: dict[torch.Tensor, float] = dict.fromkeys(network.inputs.parameters(), settings.weight_decay)
        others = [weight for weight in self.parameters if weight not in of_relations]
        self.adams = [Adam(others, settings.learning_rate, decoupled_decay=decay if settings.weight_decay else None)]
        if len(others) < len(self.parameters):
            weights = [weight for weight in self.parameters if weight in of_relations]
            self.adams.append(Adam(weights, settings.relation_learning_rate))
        self.peak_rates = [adam.learning_rate for adam in self.adams]

    def tensors(self) -> dict[str, torch.Tensor]:
        return {f"{at}.{name}": state for at, adam in enumerate(self.adams) for name, state in adam.tensors().items()}

    def step(self, share_of_peak: float) -> None:
        for adam, peak in zip(self.adams, self.peak_rates, strict=True):
            adam.learning_rate = share_of_peak * peak
            adam.step()


class Trainer:
    """Runs `epochs` epochs at most. The learning rate rises briefly, and then falls in a straight line to 0."""

    def __init__(
        self,
        network: RankingNetwork,
        task: Task,
        config: TrainConfig,
        group: ProcessGroup,
        labels: Labels | None,
        *,
        epochs: int,
        in_blocks: bool,
        stage: str = "train",
    ) -> None:
        self.network, self.task, self.config, self.group, self.labels = network, task, config, group, labels
        self.epochs, self.in_blocks, self.stage, self.settings = epochs, in_blocks, stage, network.settings
        self.attributes = {name: rows.to(group.device) for name, rows in network.inputs.attributes(task.data).items()}
        self.optimizer = Optimizers(network)

    def train_epoch(self, epoch: int) -> float:
        """The mean loss. Every draw depends only on the seed and the epoch, so that resuming is exact."""
        purpose, losses = (self.stage, epoch), []
        shared, local = seeded(self.config.seed, *purpose), seeded(self.config.seed, *purpose, self.group.rank)
        if self.in_blocks:
            dgl.seed(int(local.integers(2**31)))
        with torch_seed(self.config.seed, *purpose, self.group.rank):
            for progress, given, queries, chosen in self._draws(epoch, shared):
                share = (epoch - 1 + progress) / self.epochs
                rise, fall = 0.2 + 0.8 * share / WARM_UP_SHARE, (1 - share) / (1 - WARM_UP_SHARE)
                losses.append(self._backward(given, queries, chosen, local))
                self.optimizer.step(min(rise, fall))
        return self.group.mean(float(np.mean(losses or [0.0])))

    def _draws(self, epoch: int, rng: np.random.Generator) -> Iterator[tuple[float, NetworkInput, FoldQueries, Ints]]:
        """For each step: the share of the epoch that is done, the masked graph, its queries and this process's part."""
        settings, group = self.settings, self.group
        undated = [relation for relation in self.task.targets if relation not in self.task.by_time]
        streams = [self._folds(targets, epoch, rng) for targets in (self.task.by_time, undated) if targets]
        folds = max(FEWEST_STEPS, round(1 / settings.masked_share)) * len(streams)
        for number in range(folds):
            fold = next(streams[number % len(streams)], None)  # the two kinds of target take turns
            if fold is None or not len(queries := FoldQueries(fold, self.network.reader)):
                continue
            given = self.network.read(fold.data)
            if self.in_blocks:
                record_degrees(given.graph)
            steps = max(
                1,
                min(round(settings.epoch_share * len(queries) / settings.batch_size), settings.epoch_batches // folds),
            )
            order = rng.permutation(len(queries))[: steps * settings.batch_size]
            order = np.resize(order, max(len(order), steps * group.size))  # no process may go without
            for step, chosen in enumerate(np.array_split(order, steps)):
                yield (number + step / steps) / folds, given, queries, chosen[group.rank :: group.size]

    def _folds(self, targets: Sequence[Relation], epoch: int, rng: np.random.Generator) -> Iterator[Fold]:
        """Folds without end, in the way that `targets` are split. Periods vary in length, as they are not drawn."""
        for round_ in count():
            share = self.settings.masked_share * (rng.uniform(0.4, 1) if targets[0] in self.task.by_time else 1)
            folds = masked_folds(self.task, share, self.config.seed, f"{self.stage} {epoch} {round_}", targets)
            if (first := next(folds, None)) is None:
                return
            yield first
            yield from folds

    def _backward(self, given: NetworkInput, queries: FoldQueries, chosen: Ints, rng: np.random.Generator) -> float:
        network, settings, batches = self.network, self.settings, queries.batches(chosen)
        assert settings.candidates
        # A small batch can afford more candidates. A custom decoder holds D numbers for each score, and cannot.
        affordable = 0 if settings.decoder == CUSTOM else settings.batch_size * settings.candidates
        cells = {"auto": affordable, "sampled": 0, "all-pairs": math.inf}[self.config.loss]
        candidates = draw_candidates(batches, given.degrees, settings.candidates, cells, rng)
        step = Step(batches, candidates, _sampled(self.labels or {}, rng), self._some_attributes(rng))
        nodes = step.nodes(given.degrees)
        if self.in_blocks:
            blocks: list[Any] = []
            sources = nodes
            for _ in range(settings.num_layers):
                block, sources = sample_block(given.graph, sources, settings.fanout)
                blocks.insert(0, block)
            inputs = (
                {name: take_rows(rows[name], sources[name]) for name in rows} for rows in (given.ids, self.attributes)
            )
            encoded, attention_kl = network(blocks, *inputs)
        else:
            encoded, attention_kl = network([given.graph] * settings.num_layers, given.ids, self.attributes)
            encoded = {
                name: encoded[name] if len(rows) == len(encoded[name]) else take_rows(encoded[name], rows)
                for name, rows in nodes.items()
            }
        loss = StepLoss(network, given.degrees, nodes, encoded).total(step, attention_kl)
        loss.backward()
        self.group.average_gradients(self.optimizer.parameters)
        return loss.item()

    def _some_attributes(self, rng: np.random.Generator) -> dict[str, tuple[Ints, NodeFeatures]]:
        described = {
            name: rows for name, rows in self.attributes.items() if len(rows) and self.settings.attribute_weight
        }
        chosen = {name: rng.choice(len(rows), min(len(rows), SAMPLED_NODES), False) for name, rows in described.items()}
        return {name: (nodes, take_rows(described[name], nodes)) for name, nodes in chosen.items()}


def _sampled(labels: Labels, rng: np.random.Generator) -> Labels:
    return {name: known.select(rng.permutation(len(known)) < SAMPLED_NODES) for name, known in labels.items()}
