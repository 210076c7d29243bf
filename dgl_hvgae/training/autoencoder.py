"""Fitting `gae`, `gvae`, `h-gvae`, `hetsann` and `hetsann-bam`."""

from dgl_hvgae.config import TrainConfig, with_options
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.inputs import node_inputs
from dgl_hvgae.models.autoencoder.model import AutoencoderModel
from dgl_hvgae.models.autoencoder.network import Encoder
from dgl_hvgae.models.autoencoder.settings import PRESETS
from dgl_hvgae.nn import MessageSchema
from dgl_hvgae.training.loop import torch_seed
from dgl_hvgae.training.session import Session
from dgl_hvgae.training.whole_graph import fit_whole_graph


def fit(task: Task, config: TrainConfig, session: Session) -> AutoencoderModel:
    settings, data = with_options(PRESETS[config.model], config.options), task.data
    with torch_seed(config.seed, "weights"):
        encoder = Encoder(node_inputs(data, settings.features), MessageSchema.of(data), settings)
    encoder.inputs.fit(data)
    graphs, prepared = [encoder.schema.graph(data)] * len(settings.widths), encoder.inputs.prepare(data)
    fit_whole_graph(encoder, lambda: encoder(graphs, prepared), task, settings, config, session, settings.is_noisy)
    return AutoencoderModel(encoder)
