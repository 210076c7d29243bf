"""A model's scores on one graph."""

from functools import cached_property
from typing import Any

from dgl_hvgae.api.fitted import Fitted
from dgl_hvgae.graph.arrays import Index, Mask
from dgl_hvgae.graph.copies import without_links
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.base import Model
from dgl_hvgae.scoring.scorer import Scorer


class ScoredGraph:
    """`model` is `fitted.model`, reindexed for the nodes of `data`. `index` is a scorer's on `data`."""

    _index: Index | None = None

    def __init__(self, model: Model, data: Dataset, fitted: Fitted, index: Index | None = None) -> None:
        self.model, self.data, self.fitted, self._index = model, data, fitted, index

    def __getstate__(self) -> dict[str, Any]:
        """The scorer holds large matrices that are quick to make again."""
        return {name: value for name, value in vars(self).items() if name != "scorer"}

    @cached_property
    def scorer(self) -> Scorer:
        return self.model.indexed_scorer(self.data, self._index or {})

    def hiding(self, relation: Relation, links: Mask, negatives: Mask | None = None) -> "ScoredGraph":
        """The same weights on a graph that lacks some of a relation's links, with their copies, and known negatives."""
        hidden_negatives = {} if negatives is None else {relation: negatives}
        data = without_links(self.data, {relation: links}, self.fitted.split.copies, hidden_negatives)
        return ScoredGraph(self.model, data, self.fitted)
