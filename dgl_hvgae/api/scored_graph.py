"""A model's scores on one graph."""

from functools import cached_property
from typing import Any

from dgl_hvgae.api.fitted import Fitted
from dgl_hvgae.graph.arrays import Mask
from dgl_hvgae.graph.copies import without_links
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.base import Model
from dgl_hvgae.scoring.scorer import Scorer


class ScoredGraph:
    """`model` is `fitted.model`, reindexed for the nodes of `data`."""

    def __init__(self, model: Model, data: Dataset, fitted: Fitted) -> None:
        self.model, self.data, self.fitted = model, data, fitted

    def __getstate__(self) -> dict[str, Any]:
        """The scorer holds large matrices that are quick to make again."""
        return {name: value for name, value in vars(self).items() if name != "scorer"}

    @cached_property
    def scorer(self) -> Scorer:
        return self.model.scorer(self.data)

    def hiding(self, relation: Relation, links: Mask, negatives: Mask | None = None) -> "ScoredGraph":
        """The same weights on a graph that lacks some of a relation's links, with their copies, and known negatives."""
        hidden_negatives = {} if negatives is None else {relation: negatives}
        data = without_links(self.data, {relation: links}, self.fitted.split.copies, hidden_negatives)
        return ScoredGraph(self.model, data, self.fitted)
