"""Values and gradients on the GPU, against the fused kernels on the CPU."""

from copy import deepcopy

import pytest
import torch
from torch.testing import assert_close

from dgl_hvgae import nn
from dgl_hvgae.training.adam import Adam
from tests.nn.dense import EDGE_TYPES, SIZES, WIDTHS, awkward_graph, random_features
from tests.nn.test_layers import DIAGONAL_LAYERS, LAYERS, SAME_WIDTHS, full_block, shaken
from tests.nn.test_propagation import batch

CPU = torch.device("cpu")
EVERY_LAYER = {name: (make, WIDTHS) for name, make in LAYERS.items()} | {
    f"diagonal {name}": (make, SAME_WIDTHS) for name, make in DIAGONAL_LAYERS.items()
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def with_gradients(outputs, inputs):
    loss = sum((out * torch.arange(out.numel()).to(out).view_as(out).cos()).sum() for out in outputs)
    return [*outputs, *torch.autograd.grad(loss, inputs, materialize_grads=True)]


def assert_same(compute, gpu):
    found = compute(gpu)
    assert found[0].is_cuda
    assert_close(found, compute(CPU), atol=2e-4, rtol=2e-4, check_device=False)


@pytest.mark.parametrize("name", EVERY_LAYER)
@pytest.mark.parametrize("on_block", [False, True], ids=["graph", "block"])
@pytest.mark.parametrize("moves_graph", [False, True], ids=["graph on the CPU", "graph on the GPU"])
def test_a_layer_has_the_cpus_values_and_gradients(name, on_block, moves_graph, gpu):
    make, widths = EVERY_LAYER[name]
    layer, graph = shaken(make()) if "diagonal" in name else make(), awkward_graph()
    feat = random_features(widths)
    if on_block:
        nn.record_degrees(graph)
        graph = full_block(graph, {"a.b": torch.tensor([5, 0]), "items": torch.tensor([9, 33, 2])})
        feat = {key: feat[key][: graph.num_src_nodes(key)] for key in SIZES}
    weights = {kind: 0.5 + torch.rand(graph.num_edges(kind)) for kind in EDGE_TYPES}

    def compute(device):
        moved = deepcopy(layer).to(device)
        given = {key: values.detach().to(device).requires_grad_() for key, values in feat.items()}
        out = moved(graph.to(device) if moves_graph else graph, given, edge_weight=weights)
        return with_gradients([out[key] for key in sorted(out)], [*moved.parameters(), *given.values()])

    assert_same(compute, gpu)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_takes_sparse_features(name, gpu):
    layer, graph, feat = LAYERS[name](), awkward_graph(), random_features()

    def compute(device):
        moved = deepcopy(layer).to(device)
        out = moved(graph, {key: values.to_sparse().to(device) for key, values in feat.items()})
        return with_gradients([out[key] for key in SIZES], list(moved.parameters()))

    assert_same(compute, gpu)


@pytest.mark.parametrize("seed", range(2))
def test_the_propagation_has_the_cpus_values_and_gradients(seed, gpu):
    module, (graph, *tensors) = batch(seed)

    def compute(device):
        moved, (feat, etypes, query, weight) = deepcopy(module).to(device), (each.to(device) for each in tensors)
        out, attention = moved(graph.to(device), feat, etypes, query, weight, get_attention=True)
        return [*with_gradients([out], [feat, weight, *moved.parameters()]), attention]

    assert_same(compute, gpu)


@pytest.mark.parametrize(
    "loss",
    [
        lambda left, right: nn.all_pairs_loss(right[:, 0], left),
        lambda left, right: nn.all_pairs_loss(right[:, 0], left, right),
        lambda left, right: nn.sampled_loss(left[:, 0], right[:, 0]),
        lambda left, right: nn.softmax_loss(right[:, 0], torch.arange(len(right), device=left.device), left),
    ],
    ids=["pairs within", "pairs between", "sampled", "softmax"],
)
def test_a_loss_has_the_cpus_value_and_gradients(loss, gpu):
    tables = torch.randn(700, 8, requires_grad=True), torch.randn(90, 8, requires_grad=True)

    def compute(device):
        moved = [table.to(device) for table in tables]
        return with_gradients([100 * loss(*moved)], moved)

    assert_same(compute, gpu)


def test_adam_takes_the_cpus_steps(gpu):
    starts = [torch.randn(shape) for shape in ((3, 5), (7,), (0, 4))]

    def compute(device):
        weights = [start.to(device, copy=True).requires_grad_() for start in starts]
        optimizer = Adam(weights, 0.1, 0.01, {weights[0]: 0.5})
        for _ in range(5):
            sum(weight.sin().sum() for weight in weights).backward()
            optimizer.step()
        return weights

    assert_same(compute, gpu)
