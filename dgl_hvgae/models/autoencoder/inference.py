"""Every node's embedding, with no sampling: layer by layer, and on a large graph a chunk of nodes at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.models.autoencoder.network import Encoder
from dgl_hvgae.nn import Latent, record_degrees
from dgl_hvgae.nn.blocks import ALL_NEIGHBOURS, sample_block
from dgl_hvgae.nn.features import FeatureDict, take_rows
from dgl_hvgae.nn.message_index import DEGREES

CHUNK_FLOATS = 1 << 28  # of messages held at once, if every edge carried a different one
Layer = Callable[[Any, FeatureDict], dict[str, torch.Tensor]]


@torch.no_grad()
def infer(encoder: Encoder, graph: Any, prepared: FeatureDict, with_std: bool = False) -> dict[str, Latent]:
    """Each node type's μ, and with `with_std` also log σ if the encoder is variational."""
    settings = encoder.eval().settings
    feat: FeatureDict = encoder.inputs(prepared)
    for depth, (width, heads) in enumerate(zip(settings.widths[:-1], settings.layer_heads, strict=False)):
        feat = by_chunks(partial(encoder.hidden_layer, depth), graph, feat, width * heads)
    with_std = with_std and settings.variational

    def last_layer(block: Any, inputs: FeatureDict) -> dict[str, torch.Tensor]:
        latents, _ = encoder.last_layer(block, inputs, with_std)
        return {name: torch.stack([part for part in parts if part is not None], 1) for name, parts in latents.items()}

    stacked = by_chunks(last_layer, graph, feat, settings.widths[-1] * settings.layer_heads[-1])
    return {name: Latent(*values.unbind(1)) for name, values in stacked.items()}


def by_chunks(layer: Layer, graph: Any, feat: FeatureDict, width: int) -> dict[str, torch.Tensor]:
    """`layer(graph, feat)`, computed on blocks of full neighbourhoods if the whole graph has too many edges."""
    most_edges = max(CHUNK_FLOATS // max(width, *(_dense_width(values) for values in feat.values())), 1)
    if graph.num_edges() + graph.num_nodes() <= most_edges:
        return layer(graph, feat)
    if DEGREES not in graph.nodes[graph.ntypes[0]].data:
        record_degrees(graph)
    out: dict[str, torch.Tensor] = {}
    for name, rows in _chunks(graph, most_edges):
        block, sources = sample_block(graph, {name: rows}, ALL_NEIGHBOURS)
        found = layer(block, {source: take_rows(feat[source], kept) for source, kept in sources.items()})[name]
        out = out or {other: found.new_empty(graph.num_nodes(other), *found.shape[1:]) for other in graph.ntypes}
        out[name][rows[0] : rows[-1] + 1] = found
    return out


def _dense_width(features: Any) -> int:
    return features.shape[1] if isinstance(features, torch.Tensor) else 0


def _chunks(graph: Any, most_edges: int) -> Iterator[tuple[str, Ints]]:
    for name in graph.ntypes:
        reached = np.cumsum(1 + graph.nodes[name].data[DEGREES].sum(1).numpy(), dtype=np.int64) // most_edges
        starts = np.flatnonzero(np.diff(reached, prepend=-1))
        for start, stop in pairwise([*starts, len(reached)]):
            yield name, np.arange(start, stop)
