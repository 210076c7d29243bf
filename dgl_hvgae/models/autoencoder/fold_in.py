"""A graph convolution's output for a node that is not in the graph, from its neighbours' inputs."""

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.autoencoder.model import AutoencoderModel
from dgl_hvgae.models.base import Model
from dgl_hvgae.nn import HGCNConv, MessageSchema
from dgl_hvgae.nn.message_index import Senders
from dgl_hvgae.nn.relation import dense_only


@torch.no_grad()
def new_source_output(
    layer: HGCNConv,
    schema: MessageSchema,
    relation: Relation,
    own: torch.Tensor,
    neighbours: torch.Tensor,
    degrees: Floats,
) -> torch.Tensor:
    """(1, out_feats) for a source with the input `own` (1, F), and links to targets with the inputs `neighbours`.

    `degrees` are the numbers of edges that reached those before it came.
    """
    (kind, member), degree, first = schema.routes[relation, True], 1 + len(neighbours), np.zeros(1, np.int64)
    # The transform is linear, so it is applied once, to the sum.
    pooled = torch.from_numpy((degree * (2 + degrees)) ** -0.5).float()[None] @ neighbours
    message = layer.transforms.mod_dict[kind].transform(pooled, Senders(1, first, first + member, first))
    loop = layer.transforms.loop(relation.source_type)
    out = message + (own * loop if layer.transforms.diagonal else own @ loop) / degree
    return layer.activation(out) if layer.activation else out


class SourceEncoder:
    """New sources of one relation under the default model's encoder: one graph convolution on dense inputs."""

    @torch.no_grad()
    def __init__(self, model: Model, data: Dataset, relation: Relation) -> None:
        assert isinstance(model, AutoencoderModel)
        self.encoder, self.relation, inputs = model.encoder, relation, model.encoder.inputs
        self.targets = dense_only(inputs(inputs.prepare(data, model.trained_rows))[relation.target_type])
        self.degrees = data.degree(relation.target_type)

    def mean(self, features: Floats | None, liked: Ints) -> Floats:
        """μ (1, D). A source with no `features` has no input of its own, as it has no id."""
        encoder, source_type = self.encoder, self.relation.source_type
        own = np.zeros((1, encoder.inputs.widths[source_type]), np.float32)
        if features is not None and source_type in encoder.inputs.scales:
            own[:] = encoder.inputs.scales[source_type].scaled(features, encoder.inputs.gain)
        layer = encoder.head.mean
        assert isinstance(layer, HGCNConv)
        sent = torch.from_numpy(own), torch.from_numpy(self.targets.numpy()[liked]), self.degrees[liked]
        return new_source_output(layer, encoder.schema, self.relation, *sent).numpy()
