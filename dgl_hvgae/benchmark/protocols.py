"""The two sets of conditions under which models are compared."""

from dataclasses import dataclass, replace
from typing import Any

from dgl_hvgae.api.loading import load_dataset
from dgl_hvgae.config import PAPER_PRESET, SplitConfig, TrainConfig, check_choice
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.split import has_given_split, split_dataset
from dgl_hvgae.registry import model_entry


@dataclass(frozen=True)
class Protocol:
    name: str
    label: str  # stands above every table
    negatives: str
    runs: int
    leaks: bool = False
    one_split: bool = False

    def load(self, source: Any) -> Dataset:
        data = load_dataset(source)
        if self.leaks:
            nodes = {
                name: replace(rows, features=data.features(name), derived_from=None)
                for name, rows in data.nodes.items()
            }
            data = replace(data, nodes=nodes)
        return data

    def configured(self, config: TrainConfig) -> TrainConfig:
        """`config` as this protocol runs it: beside published figures, a published model follows its paper's recipe."""
        return replace(config, preset=PAPER_PRESET) if self.leaks and model_entry(config.model).is_published else config

    def split(self, data: Dataset, seed: int) -> Dataset:
        """The split that the data comes with, or the one that `train --seed` draws. Every model meets the same.

        The papers split at random, even where links are dated.
        """
        kind = "random" if self.leaks and not has_given_split(data) else None
        return data if data.split else split_dataset(data, SplitConfig(kind, seed=0 if self.one_split else seed))


STRICT = Protocol(
    "strict",
    "Protocol strict: features from training links only, negatives of a link's own types, ranks among all candidates.",
    negatives="typed",
    runs=5,
)
PUBLISHED = Protocol(
    "published",
    "Protocol published: it LEAKS, and exists only for comparison with published tables. Features that are derived "
    "from links come from all links, test links included, and negatives are any two nodes.",
    negatives="any",
    runs=15,
    leaks=True,
    one_split=True,
)
PROTOCOLS = {protocol.name: protocol for protocol in (STRICT, PUBLISHED)}


def protocol_named(name: str) -> Protocol:
    check_choice("protocol", name, list(PROTOCOLS))
    return PROTOCOLS[name]
