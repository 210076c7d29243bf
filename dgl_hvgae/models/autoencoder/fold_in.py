"""A graph convolution's output for a node that is not in the graph, from its neighbours' inputs."""

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.nn import HGCNConv, MessageSchema
from dgl_hvgae.nn.message_index import Senders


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
