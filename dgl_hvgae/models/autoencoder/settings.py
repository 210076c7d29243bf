"""What `TrainConfig.options` can change in an auto-encoder, and the presets that the model names stand for."""

import math
from dataclasses import dataclass, replace
from typing import Any

from dgl_hvgae.config import check_choice
from dgl_hvgae.errors import InputError

ACTIVATIONS = ("none", "relu", "elu", "tanh", "unit")
SCALINGS = ("shrink", "none", "l1", "l2", "standard")


@dataclass(frozen=True)
class FitSettings:
    """How an encoder with an inner-product decoder is trained."""

    learning_rate: float = 0.01
    weight_decay: float = 0.0
    max_epochs: int = 500
    patience: int = 50  # epochs without a better validation figure
    pairs: str = "typed"  # what counts as no link: pairs of a relation's own types, or "any" two nodes
    reconstruct: str = "targets"  # or "all" relations
    negatives: int = 1  # for each link, under the sampled loss
    link_weight: float = 1.0
    kl_weight: float = 1.0

    def __post_init__(self) -> None:
        check_choice("pairs", self.pairs, ("typed", "any"))
        check_choice("reconstruct", self.reconstruct, ("targets", "all"))
        self._check_positive("learning_rate", "max_epochs", "patience", "negatives", "link_weight")
        self._check_within(0, math.inf, "weight_decay", "kl_weight")

    def _check_positive(self, *names: str) -> None:
        for name in names:
            self._require(name, 0 < getattr(self, name) < math.inf, "be above 0")

    def _check_within(self, lowest: float, limit: float, *names: str) -> None:
        for name in names:
            self._require(name, lowest <= getattr(self, name) < limit, f"be at least {lowest} and below {limit}")

    def _require(self, name: str, holds: Any, rule: str) -> None:
        if not holds:
            raise InputError(f"The option {name} must {rule}; got {getattr(self, name)!r}.")


@dataclass(frozen=True)
class AutoencoderSettings(FitSettings):
    layer: str = "hgcn"
    variational: bool = True
    widths: tuple[int, ...] = (32, 16)  # of each layer, for one head; the last is the code's
    heads: tuple[int, ...] = (5, 3)  # the last `len(widths)` are used
    sum_heads: bool = True  # in the last layer; otherwise the code is `heads[-1]` times as wide
    activation: str = "relu"
    last_activation: str = "none"
    dropout: float = 0.0
    attention_dropout: float = 0.0
    hidden_links: float = 0.0  # the share that carries no message in a whole-graph step; the loss still has them
    init_gain: float = 1.0
    shared_init: bool = False  # a layer's relations start from one matrix, so that alike features get alike codes
    log_std_shift: float = -2.0  # σ starts small, or its noise drowns the first gradients
    num_bases: int = 8
    features: bool = True
    scaling: str = "shrink"
    feature_factor: float = 1.0
    id_width: int = 32  # of the vector learned for a node without features; 0 for a one-hot input
    k: float = 10.0
    alpha: float = 1e-17
    beta: float = 1e-15
    batching: str = "auto"
    memory_gb: float = 0.0  # the most to plan for; 0 for all of the device's
    batch_size: int = 2048  # links in a step, over all processes
    fanout: int = 10  # neighbours sampled for each node, edge type and layer
    epoch_batches: int = 100  # the most steps between two validations

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("layer", self.layer, ("gcn", "hgcn", "hetsann", "hetsann-bam"))
        check_choice("batching", self.batching, ("auto", "whole-graph", "mini-batch"))
        check_choice("scaling", self.scaling, SCALINGS)
        for activation in (self.activation, self.last_activation):
            check_choice("activation", activation, ACTIVATIONS)
        for name, sizes in (("widths", self.widths), ("heads", self.heads)):
            self._require(name, sizes and all(type(size) is int and size > 0 for size in sizes), "list sizes above 0")
        self._require("heads", not self.attends or len(self.heads) >= len(self.widths), "have a number for each layer")
        self._check_positive("init_gain", "num_bases", "feature_factor", "k", "alpha", "beta")
        self._check_within(0, 1, "dropout", "attention_dropout", "hidden_links")
        self._check_within(0, math.inf, "id_width", "memory_gb")
        self._check_positive("batch_size", "fanout", "epoch_batches")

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
