"""What `TrainConfig.options` can change under the published recipe, each model's defaults, and what `tune` searches."""

from dataclasses import dataclass, replace
from typing import Annotated

from dgl_hvgae.config import (
    Count,
    CountOrZero,
    LogRange,
    NonNegative,
    OneOf,
    Positive,
    SearchSpace,
    Settings,
    Share,
    TrainConfig,
)

Activation = Annotated[str, OneOf(("none", "relu", "elu", "tanh", "unit"), "activation")]
Scaling = Annotated[str, OneOf(("shrink", "none", "l1", "l2", "standard"))]


@dataclass(frozen=True)
class FitSettings(Settings):
    """How an encoder with an inner-product decoder is trained."""

    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 0.0
    max_epochs: Count = 500
    patience: Count = 50  # epochs without a better validation figure
    pairs: Annotated[str, OneOf(("typed", "any"))] = "typed"  # negatives have a relation's types, or any
    reconstruct: Annotated[str, OneOf(("targets", "all"))] = "targets"
    negatives: Count = 1  # for each link, under the sampled loss
    link_weight: Positive = 1.0
    kl_weight: NonNegative = 1.0


@dataclass(frozen=True)
class BatchSettings(Settings):
    """Whether training takes the whole graph or mini-batches, and how large those are."""

    batching: Annotated[str, OneOf(("auto", "whole-graph", "mini-batch"))] = "auto"
    memory_gb: NonNegative = 0.0  # the most to plan for; 0 for all of the device's
    batch_size: Count = 2048  # links in a step, over all processes
    fanout: Count = 10  # neighbours sampled for each node, edge type and layer
    epoch_batches: Count = 100  # the most steps between two validations


@dataclass(frozen=True)
class AutoencoderSettings(FitSettings, BatchSettings):
    """The network and the training of the published recipe."""

    layer: Annotated[str, OneOf(("gcn", "hgcn", "hetsann", "hetsann-bam"))] = "hgcn"
    variational: bool = True
    widths: tuple[Count, ...] = (32, 16)  # of each layer, for one head; the last is the embedding's
    heads: tuple[Count, ...] = (5, 3)  # the last `len(widths)` are used
    sum_heads: bool = True  # in the last layer; otherwise the embedding is `heads[-1]` times as wide
    activation: Activation = "relu"
    last_activation: Activation = "none"
    dropout: Share = 0.0
    attention_dropout: Share = 0.0
    hidden_links: Share = 0.0  # the share that carries no message in a whole-graph step; the loss still has them
    init_gain: Positive = 1.0
    shared_init: bool = False  # a layer's relations start from one matrix, so that like features get like embeddings
    log_std_shift: float = -2.0  # σ starts small, or its noise drowns the first gradients
    num_bases: Count = 8
    features: bool = True
    scaling: Scaling = "shrink"
    feature_factor: Positive = 1.0
    id_width: CountOrZero = 32  # of the vector learned for a node without features; 0 for a one-hot input
    k: Positive = 10.0
    alpha: Positive = 1e-17
    beta: Positive = 1e-15

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("widths", self.widths, "have a number for each layer")
        self.require("heads", not self.attends or len(self.heads) >= len(self.widths), "have a number for each layer")

    @property
    def attends(self) -> bool:
        return self.layer.startswith("hetsann")

    @property
    def is_noisy(self) -> bool:
        """Whether μ differs between training and evaluation."""
        rates = self.dropout, self.hidden_links, self.attends * self.attention_dropout
        return any(rates) or self.layer == "hetsann-bam"

    @property
    def layer_heads(self) -> tuple[int, ...]:
        return self.heads[-len(self.widths) :] if self.attends else (1,) * len(self.widths)


_HETSANN = AutoencoderSettings(layer="hetsann", learning_rate=0.005)
PRESETS = {
    "gae": AutoencoderSettings(layer="gcn", variational=False),
    "gvae": AutoencoderSettings(layer="gcn"),
    "h-gvae": AutoencoderSettings(),
    "hetsann": _HETSANN,
    "hetsann-bam": replace(_HETSANN, layer="hetsann-bam", variational=False),
}

ENCODER_SPACE: SearchSpace = {
    "learning_rate": LogRange(0.002, 0.05),
    "dropout": [0.0, 0.1, 0.2, 0.3, 0.5, 0.7],
    "weight_decay": [0.0, 1e-7, 1e-6, 1e-5],
    "scaling": ["shrink", "l2", "standard"],
    "feature_factor": LogRange(0.05, 5.0),
    "negatives": [1, 3, 10],
    "link_weight": LogRange(0.1, 10.0),
    "init_gain": LogRange(0.3, 30.0),
    "shared_init": [False, True],
    "last_activation": ["none", "tanh", "unit"],
}


def search_space(config: TrainConfig) -> SearchSpace:
    settings = PRESETS[config.model.removesuffix("-featureless")]
    space: SearchSpace = {**ENCODER_SPACE, "hidden_links": [0.0, 0.3, 0.5, 0.7], "activation": ["relu", "elu", "none"]}
    if settings.variational:
        space["log_std_shift"] = [0.0, -1.0, -2.0, -4.0]
    if settings.attends:
        space["attention_dropout"] = [0.0, 0.2, 0.5]
    return space
