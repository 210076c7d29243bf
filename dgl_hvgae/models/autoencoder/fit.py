"""Fitting `gae`, `gvae`, `h-gvae`, `hetsann` and `hetsann-bam`."""

from functools import partial
from typing import Any

import torch

from dgl_hvgae.config import TrainConfig, with_options
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.footprint import Footprint
from dgl_hvgae.models.autoencoder.inputs import node_inputs
from dgl_hvgae.models.autoencoder.mini_batch import MiniBatchTrainer
from dgl_hvgae.models.autoencoder.model import AutoencoderModel
from dgl_hvgae.models.autoencoder.network import Encoder
from dgl_hvgae.models.autoencoder.objective import Encoded
from dgl_hvgae.models.autoencoder.plan import plan_device, plan_training
from dgl_hvgae.models.autoencoder.settings import PRESETS
from dgl_hvgae.models.autoencoder.whole_graph import fit_whole_graph
from dgl_hvgae.nn import MessageSchema
from dgl_hvgae.nn.features import FeatureDict
from dgl_hvgae.training.loop import torch_seed
from dgl_hvgae.training.process_group import joined_group
from dgl_hvgae.training.session import Session


def fit(task: Task, config: TrainConfig, session: Session) -> AutoencoderModel:
    settings, data = with_options(PRESETS[config.model], config.options), task.data
    inputs, schema = node_inputs(data, settings.features), MessageSchema.of(data)
    footprint = Footprint(data, inputs, schema, settings)
    device = plan_device(footprint, config)
    with joined_group(device) as group:
        plan = plan_training(footprint, config, group)
        with torch_seed(config.seed, "weights"):
            encoder = Encoder(inputs, schema, settings)
        encoder.inputs.fit(data)
        prepared = {name: values.to(device) for name, values in encoder.inputs.prepare(data).items()}
        encoder, graph = encoder.to(device), schema.graph(data)
        session.facts.update(plan.facts(group))
        if plan.batching == "mini-batch":
            session.facts["processes"] = group.size
            MiniBatchTrainer(encoder, graph, prepared, task, config, group).fit(session)
        else:
            encode = partial(_encode_whole, encoder, data, graph, prepared)
            fit_whole_graph(encoder, encode, task, settings, config, session, settings.is_noisy)
    return AutoencoderModel(encoder, device=device)


def _encode_whole(encoder: Encoder, data: Dataset, graph: Any, prepared: FeatureDict) -> Encoded:
    settings = encoder.settings
    if encoder.training and settings.hidden_links:
        draws = {relation: torch.rand(len(links)).numpy() for relation, links in data.links.items()}
        graph = encoder.schema.graph(data.keeping({key: draw >= settings.hidden_links for key, draw in draws.items()}))
    return encoder([graph] * len(settings.widths), prepared, get_kl=True)
