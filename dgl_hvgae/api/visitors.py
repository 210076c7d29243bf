"""A node that is not in the graph: from the user's `like` and `attributes` to its rows of output."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dgl_hvgae.api.answers import Answers, Columns, Leaders, pair_table
from dgl_hvgae.api.ids import Ids, node_rows
from dgl_hvgae.api.scored_graph import ScoredGraph
from dgl_hvgae.calibration.context import CONTEXT_K
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import VISITOR, Visitor
from dgl_hvgae.scoring.lists import Ranking
from dgl_hvgae.scoring.scorer import Scorer

if TYPE_CHECKING:
    from dgl_hvgae.explanation.explainer import Explainer

VISITOR_ID = "visitor"


def read_visitor(
    data: Dataset, relation: Relation, like: Ids | None, attributes: Mapping[str, Any] | None, reverse: bool
) -> Visitor:
    """With neither links nor attributes, it is a node of which nothing is known."""
    own_type, other_type = relation.ends(reverse)
    liked = np.unique(node_rows(data, other_type, () if like is None else like)).astype(np.int32)
    name = VISITOR_ID
    while data.nodes[own_type].rows([name])[0] >= 0:
        name = f"({name})"
    known = data.nodes[own_type].features
    features = None if known is None else np.zeros((1, known.shape[1]), np.float32)
    if attributes is not None:
        from dgl_hvgae.readers.attributes.one_node import node_features

        features = node_features(data.nodes[own_type], own_type, attributes)
    return Visitor(name, relation, liked, features, reverse)


class VisitorAnswers(Answers):
    """The lists of the source `VISITOR`, from a `scorer` that has folded it in."""

    def __init__(self, graph: ScoredGraph, scorer: Scorer, visitor: Visitor, columns: Columns) -> None:
        super().__init__(graph, visitor.relation, columns)
        self.scorer, self.visitor = scorer, visitor
        self._activity = self.calibration.newcomer_activity(self.relation, self.data, len(visitor.liked))

    @cached_property
    def explainer(self) -> "Explainer":
        from dgl_hvgae.explanation.explainer import Explainer

        return Explainer(self.graph.model, self.data, self.scorer, self.relation, self.columns.via, self.visitor)

    def _ranking(self, nodes: Ints) -> Ranking:
        return Ranking(self.scorer, self.relation, nodes, self.visitor.links(self.data.shape(self.relation)[1]), False)

    def _leaders(self, ends: Ints) -> Leaders:
        node = np.array([VISITOR])
        return Leaders(node, self._ranking(node).top_k(CONTEXT_K).scores, np.zeros(len(ends), np.int64))

    def _pair_table(
        self, pairs: tuple[Ints, Ints], ranks: Ints, scores: Floats, figures: dict[str, Floats]
    ) -> pa.Table:
        sources, targets = (self.data.nodes[end] for end in self.relation.ends())
        names = None if sources.names is None else pa.nulls(1, sources.names.type)
        visitor = Nodes(pa.array([self.visitor.id], sources.ids.type), names)
        return pair_table([visitor, targets], (np.zeros_like(pairs[0]), pairs[1]), ranks, scores, figures)
