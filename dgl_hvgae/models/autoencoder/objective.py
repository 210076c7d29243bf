"""The loss and the validation figure of an encoder with an inner-product decoder."""

import math
from collections.abc import Mapping

import numpy as np
import torch

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.negatives import Pairs
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.settings import FitSettings
from dgl_hvgae.nn import Latent, all_pairs_loss, sampled_loss
from dgl_hvgae.nn.products import pair_dots
from dgl_hvgae.scoring.metrics import auc_and_ap
from dgl_hvgae.training.pairs import TrainingPairs

# All pairs make the gradient exact. They are chosen while they cost about as much as the encoder, or next to nothing.
ALWAYS_ALL_PAIRS = 8_000_000
ALL_PAIRS_PER_LINK = 200
Encoded = tuple[Mapping[str, Latent], torch.Tensor | float]  # each node type's posterior, and the KL of the attention


def inner_products(embeddings: torch.Tensor, pairs: Pairs) -> torch.Tensor:
    return pair_dots(embeddings, pairs[0], embeddings, pairs[1])


class Objective:
    """The published loss, binary cross-entropy on inner products plus the KL terms, and the validation AUC."""

    def __init__(self, task: Task, settings: FitSettings, config: TrainConfig) -> None:
        self.settings = settings
        self.relations = task.targets if settings.reconstruct == "targets" else task.data.links
        self.pairs = pairs = TrainingPairs(task.data, self.relations, typed=settings.pairs == "typed")
        is_cheap = pairs.cells <= max(ALWAYS_ALL_PAIRS, ALL_PAIRS_PER_LINK * len(pairs))
        self.loss_name = config.loss if config.loss != "auto" else "all-pairs" if is_cheap else "sampled"
        self.held_out = pairs.numbering.joined(
            {relation: (links.source, links.target) for relation, links in task.validation.items()}
        )
        self.unlinked = (
            pairs.numbering.joined(task.validation_negatives)
            if settings.pairs == "typed"
            else pairs.negatives(np.zeros(len(self.held_out[0]), int), seeded(0, "validation"))
        )

    def whole_graph_loss(self, encoded: Encoded, rng: np.random.Generator) -> torch.Tensor:
        pairs, settings, (embeddings, penalty) = self.pairs, self.settings, self.sample_and_penalty(encoded)
        links = pair_dots(embeddings, pairs.source, embeddings, pairs.target)
        if self.loss_name == "sampled":
            source, target = pairs.negatives(np.repeat(np.arange(len(pairs)), settings.negatives), rng)
            loss = sampled_loss(links, pair_dots(embeddings, source, embeddings, target), settings.link_weight)
        else:
            loss = links.new_zeros(())
            for rows, columns, span in pairs.regions:
                left = embeddings[rows.start : rows.stop]
                right = None if rows == columns else embeddings[columns.start : columns.stop]
                share = len(links[span]) / max(len(links), 1)
                loss = loss + share * all_pairs_loss(links[span], left, right, settings.link_weight)
        return loss + penalty

    def sample_and_penalty(self, encoded: Encoded) -> tuple[torch.Tensor, torch.Tensor]:
        """A draw of all types' embeddings, and the KL terms over N². A batch's terms are scaled up to all nodes."""
        latents, attention_kl = encoded
        embeddings, kl = Latent.joined([latents[name] for name in self.pairs.numbering.ranges]).sample_and_kl()
        scale = self.settings.kl_weight / (self.pairs.numbering.size * len(embeddings))
        return embeddings, scale * (kl + attention_kl)

    def validation(self, latents: Mapping[str, Latent]) -> float:
        """The AUC over all targets' validation links; their mean probability if every pair is a link."""
        embeddings = torch.cat([latents[name].mean for name in self.pairs.numbering.ranges])
        links, others = (inner_products(embeddings, pairs) for pairs in (self.held_out, self.unlinked))
        if not (links.isfinite().all() and others.isfinite().all()):
            return math.nan
        auc = auc_and_ap(links.cpu().numpy(), others.cpu().numpy())["auc"]
        return links.sigmoid().mean().item() if auc is None else auc
