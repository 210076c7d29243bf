"""The numbers of links of the two ends, relation by relation."""

import numpy as np

from dgl_hvgae.graph.arrays import Arrays, Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.paths import Step, steps_leaving
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.evidence.blocks.base import Block, Column, Evidence, NodeEvidence, Reason, Spec, SpecInputs
from dgl_hvgae.models.evidence.graph import EvidenceGraph

LATEST_SHARES = (0.05, 0.25)  # of a relation's links
NUMBERS_OF_LINKS = Reason("numbers of links")


class DegreeBlock(Block):
    """Each degree d enters as log(1 + d) and as 1 / (1 + d). Dated links are also counted among the latest ones."""

    name = "degrees"

    def spec(self, inputs: SpecInputs) -> Spec | None:
        if inputs.from_query:
            return None  # the block `cardinality` counts them from the end that asks
        is_dated = inputs.graph.data.links[inputs.relation].time is not None
        return {"steps": inputs.steps, "latest_shares": LATEST_SHARES if is_dated else ()}

    def columns(self, spec: Spec) -> list[Column]:
        steps = list(map(Step.from_json, spec["steps"]))
        return [
            Column(f"{side}, {form} of {counted}", NUMBERS_OF_LINKS, retrieves=True)
            for end, side in enumerate(("source", "target"))
            for form in ("log", "inverse")
            for counted in (*steps_leaving(steps, end), *(f"the latest {share:.0%}" for share in spec["latest_shares"]))
        ] + [Column("links of the relation", NUMBERS_OF_LINKS)]

    def measure(self, graph: EvidenceGraph, relation: Relation, spec: Spec) -> Evidence:
        ends = graph.stored(relation, "degrees", lambda: _degree_columns(graph, relation, spec))
        leaving = steps_leaving(list(map(Step.from_json, spec["steps"])), 0)

        def visitor_row(visitor: Visitor) -> Floats:
            counts = [len(graph.first_step(visitor, step)[0]) for step in leaving]
            return _forms(np.array([counts + [len(visitor.liked)] * len(spec["latest_shares"])]))

        return NodeEvidence(ends["source"], ends["target"], [np.log1p(len(graph.data.links[relation]))], visitor_row)


def _degree_columns(graph: EvidenceGraph, relation: Relation, spec: Spec) -> Arrays:
    steps, ends = list(map(Step.from_json, spec["steps"])), {}
    latest = [_latest_degrees(graph.data, relation, share) for share in spec["latest_shares"]]
    for end, side in enumerate(("source", "target")):
        counts = [np.diff(graph.steps.matrix(step, relation).indptr) for step in steps_leaving(steps, end)]
        ends[side] = _forms(np.stack([*counts, *(both[end] for both in latest)], axis=1))
    return ends


def _forms(degrees: Ints) -> Floats:
    return np.hstack([np.log1p(degrees), 1 / (1 + degrees)], dtype=np.float32)


def _latest_degrees(data: Dataset, relation: Relation, share: float) -> list[Ints]:
    links = data.links[relation]
    if links.time is not None and len(links):
        links = links.select(links.time >= np.quantile(links.time, 1 - share))
    return links.degrees(data.shape(relation))
