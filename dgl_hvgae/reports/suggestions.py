"""The best suggestions for a sample of sources."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dgl_hvgae.api.trained import TrainedModel
from dgl_hvgae.explanation.wording import VERBS
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.schema import Relation, relation_labels

MOST_SOURCES = 1000
PER_SOURCE = 3


class Suggestions(NamedTuple):
    """`nodes` and `rows` are what web/suggestions.js reads."""

    nodes: list[tuple[str, str, str | None]]  # type, id and name
    rows: list[dict[str, Any]]  # the most probable first; `source` and `target` are positions in `nodes`
    relations: list[str]
    asked: int
    sources: int
    per_source: int = PER_SOURCE


def suggest(trained: TrainedModel, relations: Sequence[Relation]) -> Suggestions:
    labels, arrows = relation_labels(trained.data.links), _arrows(list(trained.data.links))
    positions: dict[tuple[str, str, str | None], int] = {}
    rows, asked, sources = [], 0, 0
    for relation in relations:
        nodes = trained.data.nodes[relation.source_type]
        count = min(len(nodes), MOST_SOURCES // len(relations))
        ids = nodes.ids.take(np.sort(seeded(0, "report", relation).choice(len(nodes), count, replace=False)))
        for block in trained.predict_blocks(relation, PER_SOURCE, sources=ids.to_pylist(), why=True):
            for row in block.to_pylist():
                for end, node_type in zip(("source", "target"), relation.ends(), strict=True):
                    row[end] = positions.setdefault((node_type, row[end], row.pop(f"{end}_name", None)), len(positions))
                rows.append(row | {"relation": labels[relation], "path": _path(row["why"], arrows)})
        asked, sources = asked + count, sources + len(nodes)
    rows.sort(key=lambda row: -row["probability"])
    return Suggestions(list(positions), rows, [labels[relation] for relation in relations], asked, sources)


def _arrows(relations: Sequence[Relation]) -> re.Pattern[str]:
    """Only this graph's verbs make an arrow, so a name with dashes stays whole."""
    verbs = {*VERBS.values(), *(prefix + relation.name for relation in relations for prefix in ("", "not "))}
    return re.compile(f" ([←–])({'|'.join(map(re.escape, sorted(verbs)))})([–→]) ")


def _path(why: str, arrows: re.Pattern[str]) -> dict[str, Any] | None:
    """A reason as web/reason.js takes it, or None for one that is no path."""
    parts = arrows.split(why)
    steps = [
        {"verb": verb, "way": (head == "→") - (tail == "←")}
        for tail, verb, head in zip(parts[1::4], parts[2::4], parts[3::4], strict=True)
    ]
    return {"nodes": parts[::4], "steps": steps} if steps else None
