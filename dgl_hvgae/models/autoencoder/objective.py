"""The loss and the validation figure of an encoder with an inner-product decoder."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.settings import FitSettings
from dgl_hvgae.nn import BayesianHetSANNConv, Latent, all_pairs_loss, sampled_loss
from dgl_hvgae.nn.products import pair_dots
from dgl_hvgae.scoring.metrics import auc_and_ap
from dgl_hvgae.training.pairs import TrainingPairs

# All pairs make the gradient exact. They are chosen while they cost about as much as the encoder, or next to nothing.
ALWAYS_ALL_PAIRS = 8_000_000
ALL_PAIRS_PER_LINK = 200


class Objective:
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

    def whole_graph_loss(
        self, network: nn.Module, latents: Mapping[str, Latent], rng: np.random.Generator
    ) -> torch.Tensor:
        pairs, settings, (codes, penalty) = self.pairs, self.settings, self.codes_and_penalty(network, latents)
        links = pair_dots(codes, pairs.source, codes, pairs.target)
        if self.loss_name == "sampled":
            source, target = pairs.negatives(np.repeat(np.arange(len(pairs)), settings.negatives), rng)
            loss = sampled_loss(links, pair_dots(codes, source, codes, target), settings.link_weight)
        else:
            loss = links.new_zeros(())
            for rows, columns, span in pairs.regions:
                left = codes[rows.start : rows.stop]
                right = None if rows == columns else codes[columns.start : columns.stop]
                share = len(links[span]) / max(len(links), 1)
                loss = loss + share * all_pairs_loss(links[span], left, right, settings.link_weight)
        return loss + penalty

    def codes_and_penalty(self, network: nn.Module, latents: Mapping[str, Latent]) -> tuple[torch.Tensor, torch.Tensor]:
        """A draw of all types' codes, and the KL terms over N². A batch's terms are scaled up to all nodes."""
        codes, kl = Latent.joined([latents[name] for name in self.pairs.numbering.ranges]).sample_and_kl()
        bayesian = (layer.take_kl() for layer in network.modules() if isinstance(layer, BayesianHetSANNConv))
        scale = self.settings.kl_weight / (self.pairs.numbering.size * len(codes))
        return codes, scale * sum(bayesian, kl)

    def validation(self, latents: Mapping[str, Latent]) -> float:
        """The AUC over all targets' validation links; their mean probability if every pair is a link."""
        codes = torch.cat([latents[name].mean for name in self.pairs.numbering.ranges])
        links, others = (pair_dots(codes, source, codes, target) for source, target in (self.held_out, self.unlinked))
        if not (links.isfinite().all() and others.isfinite().all()):
            return math.nan
        auc = auc_and_ap(links.cpu().numpy(), others.cpu().numpy())["auc"]
        return links.sigmoid().mean().item() if auc is None else auc
