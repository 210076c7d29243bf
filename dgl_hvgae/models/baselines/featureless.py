"""Kipf and Welling's GAE* and VGAE*: `gae` and `gvae` with an identity matrix in place of features."""

from dataclasses import replace

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder import fit as autoencoder
from dgl_hvgae.models.base import Model
from dgl_hvgae.training.session import Session


def fit(task: Task, config: TrainConfig, session: Session) -> Model:
    options = {"features": False, "id_width": 0, **config.options}
    return autoencoder.fit(
        task, replace(config, model=config.model.removesuffix("-featureless"), options=options), session
    )
