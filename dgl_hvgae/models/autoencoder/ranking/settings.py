"""What `TrainConfig.options` can change under the ranking recipe, and how the rest is chosen from the graph."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from dgl_hvgae.config import (
    Bounds,
    Count,
    LogRange,
    NonNegative,
    OneOf,
    Positive,
    SearchSpace,
    Share,
    with_options,
)
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.settings import BatchSettings

CUSTOM = "custom"  # stands for a module that the user gave
USEFUL_NEIGHBOURHOOD = 30  # nodes: fewer say too little about a node, and many more blur it
KNOWLEDGE_GRAPH_RELATIONS = 8  # targets between the same two types
KNOWLEDGE_GRAPH_BATCH = 128, 2048  # the relations' vectors need a few hundred steps, however small the graph
MOST_HOPS = 3.5
MOST_HOPS_WITH_ATTRIBUTES = 2.5  # more would drown what a node says about itself
WIDTH_BY_NODES = ((500, 64), (150_000, 256), (600_000, 128), (math.inf, 64))


@dataclass(frozen=True)
class RankingSettings(BatchSettings):
    """A setting of None is chosen from the graph by `resolve`."""

    # The network.
    layer: Annotated[str, OneOf(("hgcn", "hetsann", "hetsann-bam", CUSTOM))] = "hgcn"
    decoder: Annotated[str, OneOf(("inner-product", "distmult", "complex", CUSTOM))] | None = None
    prior: Annotated[str, OneOf(("gaussian", "mixture", CUSTOM))] = "gaussian"
    components: Count = 10  # of the mixture
    variational: bool = True
    width: Count | None = None
    hops: Annotated[float, Bounds(at_least=0, at_most=8)] | None = None  # the depth that the skip connections favour
    num_heads: Count = 1
    score_scale: Positive | None = None
    normalize: bool = True  # every embedding has one length
    k: Positive = 10.0
    alpha: Positive = 1e-17
    beta: Positive = 1e-15
    # What it reads.
    features: bool = True
    edge_weights: bool = True
    # The loss.
    masked_share: Annotated[float, Bounds(at_least=0.01, at_most=0.5)] = 0.25
    candidates: Count | None = None  # in each softmax; a larger node type is sampled
    kl_weight: NonNegative = 0.02
    n3_weight: NonNegative = 0.0
    label_weight: NonNegative = 0.05  # more makes the ids of the labelled nodes remember their labels
    attribute_weight: NonNegative = 1.0
    # Training.
    learning_rate: Positive = 0.01
    relation_learning_rate: Positive = 0.075
    weight_decay: NonNegative = 1.0
    dropout: Share = 0.2
    attention_dropout: Share = 0.0
    max_epochs: Count = 12
    patience: Count = 6
    epoch_share: Annotated[float, Bounds(above=0, at_most=1)] = 0.35  # of the queries, asked in one epoch
    refit: bool = True
    batch_size: Count = 4096  # in queries
    fanout: Count = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width is not None:
            self.require("width", self.width % self.num_heads == 0, "be a multiple of num_heads")
            self.require("width", self.decoder != "complex" or self.width % 2 == 0, "be even for the decoder complex")

    @property
    def attends(self) -> bool:
        return self.layer.startswith("hetsann")

    @property
    def num_layers(self) -> int:
        assert self.hops is not None
        return max(1, round(self.hops + 0.9))


PRESETS = {
    "h-gvae": RankingSettings(),
    "hetsann": RankingSettings(layer="hetsann"),
    "hetsann-bam": RankingSettings(layer="hetsann-bam", variational=False),
}

# With many relations between the same nodes, most of what there is to learn lies in the ids and the decoder.
KNOWLEDGE_GRAPH: dict[str, Any] = {
    "hops": 0.0,
    "normalize": False,
    "n3_weight": 0.05,
    "candidates": 1024,
    "learning_rate": 0.03,
    "weight_decay": 0.0,
    "dropout": 0.0,
    "epoch_share": 0.5,
}
# Relations start alike, and on few links they take many epochs to part.
FEW_LINKS = 20_000
SMALL_KNOWLEDGE_GRAPH: dict[str, Any] = {"epoch_share": 1.0, "max_epochs": 24, "patience": 16}

SEARCH_SPACE: SearchSpace = {
    "hops": LogRange(0.5, 4.0),
    "score_scale": LogRange(4.0, 20.0),
    "width": [128, 256, 512],
    "masked_share": [0.15, 0.25, 0.35, 0.5],
    "learning_rate": LogRange(0.003, 0.05),
    "weight_decay": [0.0, 1.0, 5.0],
    "dropout": [0.0, 0.2, 0.4],
    "max_epochs": [12, 24],
}


def resolve(defaults: RankingSettings, options: Mapping[str, Any], task: Task) -> RankingSettings:
    """The settings with `options` applied, and all that those leave open chosen to suit the task's graph."""
    settings = with_options(defaults, options)
    is_knowledge_graph = _most_parallel(task) >= KNOWLEDGE_GRAPH_RELATIONS and settings.decoder in (
        None,
        "distmult",
        "complex",
    )
    if is_knowledge_graph:
        links = sum(len(task.data.links[relation]) for relation in task.targets)
        batch_size = int(np.clip(links // 64, *KNOWLEDGE_GRAPH_BATCH))
        suited = {**KNOWLEDGE_GRAPH, **(SMALL_KNOWLEDGE_GRAPH if links < FEW_LINKS else {}), "batch_size": batch_size}
        settings = with_options(replace(defaults, **suited), options)
    nodes = sum(map(len, task.data.nodes.values()))
    width = next(width for most, width in WIDTH_BY_NODES if nodes <= most)
    hops = _useful_hops(task, settings.features) if settings.hops is None else settings.hops
    chosen: dict[str, Any] = {
        "decoder": "complex" if _needs_relations(task) else "inner-product",
        "width": width + -width % (2 * settings.num_heads),
        "hops": hops,
        "score_scale": 4 + 2.5 * hops,  # more layers make embeddings more alike, and their scores need more contrast
        "candidates": 128 if settings.decoder == CUSTOM else 2048,
    }
    return replace(settings, **{name: value for name, value in chosen.items() if getattr(settings, name) is None})


def _most_parallel(task: Task) -> int:
    """The largest number of targets between the same two types."""
    return max(Counter(frozenset(relation.ends()) for relation in task.targets).values())


def _needs_relations(task: Task) -> bool:
    """Whether an inner product would give one score to two targets, or to both directions of one."""
    is_directed = (relation.within_type and task.data.links[relation].directed for relation in task.targets)
    return _most_parallel(task) > 1 or any(is_directed)


def _useful_hops(task: Task, use_attributes: bool) -> float:
    """The distance along the targets' links at which a typical node reaches `USEFUL_NEIGHBOURHOOD` others."""
    links = replace(task.data, links={relation: task.data.links[relation] for relation in task.targets})
    degrees = (links.degree(name) for name in task.data.nodes)
    branching = np.mean([np.log(degree[degree > 0].mean()) for degree in degrees if degree.any()] or [0.0])
    ends = (task.data.nodes[name] for relation in task.targets for name in relation.ends())
    most = (
        MOST_HOPS_WITH_ATTRIBUTES if use_attributes and any(nodes.features is not None for nodes in ends) else MOST_HOPS
    )
    return round(min(math.log(USEFUL_NEIGHBOURHOOD) / max(float(branching), 1e-6), most), 2)
