"""What is learned for one target relation, or for a bundle of them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.blank import LEVELS
from dgl_hvgae.models.evidence.recipe import Recipe
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.nn.evidence import EvidenceDecoder

UNBLENDED = (1.0, 0.0, 0.0, 0.0)


class Head(nn.Module):
    """A linear `screen` picks a shortlist, the `decoder` weighs its evidence, and `blend` adds the latent score."""

    screen: torch.Tensor
    blend: torch.Tensor
    lifts: torch.Tensor  # for pairs with a blank end

    def __init__(
        self, relations: Sequence[Relation], recipe: Recipe, features: int, screened: int, settings: EvidenceSettings
    ) -> None:
        super().__init__()
        self.relations, self.recipe = tuple(relations), recipe
        self.decoder = EvidenceDecoder(features, settings.hidden, settings.members)
        self.register_buffer("screen", torch.zeros(screened))
        self.register_buffer("blend", torch.tensor(UNBLENDED))
        self.register_buffer("lifts", torch.zeros(2, LEVELS))

    def blend_terms(self, evidence: torch.Tensor, latent: torch.Tensor) -> torch.Tensor:
        """The latent score gets a weight of its own where the evidence is thin."""
        thin = torch.sigmoid(-evidence)
        return torch.stack([evidence, latent, latent * thin, thin], dim=-1)

    def to_json(self) -> dict[str, Any]:
        sizes = {"features": self.decoder.first.in_features, "screened": len(self.screen)}
        return {"relations": self.relations, "recipe": self.recipe, **sizes}

    @classmethod
    def from_json(cls, stored: dict[str, Any], settings: EvidenceSettings) -> "Head":
        relations = [Relation(*triple) for triple in stored["relations"]]
        return cls(relations, Recipe.from_json(stored["recipe"]), stored["features"], stored["screened"], settings)
