"""From two nodes' embeddings to the logit of their link."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from dgl_hvgae.errors import InputError
from dgl_hvgae.nn.message_index import EdgeType
from dgl_hvgae.nn.products import pair_dots


class InnerProductDecoder(nn.Module):
    """z_i · z_j for each edge of a graph of pairs, such as those of DGL's edge prediction sampler."""

    def forward(self, graph: Any, feat: Mapping[str, torch.Tensor]) -> dict[EdgeType, torch.Tensor]:
        """From (N, D) for each node type to (E,) for each canonical edge type."""
        logits = {}
        for kind in graph.canonical_etypes:
            left, right = feat[kind[0]], feat[kind[2]]
            expected = (graph.num_src_nodes(kind[0]), left.shape[1]), (graph.num_dst_nodes(kind[2]), left.shape[1])
            if (left.shape, right.shape) != expected:
                raise InputError(f"The embeddings of {kind} must have the shapes {expected}: a row for each node.")
            source, target = (end.cpu().numpy() for end in graph.edges(etype=kind))
            logits[kind] = pair_dots(left, source, right, target)
        return logits
