import copy
import pickle
from contextlib import nullcontext

import pytest
import torch
from torch.testing import assert_close

from dgl_hvgae import nn
from dgl_hvgae.compat import dgl
from dgl_hvgae.errors import InputError
from tests.nn.dense import (
    EDGE_TYPES,
    SIZES,
    WIDTHS,
    awkward_graph,
    dense_attention,
    dense_convolution,
    dense_logits,
    random_features,
)

# Widths on both sides of the kernels' vector length.
LAYERS = {
    "gcn": lambda: nn.GCNConv(WIDTHS, 19),
    "hgcn": lambda: nn.HGCNConv(WIDTHS, 35, EDGE_TYPES, num_bases=3),
    "hetsann": lambda: nn.HetSANNConv(WIDTHS, 19, EDGE_TYPES, 3, num_bases=3),
    "summed": lambda: nn.HetSANNConv(WIDTHS, 32, EDGE_TYPES, 2, sum_heads=True),
    "one head": lambda: nn.HetSANNConv(WIDTHS, 3, EDGE_TYPES),
    "bayesian": lambda: nn.BayesianHetSANNConv(WIDTHS, 16, EDGE_TYPES, 2).eval(),
}
SAME_WIDTHS = dict.fromkeys(SIZES, 38)
DIAGONAL_LAYERS = {
    "hgcn": lambda: nn.HGCNConv(SAME_WIDTHS, 38, EDGE_TYPES, diagonal=True),
    "one head": lambda: nn.HetSANNConv(SAME_WIDTHS, 38, EDGE_TYPES, diagonal=True),
    "degree prior": lambda: nn.HetSANNConv(SAME_WIDTHS, 19, EDGE_TYPES, 2, diagonal=True, degree_prior=True),
}
every_layer = pytest.mark.parametrize("name", LAYERS)
both_paths = pytest.mark.parametrize("path", [nullcontext, nn.dgl_operators])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def dense(layer, graph, feat):
    return (dense_attention if isinstance(layer, nn.HetSANNConv) else dense_convolution)(layer, graph, feat)


def gradients(out, inputs):
    loss = sum((values * torch.arange(values.numel()).view_as(values).cos()).sum() for values in out.values())
    return torch.autograd.grad(loss, inputs, materialize_grads=True)


def full_block(graph, nodes):
    return dgl.dataloading.MultiLayerFullNeighborSampler(1).sample(graph, nodes)[2][0]


@every_layer
@both_paths
@pytest.mark.parametrize("layout", ["dense", "coo"])
@pytest.mark.parametrize("graph_seed", range(2))
def test_values_and_gradients_follow_the_equation(name, path, layout, graph_seed):
    layer, graph, feat = LAYERS[name](), awkward_graph(graph_seed), random_features()
    given, inputs = {key: values.to_sparse() for key, values in feat.items()}, list(layer.parameters())
    if layout == "dense":
        given = feat
        inputs += [values.requires_grad_() for values in feat.values()]
    with path():
        out = layer(graph, given)
    expected = dense(layer, graph, feat)
    assert_close(out, expected, atol=1e-5, rtol=1e-4)
    assert_close(gradients(out, inputs), gradients(expected, inputs), atol=1e-4, rtol=1e-4)
    assert not graph.ndata


@every_layer
@both_paths
def test_a_block_of_all_neighbours_gives_the_whole_graphs_rows(name, path):
    layer, graph, feat = LAYERS[name](), awkward_graph(), random_features()
    nn.record_degrees(graph)
    wanted = {"a.b": torch.tensor([5, 0]), "items": torch.tensor([9, 33, 2])}
    block = full_block(graph, wanted)
    inputs = [*layer.parameters(), *(values.requires_grad_() for values in feat.values())]
    with path():
        out = layer(block, {key: feat[key][block.srcnodes[key].data[dgl.NID]] for key in SIZES})
    assert len(out.pop("alone")) == 0
    expected = {key: dense(layer, graph, feat)[key][wanted[key]] for key in out}
    assert_close(out, expected, atol=1e-5, rtol=1e-4)
    assert_close(gradients(out, inputs), gradients(expected, inputs), atol=1e-4, rtol=1e-4)


def shaken(layer):
    """Diagonals start as ones, which would hide a mix-up of relations."""
    for weight in layer.parameters():
        weight.data.normal_()
    return layer


@pytest.mark.parametrize("name", DIAGONAL_LAYERS)
@both_paths
@pytest.mark.parametrize("on_block", [False, True])
def test_diagonal_transforms_follow_the_equation(name, path, on_block):
    layer, graph, feat = shaken(DIAGONAL_LAYERS[name]()), awkward_graph(), random_features(SAME_WIDTHS)
    inputs = [*layer.parameters(), *(values.requires_grad_() for values in feat.values())]
    given, expected = feat, dense(layer, graph, feat)
    if on_block:
        nn.record_degrees(graph)
        wanted = {"a.b": torch.tensor([5, 0]), "items": torch.tensor([9, 33, 2]), "alone": torch.tensor([]).long()}
        graph = full_block(graph, wanted)
        given = {key: feat[key][graph.srcnodes[key].data[dgl.NID]] for key in SIZES}
        expected = {key: expected[key][rows] for key, rows in wanted.items()}
    with path():
        out = layer(graph, given)
    assert_close(out, expected, atol=1e-5, rtol=1e-4)
    assert_close(gradients(out, inputs), gradients(expected, inputs), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("make", [LAYERS["hetsann"], DIAGONAL_LAYERS["one head"]])
@both_paths
def test_an_edge_of_weight_two_gets_the_attention_of_two_edges(make, path):
    layer, graph, doubled, kind = shaken(make()), awkward_graph(), awkward_graph(), ("items", "near", "items")
    doubled.add_edges(*graph.edges(etype=kind), etype=kind)
    feat = random_features(layer.transforms.in_feats)
    with path():
        assert_close(layer(graph, feat, edge_weight={kind: torch.full((70,), 2.0)}), layer(doubled, feat))


@pytest.mark.parametrize("make", [LAYERS["hgcn"], LAYERS["hetsann"], *DIAGONAL_LAYERS.values()])
def test_edge_weights_have_the_same_gradients_on_both_paths(make):
    layer, graph, found = shaken(make()), awkward_graph(), []
    feat = random_features(layer.transforms.in_feats)
    weights = {kind: (0.5 + torch.rand(graph.num_edges(kind))).requires_grad_() for kind in EDGE_TYPES}
    for path in (nullcontext, nn.dgl_operators):
        with path():
            out = layer(graph, feat, edge_weight=weights)
        found.append((out, gradients(out, list(weights.values()))))
    assert_close(*found, atol=1e-4, rtol=1e-4)
    assert found[0][1][-1].any()


def test_a_graph_that_a_layer_has_read_can_be_pickled():
    layer, graph, feat = LAYERS["hgcn"](), awkward_graph(), random_features()
    out = layer(graph, feat)
    assert_close(layer(pickle.loads(pickle.dumps(graph)), feat), out)


@pytest.mark.parametrize("layer_type", [nn.HGCNConv, nn.HetSANNConv])
def test_a_sampled_edge_stands_for_those_left_out(layer_type):
    graph = dgl.heterograph({("a", "many", "b"): (range(50), [0] * 50), ("c", "few", "b"): ([0], [0])})
    nn.record_degrees(graph)
    layer = layer_type(dict.fromkeys("abc", 1), 4, graph.canonical_etypes)
    block = dgl.dataloading.NeighborSampler([3]).sample(graph, {"b": torch.tensor([0])})[2][0]
    sampled = layer(block, {name: torch.ones(block.num_src_nodes(name), 1) for name in "abc"})
    assert_close(sampled["b"], layer(graph, {name: torch.ones(graph.num_nodes(name), 1) for name in "abc"})["b"])


def test_a_block_without_degrees_is_refused_with_the_remedy():
    block = full_block(awkward_graph(), {"items": torch.tensor([1])})
    feat = {name: torch.ones(block.num_src_nodes(name), width) for name, width in WIDTHS.items()}
    with pytest.raises(InputError, match="record_degrees"):
        LAYERS["hgcn"]()(block, feat)


@every_layer
def test_features_of_the_wrong_shape_never_reach_a_kernel(name):
    with pytest.raises(InputError, match=r"'items' must have the shape \(40, 20\); got \(39, 20\)"):
        LAYERS[name]()(awkward_graph(), {**random_features(), "items": torch.ones(39, 20)})


def test_edges_added_in_place_are_seen():
    layer, graph, feat = LAYERS["hgcn"](), awkward_graph(), random_features()
    layer(graph, feat)
    graph.add_edges([1, 2], [3, 4], etype=("items", "near", "items"))
    assert_close(layer(graph, feat), dense(layer, graph, feat))


@pytest.mark.parametrize("name", ["hgcn", "hetsann"])
def test_a_hook_on_a_relations_module_sees_its_graph_and_changes_the_result(name):
    layer, graph, feat, edges = copy.deepcopy(LAYERS[name]()), awkward_graph(), random_features(), []
    assert isinstance(layer.transforms, dgl.nn.HeteroGraphConv)
    fused, module = layer(graph, feat), layer.transforms.mod_dict["items", "near", "items"]
    module.register_forward_hook(lambda _, given, __: edges.append(given[0].num_edges()))
    assert_close(layer(graph, feat), fused, atol=1e-5, rtol=1e-4)
    assert edges == [70]
    module.register_forward_pre_hook(lambda _, given: (given[0], (0 * given[1][0], given[1][1]), given[2]))
    assert not torch.allclose(layer(graph, feat)["items"], fused["items"], atol=1e-3)


@both_paths
def test_attention_is_one_softmax_across_relations_in_edge_id_order(path):
    layer, graph, feat = LAYERS["hetsann"](), awkward_graph(), random_features()
    with path():
        _, weights = layer(graph, feat, get_attention=True)
    logits, counts, _ = dense_logits(layer, graph, feat, "items")
    expected = logits.exp() / (counts * logits.exp()).sum(1, keepdim=True)
    source, target = graph.edges(etype="near")
    assert_close(weights.edges["items", "near", "items"][..., 0], expected[target, source - SIZES["items"]])
    assert_close(weights.loops["items"][..., 0], expected[range(40), range(40)])


@pytest.mark.parametrize(
    ("k", "scale", "alpha", "beta", "kl"),
    [
        (1, 1, 1, 1, 0),
        (2, 1.5, 3, 2, 0.0377461039),
        (0.5, 0.3, 0.7, 1.2, 0.2337622052),
        (10, 0.5, 1, 1, 1.9519135601),
        (10, 1, 1e-17, 1e-15, 39.8693160090),
    ],
)
def test_weibull_gamma_kl_has_the_known_values(k, scale, alpha, beta, kl):
    log_scale = torch.tensor(scale, dtype=torch.float64).log()
    assert nn.weibull_gamma_kl(k, log_scale, alpha, beta).item() == pytest.approx(kl, abs=1e-9)


def test_noise_dropout_and_kl_agree_on_both_paths():
    layer = nn.BayesianHetSANNConv(WIDTHS, 19, EDGE_TYPES, 2, k=2.0, alpha=3.0, beta=2.0, feat_drop=0.2, attn_drop=0.1)
    graph, feat, found = awkward_graph(), random_features(), []
    for path in (nullcontext, nn.dgl_operators):
        torch.manual_seed(1)
        with path():
            out, kl = layer(graph, feat, get_kl=True)
        out = {**out, "kl": kl}
        found.append((out, gradients(out, list(layer.parameters()))))
    assert_close(*found, atol=1e-3, rtol=1e-3)
    assert not torch.allclose(found[0][0]["items"], layer.eval()(graph, feat)["items"])


def test_the_kl_is_summed_over_edges_and_heads():
    layer = nn.BayesianHetSANNConv(WIDTHS, 4, EDGE_TYPES, 2, k=1.0, alpha=3.0, beta=2.0)
    graph, feat = awkward_graph(), random_features()
    _, kl = layer(graph, feat, get_kl=True)
    parts = (dense_logits(layer, graph, feat, name) for name in SIZES)
    assert_close(kl, sum((nn.weibull_gamma_kl(1, eta, 3, 2) * counts).sum() for eta, counts, _ in parts))


def test_the_noise_is_weibull():
    # Two equal logits: the ratio of two Weibull(k) draws has a logistic logarithm, with the deviation π / (k√3).
    graph = dgl.heterograph({("a", "r", "a"): (range(20_000), range(20_000))})
    layer = nn.BayesianHetSANNConv({"a": 1}, 1, graph.canonical_etypes, k=4.0)
    _, weights = layer(graph, {"a": torch.zeros(20_000, 1)}, get_attention=True)
    assert weights.loops["a"].logit().std().item() == pytest.approx(torch.pi / (4 * 3**0.5), rel=0.03)
