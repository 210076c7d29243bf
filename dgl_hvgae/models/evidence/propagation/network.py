"""From a query's subgraph to the probability that each of its nodes is the missing answer."""

from typing import Any

import torch
from torch import nn
from torch.autograd.function import once_differentiable

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.multigraph import Adjacency
from dgl_hvgae.kernels.subgraphs import sum_profiles
from dgl_hvgae.kernels.tensors import as_array, as_index
from dgl_hvgae.kernels.vectors import WIDTH
from dgl_hvgae.models.evidence.propagation.subgraphs import INPUTS, Subgraphs
from dgl_hvgae.source_propagation import SourcePropagation

EXCLUDED = -1e4


class PropagationNetwork(nn.Module):
    """A node starts with its inputs, its profile of relations in the whole graph, and a vector of the asked relation.

    The asking node gets a second such vector, which the layers carry outwards. A perceptron then scores each node.
    """

    def __init__(self, kinds: int, layers: int) -> None:
        super().__init__()
        self.inputs, self.readout = nn.Linear(INPUTS, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.profiles = nn.Parameter(0.1 * torch.randn(2 * kinds, WIDTH))
        # For every node, for the asking node, for the readout's bias and for its output: what all relations share, and
        # what each adds.
        self.shared = nn.Parameter(
            torch.stack([torch.zeros(WIDTH), torch.ones(WIDTH), torch.zeros(WIDTH), 0.1 * torch.randn(WIDTH)])
        )
        self.asked = nn.Parameter(torch.randn(kinds, 4, WIDTH) * torch.tensor([0.1, 1.0, 0.1, 0.0])[:, None])
        self.layers = SourcePropagation(kinds, layers)
        with torch.no_grad():
            self.layers.scales.mul_(0.5)

    def forward(self, subgraphs: Subgraphs) -> torch.Tensor:
        """(Q, M) logits. The asking node's stands for an answer outside the subgraph."""
        asked = self.asked[as_index(subgraphs.edges.queries, self.asked)]
        everyone, source, bias, output = (self.shared + asked * asked.new_tensor([1, 1, 1, 0.3])[:, None]).unbind(1)
        profiles = _Profiles.apply(self.profiles.cpu(), subgraphs.graph, subgraphs.members).to(asked.device)
        hidden = self.inputs(subgraphs.inputs.to(asked.device)) + profiles + everyone[:, None]
        hidden[:, 0] += source
        hidden = self.readout(self.layers.on_edges(subgraphs.edges, hidden.flatten(0, 1))[0]).view_as(hidden)
        logits = torch.bmm((hidden + bias[:, None]).relu_(), output[..., None])[..., 0]
        return logits.masked_fill(subgraphs.is_excluded.to(asked.device), EXCLUDED)


class _Profiles(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: torch.Tensor, graph: Adjacency, nodes: Ints) -> torch.Tensor:
        out = table.new_zeros(*nodes.shape, WIDTH)
        sum_profiles(graph, nodes.ravel(), as_array(table), out.numpy(), False)
        ctx.graph, ctx.nodes, ctx.shape = graph, nodes, table.shape
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        table = grad.new_zeros(ctx.shape)
        sum_profiles(ctx.graph, ctx.nodes.ravel(), table.numpy(), as_array(grad), True)
        return table, None, None
