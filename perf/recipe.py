"""PyG's usual link predictor: id embeddings, two heterogeneous GraphSAGE layers and a dot product."""

import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.inner_product import InnerProductScorer

WIDTH = 64
EdgeType = tuple[str, str, str]


class Recipe(nn.Module):
    def __init__(self, sizes: dict[str, int], edge_types: list[EdgeType]) -> None:
        from torch_geometric.nn import HeteroConv, SAGEConv

        super().__init__()
        self.ids = nn.ParameterDict({name: 0.1 * torch.randn(size, WIDTH) for name, size in sizes.items()})
        self.layers = nn.ModuleList(HeteroConv({kind: SAGEConv(WIDTH, WIDTH) for kind in edge_types}) for _ in range(2))

    def forward(self, edges: dict[EdgeType, torch.Tensor]) -> dict[str, torch.Tensor]:
        hidden = self.layers[0](dict(self.ids.items()), edges)
        return self.layers[1]({name: values.relu() for name, values in hidden.items()}, edges)


def _edges(data: Dataset) -> dict[EdgeType, torch.Tensor]:
    edges = {}
    for (source_type, name, target_type), links in data.links.items():
        edges[source_type, name, target_type] = ends = torch.from_numpy(np.stack(links.both_ways()[:2])).long()
        if links.directed:
            edges[target_type, f"{name}_back", source_type] = ends.flip(0)
    return edges


def train_recipe(data: Dataset, relation: Relation, epochs: int = 300) -> tuple[InnerProductScorer, float]:
    """The trained scorer, and the seconds that the epochs alone took."""
    torch.manual_seed(0)
    # Every link carries messages and is supervised. A fixed 30% kept apart for supervision ranks far worse.
    edges, links = _edges(data), data.links[relation]
    network = Recipe({name: len(nodes) for name, nodes in data.nodes.items()}, list(edges))
    optimizer = torch.optim.Adam(network.parameters(), 0.01, fused=True)
    source, target = (torch.from_numpy(end).long() for end in (links.source, links.target))
    labels = torch.cat([torch.ones(len(links)), torch.zeros(len(links))])
    start = time.perf_counter()
    for _ in range(epochs):
        codes = network(edges)
        others = torch.randint_like(target, data.shape(relation)[1])
        left = codes[relation.source_type].index_select(0, source.repeat(2))
        right = codes[relation.target_type].index_select(0, torch.cat([target, others]))
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits((left * right).sum(1), labels).backward()
        optimizer.step()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        return InnerProductScorer({name: values.numpy() for name, values in network(edges).items()}), seconds
