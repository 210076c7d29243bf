"""How active the two ends have been of late, with every repeated row counted."""

import numpy as np

from dgl_hvgae.graph.arrays import Arrays, Floats, Ints
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.evidence.blocks.base import Block, Column, Evidence, NodeEvidence, Reason, Spec, SpecInputs
from dgl_hvgae.models.evidence.graph import EvidenceGraph

HALF_LIVES = (0.02, 0.1)  # as shares of the relation's rows, so that the unit of time does not matter
YOUNGEST = 0.002


class RecencyBlock(Block):
    """For each end: log(1 + Σ 2^(-age / half-life)) over its rows, and the log age of its last row."""

    name = "recency"

    def spec(self, inputs: SpecInputs) -> Spec | None:
        return {} if inputs.relation in inputs.fit.task.by_time else None

    def columns(self, spec: Spec) -> list[Column]:
        names = [*(f"rows with half-life {life}" for life in HALF_LIVES), "age of the last row"]
        reason = Reason("recent activity")
        return [Column(f"{end}, {name}", reason, retrieves=True) for end in ("source", "target") for name in names]

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        def compute() -> Arrays:
            source, target, age = graph.data.links[relation].row_ages()
            sources, targets = graph.data.shape(relation)
            return {"sources": _activity(source, age, sources), "targets": _activity(target, age, targets)}

        ends = graph.stored(relation, "recency", compute)
        return NodeEvidence(ends["sources"], ends["targets"], visitor_row=_visitor_row)


def _visitor_row(visitor: Visitor) -> Floats:
    return _activity(np.zeros(len(visitor.liked), int), np.zeros(len(visitor.liked)), 1)


def _activity(node: Ints, age: Floats, count: int) -> Floats:
    decayed = [np.log1p(np.bincount(node, 2 ** (-age / life), count)) for life in HALF_LIVES]
    last = np.ones(count)
    np.minimum.at(last, node, age)
    return np.column_stack([*decayed, np.log(last + YOUNGEST)]).astype(np.float32)
