"""A graph with its types erased, for the baselines that ignore them."""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.base import Embedding
from dgl_hvgae.training.pairs import Numbering


def untyped_adjacency(data: Dataset) -> sp.csr_matrix:
    """Symmetric, with a 1 wherever any relation joins two nodes."""
    numbering = Numbering(data)
    ends = numbering.joined({relation: (links.source, links.target) for relation, links in data.links.items()})
    linked = sp.csr_matrix((np.ones(len(ends[0]), bool), ends), shape=(numbering.size,) * 2)
    return (linked + linked.T).astype(np.float32)


def by_type(data: Dataset, embeddings: Floats) -> dict[str, Floats]:
    return {name: embeddings[rows.start : rows.stop] for name, rows in Numbering(data).ranges.items()}


def as_points(embeddings: dict[str, Floats]) -> dict[str, Embedding]:
    return {name: Embedding(mean, np.zeros_like(mean)) for name, mean in embeddings.items()}
