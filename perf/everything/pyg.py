"""Each kind of encoder as a user of PyG would write it, with a sampled loss and no validation."""

from collections.abc import Callable

import torch
from torch import nn
from torch_geometric.nn import GCNConv, HANConv, HeteroConv, SAGEConv

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.autoencoder.settings import PRESETS
from dgl_hvgae.training.pairs import Numbering
from perf import gnn_peers
from perf.gnn_peers import EdgeType, Tensors

Edges = dict[EdgeType, torch.Tensor]
Codes = tuple[torch.Tensor, torch.Tensor | None]  # μ, and log σ if there is one
INPUT_WIDTH = 32


def training_epoch(data: Dataset, name: str) -> Callable[[], None]:
    """One step over the whole graph. Nodes start from learnt vectors, or from a projection of their features."""
    training, numbering = data.training, Numbering(data)
    features = gnn_peers.peer_features(training)
    rows = {kind: features[kind].shape[1] if kind in features else len(nodes) for kind, nodes in data.nodes.items()}
    tables = nn.ParameterDict({kind: 0.1 * torch.randn(count, INPUT_WIDTH) for kind, count in rows.items()})
    layers, encode = ENCODERS[name](gnn_peers.peer_edges(training), numbering)
    optimizer = torch.optim.Adam([*tables.parameters(), *layers.parameters()], 0.01, fused=True)
    ends = numbering.joined(
        {entry: (training.links[entry].source, training.links[entry].target) for entry in data.targets}
    )
    links = torch.stack([torch.from_numpy(end).long() for end in ends])

    def reconstruct(codes: torch.Tensor) -> torch.Tensor:
        others = torch.stack([links[0], torch.randint(numbering.size, links[1].shape)])
        return gnn_peers.sampled_loss(codes, links, others)

    def epoch() -> None:
        optimizer.zero_grad()
        feat = {kind: features[kind] @ tables[kind] if kind in features else tables[kind] for kind in data.nodes}
        mean, log_std = encode(feat)
        (reconstruct(mean) if log_std is None else gnn_peers.gaussian_loss(mean, log_std, reconstruct)).backward()
        optimizer.step()

    return epoch


def _gcn(edges: Edges, numbering: Numbering, outputs: int) -> tuple[nn.Module, Callable[[Tensors], Codes]]:
    first = {name: rows.start for name, rows in numbering.ranges.items()}
    graph = torch.cat([ends + torch.tensor([[first[kind[0]]], [first[kind[2]]]]) for kind, ends in edges.items()], 1)
    hidden, width = PRESETS["gae"].widths
    layers = nn.ModuleList(
        GCNConv(*sizes, cached=True) for sizes in [(INPUT_WIDTH, hidden), *[(hidden, width)] * outputs]
    )

    def encode(feat: Tensors) -> Codes:
        middle = layers[0](torch.cat(list(feat.values())), graph).relu()
        return (*(layer(middle, graph) for layer in layers[1:]), None)[:2]

    return layers, encode


def _sage(edges: Edges, numbering: Numbering) -> tuple[nn.Module, Callable[[Tensors], Codes]]:
    edges = {kind: ends for kind, ends in edges.items() if not kind[1].endswith("_loop")}  # SAGEConv has its own
    hidden, width = PRESETS["h-gvae"].widths
    sizes = [(INPUT_WIDTH, hidden), (hidden, width), (hidden, width)]
    layers = nn.ModuleList(HeteroConv({kind: SAGEConv(*entry) for kind in edges}) for entry in sizes)

    def encode(feat: Tensors) -> Codes:
        middle = {name: values.relu() for name, values in layers[0](feat, edges).items()}
        outs = [layer(middle, edges) for layer in layers[1:]]
        return tuple(torch.cat([out[name] for name in feat]) for out in outs)

    return layers, encode


def _gat(edges: Edges, numbering: Numbering) -> tuple[nn.Module, Callable[[Tensors], Codes]]:
    encoder = gnn_peers.PeerEncoder(
        "pyg", list(edges), dict.fromkeys(numbering.ranges, INPUT_WIDTH), PRESETS["hetsann"]
    )
    return encoder, lambda feat: encoder([edges] * len(PRESETS["hetsann"].widths), feat)


def _han(edges: Edges, numbering: Numbering) -> tuple[nn.Module, Callable[[Tensors], Codes]]:
    """Along the relations themselves, which have fewer edges than the meta-paths that `han` follows."""
    layer = HANConv(INPUT_WIDTH, 3 * 32, (list(numbering.ranges), list(edges)), heads=3)
    return layer, lambda feat: (torch.cat([*map(layer(feat, edges).get, feat)]), None)


ENCODERS = {
    "PyG GAE": lambda edges, numbering: _gcn(edges, numbering, outputs=1),
    "PyG VGAE": lambda edges, numbering: _gcn(edges, numbering, outputs=2),
    "PyG hetero VGAE": _sage,
    "PyG hetero GAT": _gat,
    "PyG HAN": _han,
}
