"""The loss of one training step."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.labels import Labels, NodeLabels
from dgl_hvgae.kernels.tensors import as_index
from dgl_hvgae.models.autoencoder.ranking.graph import Degrees
from dgl_hvgae.models.autoencoder.ranking.network import RankingNetwork
from dgl_hvgae.models.autoencoder.ranking.queries import Candidates, QueryBatch
from dgl_hvgae.nn import Latent, softmax_loss
from dgl_hvgae.nn.features import NodeFeatures
from dgl_hvgae.nn.interactions import BilinearInteraction
from dgl_hvgae.nn.losses import LEFT_OUT

ATTRIBUTE_SCALE = 4.0
ATTRIBUTE_DROPOUT = 0.5
CROWDING = 0.25  # a query with n answers weighs n to the power 1 − CROWDING


class Step(NamedTuple):
    """What one step asks of the network."""

    batches: list[QueryBatch]
    candidates: Mapping[str, Candidates]
    labels: Labels
    attributes: Mapping[str, tuple[Ints, NodeFeatures]]  # for each type that has attributes, some nodes and theirs

    def nodes(self, degrees: Mapping[str, Degrees]) -> dict[str, Ints]:
        """The nodes whose embeddings it needs, ascending."""
        is_needed = {name: np.zeros(len(counts.total), bool) for name, counts in degrees.items()}
        for batch in self.batches:
            is_needed[batch.types[0]][batch.nodes] = is_needed[batch.types[1]][batch.answers[1]] = True
        for name, candidates in self.candidates.items():
            is_needed[name][candidates.nodes] = True
        for name, known in self.labels.items():
            is_needed[name][known.rows] = True
        for name, (nodes, _) in self.attributes.items():
            is_needed[name][nodes] = True
        return {name: np.flatnonzero(mask) for name, mask in is_needed.items() if mask.any()}


class StepLoss:
    """The softmax loss of each hidden link, plus the KL terms and the losses of labels and attributes.

    `encoded` has the encoder's output for `nodes`, which are the step's.
    """

    def __init__(
        self,
        network: RankingNetwork,
        degrees: Mapping[str, Degrees],
        nodes: Mapping[str, Ints],
        encoded: Mapping[str, torch.Tensor],
    ) -> None:
        self.network, self.degrees, self.nodes = network, degrees, nodes
        self.latents = {
            name: network.posterior(name, encoded[name], degrees[name].total[nodes[name]]) for name in nodes
        }
        self.draws = {name: latent.sample() for name, latent in self.latents.items()}

    def total(self, step: Step, attention_kl: Any) -> torch.Tensor:
        settings = self.network.settings
        losses, weights = map(torch.cat, zip(*(self._links(batch, step) for batch in step.batches), strict=True))
        loss = losses @ weights / weights.sum() + settings.kl_weight * attention_kl
        if settings.kl_weight and (settings.variational or settings.prior != "gaussian"):
            kl = sum(self._kl(self.latents[name], draws) for name, draws in self.draws.items())
            loss = loss + settings.kl_weight * kl / len(losses)
        for name, known in step.labels.items():
            loss = loss + settings.label_weight * self._labels(name, known) / len(step.labels)
        for name, described in step.attributes.items():
            loss = loss + settings.attribute_weight * self._attributes(name, *described) / len(step.attributes)
        return loss

    def _rows(self, node_type: str, nodes: Ints) -> Ints:
        return np.searchsorted(self.nodes[node_type], nodes)

    def _draws_of(self, node_type: str, nodes: Ints) -> torch.Tensor:
        return self.draws[node_type].index_select(0, as_index(self._rows(node_type, nodes), self.draws[node_type]))

    def _links(self, batch: QueryBatch, step: Step) -> tuple[torch.Tensor, torch.Tensor]:
        """Each answer's loss and weight."""
        (asking, answering), (query, answer), decoder = batch.types, batch.answers, self.network.decoder
        candidates, degrees, table = step.candidates[answering], self.degrees[answering], self.draws[answering]
        roles, role_of_query = np.unique(batch.roles, return_inverse=True)
        offsets = decoder.popularity(degrees, roles, candidates.nodes) + torch.from_numpy(candidates.log_weight).to(
            table
        )
        negatives, positives = decoder.softmax_logits(
            self._draws_of(asking, batch.nodes),
            as_index(batch.roles, table),
            table,
            self._rows(answering, candidates.nodes),
            (query, self._rows(answering, answer)),
            offsets if len(roles) == 1 else offsets.index_select(0, as_index(role_of_query, table)),
        )
        column = np.full(len(degrees.total), -1)
        column[candidates.nodes] = np.arange(len(candidates.nodes))
        is_drawn = column[batch.known[1]] >= 0
        cells = as_index(batch.known[0][is_drawn], table), as_index(column[batch.known[1][is_drawn]], table)
        negatives.detach()[cells] = LEFT_OUT  # their gradient is 0 anyway, so autograd need not copy the matrix
        positives = positives + decoder.pair_popularity(degrees, batch.roles[query], answer)
        weights = torch.from_numpy(np.bincount(query)[query] ** -CROWDING).to(table)
        losses = softmax_loss(positives, as_index(query, table), negatives)
        if self.network.settings.n3_weight:
            losses = losses + self.network.settings.n3_weight * self._n3(batch)
        return losses, weights

    def _n3(self, batch: QueryBatch) -> torch.Tensor:
        """Σ |x|³ over the entries of each hidden link's two embeddings and its relation (Lacroix et al., 2018)."""
        decoder, (query, answer) = self.network.decoder, batch.answers
        if not isinstance(decoder.interaction, BilinearInteraction):
            raise InputError("The option n3_weight needs one of the built-in decoders. Leave it out.")
        cubes = {name: decoder.interaction.cubes(self.latents[name].mean) for name in set(batch.types)}
        of_relations = decoder.interaction.cubes(decoder.interaction.weight)
        total = of_relations.index_select(0, as_index(batch.roles[query] // 2, of_relations))
        for name, nodes in zip(batch.types, (batch.nodes[query], answer), strict=True):
            total = total + decoder.factor**1.5 * cubes[name].index_select(0, as_index(self._rows(name, nodes), total))
        return total

    def _kl(self, latent: Latent, draws: torch.Tensor) -> torch.Tensor:
        """KL(q ‖ prior) from one draw, summed over nodes and averaged over dimensions."""
        entropy = 0.0 if latent.log_std is None else (latent.log_std + 0.5 * math.log(2 * math.pi * math.e)).sum()
        return -self.network.prior(draws).sum() / draws.shape[1] - entropy

    def _attributes(self, node_type: str, nodes: Ints, attributes: NodeFeatures) -> torch.Tensor:
        """Each node's embedding has to pick the projection of its attributes from those of the other `nodes`."""
        projected = functional.normalize(self.network.inputs.project(node_type, attributes, ATTRIBUTE_DROPOUT))
        logits = ATTRIBUTE_SCALE * functional.normalize(self._draws_of(node_type, nodes)) @ projected.T
        return functional.cross_entropy(logits, torch.arange(len(nodes), device=logits.device))

    def _labels(self, node_type: str, known: NodeLabels) -> torch.Tensor:
        logits = self.network.classify(node_type, self._draws_of(node_type, known.rows))
        return functional.cross_entropy(logits, as_index(known.classes, logits))
