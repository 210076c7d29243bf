"""The published figures, and the settings with which each is reproduced."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from dgl_hvgae.benchmark.protocols import Protocol
from dgl_hvgae.config import DEFAULT_MODEL, TrainConfig, check_choice
from dgl_hvgae.registry import model_names

DEFAULT_DATASETS = ("imdb", "dblp-pruned", "aminer-hetgnn-pruned", "cora", "citeseer", "pubmed-featureless")


@cache
def _shipped(name: str) -> dict[str, Any]:
    return yaml.safe_load((files("hvgae_datasets") / "benchmark" / f"{name}.yaml").read_text(encoding="utf-8"))


def published_table(dataset: str) -> dict[str, Any]:
    """`source` and `figures`, the AUC and AP by model. Empty if nothing is published."""
    return _shipped("published").get(dataset, {})


def default_models(dataset: str) -> list[str]:
    return [*(published_table(dataset) or published_table("imdb"))["figures"], DEFAULT_MODEL]


def model_config(model: str, dataset: str, protocol: Protocol) -> TrainConfig:
    """A model's defaults; under the published protocol, the settings that were chosen for a built-in dataset."""
    variants = _shipped("settings")["variants"]
    check_choice("model", model, [*model_names(), *variants])
    variant = variants.get(model, {"model": model})
    for_dataset = _shipped("settings")["datasets"].get(dataset, {})
    chosen = for_dataset.get("published", {}) if protocol.leaks else {}
    settings = dict(chosen.get(model) or chosen.get(variant["model"], {}))
    options = {**settings.pop("options", {}), **variant.get("options", {})}
    if model == "han" and "meta_paths" in for_dataset:
        options["meta_paths"] = [path.split() for path in for_dataset["meta_paths"]]
    return protocol.configured(TrainConfig(variant["model"], **settings, options=options))
