"""Models whose score is the inner product of two embeddings that an encoder works out from the graph."""

from abc import abstractmethod

import torch

from dgl_hvgae.graph.arrays import Floats, Index
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.base import Model
from dgl_hvgae.scoring.inner_product import InnerProductScorer

EMBEDDINGS = "embeddings"


class EncodedScorer(InnerProductScorer):
    def index(self) -> Index:
        return {EMBEDDINGS: self.embeddings}


class EncodedModel(Model):
    """A run stores the embeddings of its graph, so that its answers need no encoder."""

    device: torch.device | None = None  # where the top k are searched

    @abstractmethod
    def means(self, data: Dataset) -> dict[str, Floats]:
        """Each node type's embeddings (N, D), with no sampling noise."""

    def scorer(self, data: Dataset) -> EncodedScorer:
        return self.indexed_scorer(data, {})

    def indexed_scorer(self, data: Dataset, index: Index) -> EncodedScorer:
        return EncodedScorer(index.get(EMBEDDINGS) or self.means(data), self.device)
