"""What `TrainConfig.options` can change in the default model, and what `tune` searches."""

from dataclasses import dataclass
from typing import Annotated

from dgl_hvgae.config import Bounds, Count, LogRange, NonNegative, OneOf, Positive, SearchSpace, Settings


@dataclass(frozen=True)
class EvidenceSettings(Settings):
    # The blocks of evidence.
    encoder: bool = True
    walks: bool = True
    linear: bool = True
    attributes: bool = True  # off, no block reads attributes
    propagation: bool | None = None  # None tries it on knowledge graphs alone, and true on every target
    without: tuple[str, ...] = ()  # any blocks to leave out, by name
    select_blocks: bool = True  # whether validation may leave out a costly block that adds nothing
    max_paths: Count = 16
    # "local" visits a bounded number of candidates, and "auto" does so where both ends are large.
    retrieval: Annotated[str, OneOf(("auto", "local", "exhaustive"))] = "auto"
    # The reranker.
    masked_share: Annotated[float, Bounds(above=0, below=0.9)] = 0.07  # of the links, hidden in each fold
    lists: Count = 6000  # sources with a hidden link that it trains on, over all folds
    hidden: Count = 24
    members: Count = 4
    decoder_epochs: Count = 3
    # The propagation. None is chosen from the graph's size and density.
    subgraph_nodes: Annotated[int, Bounds(at_least=2, at_most=4096)] | None = None
    layers: Annotated[int, Bounds(at_least=1, at_most=16)] | None = None
    queries: Count | None = None  # that each of its networks trains on
    # The encoder.
    width: Count = 64
    dropout: Annotated[float, Bounds(at_least=0, below=0.9)] = 0.0
    learning_rate: Positive = 0.02
    kl_weight: NonNegative = 0.002
    max_epochs: Count = 12
    patience: Count = 2
    batching: Annotated[str, OneOf(("auto", "whole-graph", "mini-batch"))] = "auto"
    memory_gb: NonNegative = 0.0  # the most to plan for; 0 for all of the device's

    def uses(self, block: str) -> bool:
        return getattr(self, block, True) is not False and block not in self.without


SEARCH_SPACE: SearchSpace = {
    "max_paths": [8, 16, 32],
    "masked_share": LogRange(0.03, 0.2),
    "hidden": [16, 24, 48],
    "decoder_epochs": [3, 6, 12],
    "width": [32, 64, 128],
    "dropout": [0.0, 0.2, 0.5],
    "learning_rate": LogRange(0.005, 0.05),
    "kl_weight": LogRange(0.0002, 0.02),
    "max_epochs": [12, 24, 48],
}
