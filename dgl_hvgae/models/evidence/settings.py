"""What `TrainConfig.options` can change in the default model."""

import math
from dataclasses import dataclass

from dgl_hvgae.errors import InputError


@dataclass(frozen=True)
class EvidenceSettings:
    # The kinds of evidence.
    encoder: bool = True
    walks: bool = True
    linear: bool = True
    attributes: bool = True
    max_paths: int = 16
    # The decoder.
    masked_share: float = 0.07  # of the links, hidden in each fold
    lists: int = 6000  # sources with a hidden link that it trains on, over all folds
    hidden: int = 24
    members: int = 4
    decoder_epochs: int = 3
    # The encoder.
    width: int = 64
    dropout: float = 0.0
    learning_rate: float = 0.02
    kl_weight: float = 0.002
    max_epochs: int = 12
    patience: int = 2
    batching: str = "auto"
    memory_gb: float = 0.0  # the most to plan for; 0 for all of the device's

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_share, may_be_zero = name in ("masked_share", "dropout"), name in ("dropout", "kl_weight", "memory_gb")
            limit = 0.9 if is_share else math.inf
            if not isinstance(value, bool | str) and not (0 < value < limit or (may_be_zero and value == 0)):
                lowest = "at least 0" if may_be_zero else "above 0"
                raise InputError(f"The option {name} must be {lowest} and below {limit}; got {value!r}.")
