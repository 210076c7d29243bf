"""Every node's code, with no sampling."""

from typing import Any

import torch

from dgl_hvgae.models.autoencoder.network import Encoder
from dgl_hvgae.nn import Latent
from dgl_hvgae.nn.features import FeatureDict


@torch.no_grad()
def infer(encoder: Encoder, graph: Any, prepared: FeatureDict, spread: bool = False) -> dict[str, Latent]:
    encoder.eval()
    feat = encoder.inputs(prepared)
    for depth in range(len(encoder.hidden)):
        feat = encoder.hidden_layer(depth, graph, feat)
    return encoder.last_layer(graph, feat, spread)
