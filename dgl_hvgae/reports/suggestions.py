"""The best suggestions for a sample of sources."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dgl_hvgae.api.trained import TrainedModel
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.schema import Relation, relation_labels

MOST_SOURCES = 1000
PER_SOURCE = 3


class Suggestions(NamedTuple):
    rows: list[dict[str, Any]]  # as `predict --why` writes them, with `relation`; the most probable first
    asked: int
    sources: int
    per_source: int = PER_SOURCE


def suggest(trained: TrainedModel, relations: Sequence[Relation]) -> Suggestions:
    labels = relation_labels(trained.data.links)
    rows, asked, sources = [], 0, 0
    for relation in relations:
        nodes = trained.data.nodes[relation.source_type]
        count = min(len(nodes), MOST_SOURCES // len(relations))
        ids = nodes.ids.take(np.sort(seeded(0, "report", relation).choice(len(nodes), count, replace=False)))
        for block in trained.predict_blocks(relation, PER_SOURCE, sources=ids.to_pylist(), why=True):
            rows += [{**row, "relation": labels[relation]} for row in block.to_pylist()]
        asked, sources = asked + count, sources + len(nodes)
    return Suggestions(sorted(rows, key=lambda row: -row["probability"]), asked, sources)
