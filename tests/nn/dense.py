"""The layers' equations with dense matrices, and graphs to try them on."""

import numpy as np
import torch

from dgl_hvgae import nn
from dgl_hvgae.compat import dgl
from dgl_hvgae.nn.message_index import MEMBER

SIZES = {"a.b": 7, "items": 40, "alone": 3}
WIDTHS = {"a.b": 5, "items": 20, "alone": 2}
BUNDLE = ("a.b", "many", "a.b")
# An empty relation that sorts first, a name used twice, parallel relations, and few senders among many nodes.
EDGES = {
    ("a.b", "", "items"): 0,
    ("a.b", "links.to", "items"): 30,
    ("a.b", "training", "items"): 12,
    ("items", "links.to", "a.b"): 9,
    ("items", "near", "items"): 70,
    BUNDLE: 25,
}
EDGE_TYPES = {kind: 5 if kind == BUNDLE else 1 for kind in EDGES}


def awkward_graph(seed=0):
    rng = np.random.default_rng(seed)
    edges = {
        kind: tuple(torch.from_numpy(rng.integers(SIZES[end], size=count)) for end in kind[::2])
        for kind, count in EDGES.items()
    }
    graph = dgl.heterograph(edges, SIZES)
    graph.edges[BUNDLE].data[MEMBER] = torch.from_numpy(rng.integers(5, size=EDGES[BUNDLE]))
    return graph


def random_features(widths=WIDTHS):
    """Two thirds zeros."""
    return {
        name: torch.randn(size, widths[name]) * (torch.rand(size, widths[name]) < 1 / 3) for name, size in SIZES.items()
    }


def loop_matrix(layer, node_type):
    loop = layer.transforms.loop(node_type)
    return loop.diag() if layer.transforms.diagonal else loop


def relation_matrix(module, member=0):
    if module.diagonal:
        return module.scales[member].diag()
    if module.num_relations == 1:
        return module.weight
    return torch.einsum("b,ibo->io", module.coefficients[member], module.bases)


def relations(layer, graph, node_type):
    """For the self loop and each relation into a type: source type, edge counts (N, M), W_r, and its key and member."""
    is_gcn = isinstance(layer, nn.GCNConv)
    loop = layer.weight[: WIDTHS[node_type]] if is_gcn else loop_matrix(layer, node_type)
    yield node_type, torch.eye(SIZES[node_type]), loop, (node_type, 0)
    for kind in (kind for kind in EDGES if kind[2] == node_type):
        source, target = graph.edges(etype=kind)
        members = graph.edges[kind].data.get(MEMBER, torch.zeros(len(source)))
        for member in range(EDGE_TYPES[kind]):
            counts = torch.zeros(SIZES[node_type], SIZES[kind[0]])
            counts.index_put_((target[members == member], source[members == member]), torch.ones(()), accumulate=True)
            if is_gcn:
                weight = layer.weight[: WIDTHS[kind[0]]]
            else:
                weight = relation_matrix(layer.transforms.mod_dict[kind], member)
            yield kind[0], counts, weight, (kind, member)


def dense_convolution(layer, graph, feat):
    degree = {name: sum(counts.sum(1) for _, counts, _, _ in relations(layer, graph, name)) for name in SIZES}
    return {
        name: sum(
            counts / torch.outer(degree[name], degree[source]).sqrt() @ feat[source] @ weight
            for source, counts, weight, _ in relations(layer, graph, name)
        )
        for name in SIZES
    }


def dense_logits(layer, graph, feat, name):
    """η (N, messages, H), the edge counts (N, messages, 1) and the messages (messages, H, D)."""
    receivers = (feat[name] @ loop_matrix(layer, name)).unflatten(1, layer.loop_vectors.shape[2:])
    logits, counts, messages = [], [], []
    for source, edges, weight, (key, member) in relations(layer, graph, name):
        sent = (feat[source] @ weight).unflatten(1, layer.loop_vectors.shape[2:])
        joined = torch.cat(torch.broadcast_tensors(receivers[:, None], sent[None]), -1)
        vector = torch.cat(tuple(layer.vectors(key)[member]), -1)
        logits.append(torch.nn.functional.leaky_relu((joined * vector).sum(-1), 0.2))
        counts.append(edges)
        messages.append(sent)
    return torch.cat(logits, 1), torch.cat(counts, 1)[..., None], torch.cat(messages)


def dense_attention(layer, graph, feat):
    out = {}
    for name in SIZES:
        logits, counts, messages = dense_logits(layer, graph, feat, name)
        if layer.degree_prior:
            degree = {key: sum(edges.sum(1) for _, edges, _, _ in relations(layer, graph, key)) for key in SIZES}
            counts = (
                counts / torch.cat([degree[source] for source, *_ in relations(layer, graph, name)])[:, None].sqrt()
            )
        heads = torch.einsum("nmh,mhd->nhd", (logits + counts.log()).softmax(1), messages)
        out[name] = heads.sum(1) if layer.sum_heads else heads
    return out
