"""Spectral clustering's embedding: the normalised Laplacian's first eigenvectors, scored by inner product."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

from dgl_hvgae.config import Count, Settings, TrainConfig, with_options
from dgl_hvgae.graph.arrays import seeded
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.objective import Objective
from dgl_hvgae.models.autoencoder.settings import FitSettings
from dgl_hvgae.models.baselines.table import TableModel
from dgl_hvgae.models.baselines.untyped import by_type, untyped_adjacency
from dgl_hvgae.scoring.metrics import auc_and_ap
from dgl_hvgae.training.session import Session

TOLERANCE = 1e-3
MOST_HALVINGS = 4
DENSE_NODES_PER_VECTOR = 4  # up to here, a full decomposition is the quicker one


@dataclass(frozen=True)
class SpectralSettings(Settings):
    dimensions: Count = 128  # validation may prefer a half of them, a quarter, and so on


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
    embeddings = vectors[:, np.argsort(-values)[:count]].astype(np.float32)
    # Too many vectors describe the training links so exactly that missing ones score below chance.
    objective = Objective(task, FitSettings(), config)
    links, others = (
        np.cumsum(embeddings[a] * embeddings[b], axis=1) for a, b in (objective.held_out, objective.unlinked)
    )
    widths = sorted({max(embeddings.shape[1] >> halvings, 1) for halvings in range(MOST_HALVINGS + 1)})
    width = max(widths, key=lambda kept: auc_and_ap(links[:, kept - 1], others[:, kept - 1])["auc"] or 0.0)
    session.facts.update(dimensions=width)
    scaled = embeddings[:, :width] * math.sqrt(nodes / width)  # unit vectors would give tiny scores
    return TableModel(by_type(task.data, scaled), "hadamard", np.ones(width, np.float32))
