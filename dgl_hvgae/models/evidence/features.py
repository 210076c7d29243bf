"""The blocks of evidence of one reranker, joined: their named columns, and their values on a graph."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints, take_rows
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.evidence.blocks.base import Block, Column, Evidence, PairBatch, QueryBatch, Spec
from dgl_hvgae.models.evidence.cold_start import ColdStart
from dgl_hvgae.models.evidence.graph import EvidenceGraph


class FeatureSpec:
    """Which blocks a reranker reads and what each measures. Blocks that have seen the training links come last."""

    def __init__(self, blocks: Mapping[str, Block], specs: Mapping[str, Spec], left_out: tuple[str, ...] = ()) -> None:
        self.blocks, self.left_out = blocks, left_out
        self.specs = {
            name: specs[name] for name in sorted(specs, key=lambda name: blocks[name].has_seen_training_links)
        }
        self.columns: list[Column] = []
        self.spans: dict[str, slice] = {}
        for name, spec in self.specs.items():
            columns = [column._replace(name=f"{name}: {column.name}") for column in blocks[name].columns(spec)]
            self.spans[name] = slice(len(self.columns), len(self.columns) + len(columns))
            self.columns += columns
        self.masked = [name for name in self.specs if not blocks[name].has_seen_training_links]
        self.masked_width = max((self.spans[name].stop for name in self.masked), default=0)
        self.retrieves = np.array([column.retrieves for column in self.columns], bool)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def is_local(self) -> bool:
        """Whether candidates are retrieved in bounded work."""
        return self.specs.get("walks", {}).get("budget") is not None

    def retrieving(self, block: str, weights: Floats) -> Floats:
        """Of `weights`, which has one for every column, those of a block's columns that retrieve."""
        return weights[self.spans[block]][self.retrieves[self.spans[block]]]

    def without(self, block: str) -> "FeatureSpec":
        specs = {name: spec for name, spec in self.specs.items() if name != block}
        return FeatureSpec(self.blocks, specs, (*self.left_out, block))

    def positions(self, part: "FeatureSpec") -> Ints:
        """Where the columns of `part`, which lacks some blocks, lie among these."""
        return np.concatenate([np.arange(len(self.columns))[self.spans[name]] for name in part.specs])


class PairEvidence:
    """The evidence of `blocks` for the pairs of one relation on one graph. `spec` may name more blocks than these."""

    visitor: Visitor | None = None  # the only source, in place of the graph's

    def __init__(
        self, graph: EvidenceGraph, relation: Relation, spec: FeatureSpec, blocks: Mapping[str, Block]
    ) -> None:
        self.graph, self.relation, self.spec, self.blocks = graph, relation, spec, blocks
        self.parts = {name: self._measure(name, blocks[name]) for name in spec.specs if name in blocks}

    def with_blocks(self, blocks: Mapping[str, Block]) -> "PairEvidence":
        """The same with some blocks replaced. What the others have worked out is kept."""
        changed = PairEvidence(self.graph, self.relation, self.spec, {})
        changed.blocks = blocks
        changed.parts = {
            name: part if blocks[name] is self.blocks[name] else self._measure(name, blocks[name])
            for name, part in self.parts.items()
        }
        return changed

    def for_visitor(self, visitor: Visitor) -> "PairEvidence | None":
        """None if a block cannot fold it in."""
        folded = copy(self)
        folded.visitor, folded.cold_start, folded.parts = visitor, self.cold_start.for_visitor(visitor), {}
        for name, part in self.parts.items():
            if (found := part.for_visitor(visitor)) is None:
                return None
            folded.parts[name] = found
        return folded

    @property
    def is_two_way(self) -> bool:
        """Whether a pair is measured from both of its ends. No walk leads to a visitor."""
        return not self.graph.data.links[self.relation].directed and self.visitor is None

    @cached_property
    def cold_start(self) -> ColdStart:
        return ColdStart(self.graph, self.relation)

    def queries(self, nodes: Ints, reverse: bool = False) -> QueryBatch:
        if self.visitor is not None:
            return QueryBatch(nodes, False, self.visitor.links(self.graph.data.shape(self.relation)[1]))
        return QueryBatch(nodes, reverse, take_rows(excluded_pairs(self.graph.data, self.relation, reverse), nodes))

    def pairs(self, nodes: Ints, candidates: Ints, reverse: bool = False) -> PairBatch:
        """A batch of distinct pairs that are sorted by the node that asks."""
        nodes, row = np.unique(nodes, return_inverse=True)
        return PairBatch(self.queries(nodes, reverse), row, candidates)

    def features(self, pairs: PairBatch) -> torch.Tensor:
        """(pairs, columns)."""
        return torch.from_numpy(np.concatenate([part.features(pairs).numpy() for part in self.parts.values()], axis=1))

    def retrieve(self, queries: QueryBatch, weights: Floats, but: Evidence | None = None) -> Floats:
        """(queries, candidates): the sum of the retrieving columns under `weights`, which has one for every column.

        `but` is a part to leave out.
        """
        scores = torch.zeros(queries.known.shape)
        for name, part in self.parts.items():
            if part is not but and len(its_weights := self.spec.retrieving(name, weights)):
                part.add_scores(queries, its_weights, scores)
        return self.cold_start.retrieve(queries.nodes, queries.reverse, scores.numpy())

    def _measure(self, name: str, block: Block) -> Evidence:
        return block.measure(self.graph, self.relation, self.spec.specs[name])
