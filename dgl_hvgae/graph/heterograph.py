"""A dataset as DGL's heterograph and torch's tensors."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.compat import dgl
from dgl_hvgae.graph.arrays import Features
from dgl_hvgae.graph.dataset import Dataset


def to_heterograph(data: Dataset) -> Any:
    """One edge for each link, and two for an undirected one. Sparse features stay sparse."""
    edges = {relation: links.both_ways() for relation, links in data.links.items()}
    graph = dgl.heterograph(
        {
            tuple(relation): (torch.from_numpy(source).long(), torch.from_numpy(target).long())
            for relation, (source, target, _) in edges.items()
        },
        num_nodes_dict={node_type: len(nodes) for node_type, nodes in data.nodes.items()},
    )
    for node_type in graph.ntypes:
        features = data.features(node_type)
        if features is not None:
            graph.nodes[node_type].data["feat"] = to_tensor(features)
    for relation, (_, _, positions) in edges.items():
        for name in ("weight", "time"):
            column = getattr(data.links[relation], name)
            if column is not None:
                graph.edges[tuple(relation)].data[name] = torch.from_numpy(column[positions])
    return graph


def to_tensor(features: Features) -> torch.Tensor:
    """A dense tensor, or a coalesced sparse COO one."""
    if not sp.issparse(features):
        return torch.tensor(features)
    entries = sp.coo_matrix(features)
    positions = torch.from_numpy(np.stack([entries.row, entries.col])).long()
    return torch.sparse_coo_tensor(
        positions, torch.tensor(entries.data), entries.shape, check_invariants=False
    ).coalesce()
