import numpy as np
import pytest
import torch
from torch.nn import functional

from dgl_hvgae.compat import dgl
from dgl_hvgae.nn import SourcePropagation, dgl_operators

RELATIONS = 5


def batch(seed, feats=32):
    """Graphs of odd and even sizes, one of them without edges, with repeated edges and loops."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    sizes = [(int(rng.integers(2, 12)), int(rng.integers(40))) for _ in range(3)] + [(1, 0)]
    graph = dgl.batch([dgl.graph(tuple(torch.tensor(rng.integers(n, size=(2, e)))), num_nodes=n) for n, e in sizes])
    module = SourcePropagation(RELATIONS, 3, feats)
    with torch.no_grad():
        for weight in module.parameters():
            weight += 0.3 * torch.randn_like(weight)
    feat, weight = torch.randn(graph.num_nodes(), feats), torch.rand(graph.num_edges())
    etypes, query = torch.randint(RELATIONS, (graph.num_edges(),)), torch.randint(RELATIONS, (graph.batch_size,))
    return module, (graph, feat.requires_grad_(), etypes, query, weight.requires_grad_())


@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_and_dgl_agree_on_values_attention_and_gradients(seed):
    module, inputs = batch(seed)
    direction = torch.randn_like(inputs[1])

    def run():
        out, attention = module(*inputs, get_attention=True)
        return (
            out,
            attention,
            *torch.autograd.grad((out * direction).sum(), [inputs[1], inputs[4], *module.parameters()]),
        )

    fused = run()
    with dgl_operators():
        plain = run()
    for one, other in zip(fused, plain, strict=True):
        torch.testing.assert_close(one, other, rtol=1e-3, atol=1e-4)
    with torch.no_grad():
        torch.testing.assert_close(module(*inputs), fused[0])
    assert not inputs[0].ndata and not inputs[0].edata


@pytest.mark.parametrize("feats", [32, 6])
def test_it_follows_its_equations_edge_by_edge(feats):
    module, (graph, hidden, etypes, query, weight) = batch(7, feats)
    out, asked = module(graph, hidden, etypes, query, weight), query.repeat_interleave(graph.batch_num_nodes())
    for layer in range(3):
        received, (loop, bias, gain, shift) = torch.zeros_like(hidden), module.vectors[layer]
        for sender, receiver, relation, scale in zip(*graph.edges(), etypes, weight, strict=True):
            logit = hidden[sender] @ module.keys[layer, relation]
            received[receiver] += (
                (1 + logit / (1 + logit.abs())) / 2 * scale * hidden[sender] * module.scales[layer, relation]
            )
        mixed = (module.gates[layer, asked] * received + loop * hidden) @ module.linear[layer] + bias
        hidden = hidden + functional.layer_norm(mixed, (feats,), gain, shift).relu()
    torch.testing.assert_close(out, hidden, rtol=1e-4, atol=1e-4)


def test_what_the_kernel_would_read_past_is_refused():
    module, (graph, feat, etypes, query, _) = batch(0)
    for wrong, message in (
        ((graph, feat[1:], etypes, query), "feat must have the shape"),
        ((graph, feat, etypes[1:], query), "etypes must have the shape"),
        ((graph, feat, etypes, query[:1]), "query must have the shape"),
        ((graph, feat, etypes + RELATIONS, query), "etypes must be from 0 to 4"),
        ((graph, feat, etypes, query - RELATIONS), "query must be from 0 to 4"),
        ((dgl.heterograph({("a", "r", "b"): ([0], [0])}), feat, etypes, query), "homogeneous"),
    ):
        with pytest.raises(ValueError, match=message):
            module(*wrong)
