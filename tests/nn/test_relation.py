"""The relations' modules, alone and in a `HeteroGraphConv` that is not ours."""

import pytest
import torch
from torch.testing import assert_close

from dgl_hvgae import nn
from dgl_hvgae.compat import dgl
from dgl_hvgae.errors import InputError
from dgl_hvgae.nn.message_index import MEMBER
from tests.nn.dense import BUNDLE, EDGE_TYPES, WIDTHS, awkward_graph, random_features, relation_matrix


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_a_relation_conv_alone_equals_dgls_graph_conv():
    graph, feat, weights = dgl.rand_graph(20, 50), torch.randn(20, 6), torch.rand(50)
    ours = nn.RelationConv(6, 4)
    theirs = dgl.nn.GraphConv(6, 4, norm="none", weight=False, bias=False, allow_zero_in_degree=True)
    assert_close(ours(graph, feat), theirs(graph, feat, ours.weight))
    assert_close(ours(graph, feat, weights), theirs(graph, feat, ours.weight, weights))
    assert not graph.ndata and not graph.edata


def test_a_relation_attention_alone_equals_dgls_gat_conv():
    graph, feat = dgl.rand_bipartite("a", "r", "b", 9, 30, 40), (torch.randn(9, 5), torch.randn(30, 7))
    ours, theirs = nn.RelationAttention((5, 7), 4, 3), dgl.nn.GATConv((5, 7), 4, 3, allow_zero_in_degree=True)
    theirs.fc_src.weight.data, theirs.fc_dst.weight.data = ours.weight.data.T, ours.self_weight.data.T
    theirs.attn_r.data, theirs.attn_l.data = ours.vectors.data.unbind(1)
    assert_close(ours(graph, feat), theirs(graph, feat))


def test_merged_softmaxes_equal_one_over_all_edges():
    source, target = torch.randint(9, (40,)), torch.randint(30, (40,))
    spans = {"none": slice(0), "few": slice(10), "most": slice(10, None)}
    edges = {("a", name, "b"): (source[span], target[span]) for name, span in spans.items()}
    feat, module = {"a": torch.randn(9, 5), "b": torch.randn(30, 5)}, nn.RelationAttention(5, 4, 3, partial=True)
    conv = dgl.nn.HeteroGraphConv(dict.fromkeys(spans, module), aggregate=nn.merge_softmax)
    merged = conv(dgl.heterograph(edges, {"a": 9, "b": 30}), feat)["b"]
    whole = module(dgl.heterograph({("a", "r", "b"): (source, target)}, {"a": 9, "b": 30}), (feat["a"], feat["b"])).out
    assert_close(merged, whole)
    assert_close(*(torch.autograd.grad(out.square().sum(), list(module.parameters())) for out in (merged, whole)))


def test_relation_convs_sum_in_a_plain_hetero_graph_conv():
    graph, feat = awkward_graph(), random_features()
    modules = {kind: nn.RelationConv(WIDTHS[kind[0]], 3, num_relations=count) for kind, count in EDGE_TYPES.items()}
    conv = dgl.nn.HeteroGraphConv({str(at): module for at, module in enumerate(modules.values())})
    conv.mod_dict, expected = modules, torch.zeros(7, 3)
    for kind in (BUNDLE, ("items", "links.to", "a.b")):
        members = graph.edges[kind].data.get(MEMBER, [0] * graph.num_edges(kind))
        for source, target, member in zip(*graph.edges(etype=kind), members, strict=True):
            expected[target] += feat[kind[0]][source] @ relation_matrix(modules[kind], member)
    assert_close(conv(graph, feat)["a.b"], expected)


def test_a_relation_number_out_of_range_never_reaches_a_kernel():
    graph = dgl.rand_graph(5, 8)
    graph.edata[MEMBER] = torch.full((8,), 3)
    layer = nn.HGCNConv({"_N": 4}, 4, {graph.canonical_etypes[0]: 3}, diagonal=True)
    with pytest.raises(InputError, match="from 0 to 2"):
        layer(graph, {"_N": torch.ones(5, 4)})
