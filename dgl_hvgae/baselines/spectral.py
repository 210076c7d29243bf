"""Spectral clustering's embedding: the normalised Laplacian's first eigenvectors, scored by inner product."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

from dgl_hvgae.baselines.table import TableModel
from dgl_hvgae.baselines.untyped import by_type, untyped_adjacency
from dgl_hvgae.config import TrainConfig, with_options
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.task import Task
from dgl_hvgae.training.session import Session

TOLERANCE = 1e-3
DENSE_NODES_PER_VECTOR = 4  # up to here, a full decomposition is the quicker one


@dataclass(frozen=True)
class SpectralSettings:
    dimensions: int = 128

    def __post_init__(self) -> None:
        if self.dimensions < 1:
            raise InputError(f"The option dimensions must be above 0; got {self.dimensions}.")


def fit(task: Task, config: TrainConfig, session: Session) -> TableModel:
    adjacency = untyped_adjacency(task.data)
    nodes, count = adjacency.shape[0], with_options(SpectralSettings(), config.options).dimensions
    scale = sp.diags(np.maximum(adjacency.getnnz(axis=1), 1) ** -0.5, dtype=np.float32)
    # The Laplacian is I minus this, so its first eigenvectors are the last of this.
    normalised = scale @ adjacency @ scale
    if nodes <= DENSE_NODES_PER_VECTOR * count:
        values, vectors = np.linalg.eigh(normalised.toarray())
    else:
        # Each component has the eigenvalue 1. Lanczos finds only a few mixtures of those vectors, which leaves room
        # for the ones that describe the large components, even where components outnumber dimensions.
        start = seeded(config.seed, "spectral").standard_normal(nodes, np.float32)
        values, vectors = eigsh(normalised, count, which="LA", v0=start, tol=TOLERANCE)
    # On a small graph the count reaches vectors that set neighbours apart. Unit vectors would give tiny scores.
    codes = (vectors * (values > TOLERANCE))[:, -count:] * math.sqrt(nodes / count)
    return TableModel(by_type(task.data, codes.astype(np.float32)), "hadamard", np.ones(codes.shape[1], np.float32))
