"""Attention across all of a node's relations, plain and Bayesian."""

import math
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.nn.attention import Attended, Neighbourhoods, attend
from dgl_hvgae.nn.backend import as_index
from dgl_hvgae.nn.hgcn import Activation
from dgl_hvgae.nn.transforms import LayerInput, Transforms, source_features
from dgl_hvgae.nn.wiring import EdgeType, Inbox, Wiring, relation_counts, wiring_of

DROPPED = -1e4  # a shift that leaves an edge no weight, unless all of the node's edges get it
SMALLEST_DRAW = 1e-7


class AttentionWeights(NamedTuple):
    """Each head's weights, without gradients. Those that reach one node add up to 1."""

    edges: dict[EdgeType, torch.Tensor]  # (E, H, 1), in the order of the edge ids
    loops: dict[str, torch.Tensor]  # (N, H, 1)


class HetSANNConv(nn.Module):
    """HetSANN (Hong et al., 2020). For each head, over the neighbours j of i and i itself:

        η_ij = LeakyReLU(a_r · [W_self h_i ‖ W_r h_j]),  θ_ij = softmax_j(η_ij),  h_i' = f(Σ_j θ_ij W_r h_j)

    It is one softmax across all relations and the self loop, which the layer adds. `in_feats`, `edge_types` and
    `num_bases` are as in `HGCNConv`. `attn_drop` leaves edges out before the softmax.
    """

    def __init__(
        self,
        in_feats: Mapping[str, int],
        out_feats: int,
        edge_types: Mapping[EdgeType, int] | list[EdgeType],
        num_heads: int = 1,
        *,
        sum_heads: bool = False,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        activation: Activation = None,
        num_bases: int = 8,
    ) -> None:
        super().__init__()
        counts = relation_counts(edge_types)
        self.transforms = Transforms(in_feats, num_heads * out_feats, counts, num_bases)
        # The first row in `vectors` of each self loop and each edge type.
        starts = list(accumulate([1] * len(in_feats) + list(counts.values()), initial=0))
        self.first_vector: dict[str | EdgeType, int] = dict(zip([*in_feats, *counts], starts, strict=False))
        self.vectors = nn.Parameter(torch.empty(starts[-1], 2, num_heads, out_feats))
        self.sum_heads, self.negative_slope, self.activation = sum_heads, negative_slope, activation
        self.feat_drop, self.attn_drop = feat_drop, attn_drop
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.transforms.reset_parameters()
        bound = math.sqrt(6 / (2 * self.vectors.shape[-1] + 1))  # Glorot's, for each a_r
        nn.init.uniform_(self.vectors, -bound, bound)

    def forward(self, graph: Any, feat: LayerInput, get_attention: bool = False) -> Any:
        """For each node type, (destinations, H, out_feats), or (destinations, out_feats) with `sum_heads`.

        With `get_attention`, a pair of that and the `AttentionWeights`.
        """
        wiring = wiring_of(graph)
        attended = self._attend(graph, feat, wiring)
        out = {name: result.out.squeeze(1) if self.sum_heads else result.out for name, result in attended.items()}
        if self.activation:
            out = {name: self.activation(values) for name, values in out.items()}
        return (out, _by_edge_id(wiring, attended)) if get_attention else out

    def _attend(self, graph: Any, feat: LayerInput, wiring: Wiring) -> dict[str, Attended]:
        sources = source_features(feat, wiring, self.transforms.in_feats, self.feat_drop * self.training)
        attended = {}
        for name, table in self.transforms(graph, sources, wiring).items():
            inbox = wiring.inboxes[name]
            hoods = Neighbourhoods(inbox.pattern, self._relations(name, inbox), self.negative_slope, self.sum_heads)
            shifts = self._shifts(inbox, (len(inbox.order), self.vectors.shape[2]))
            shift = sum(shifts[1:], shifts[0]) if shifts else None
            attended[name] = attend(hoods, table.unflatten(1, self.vectors.shape[2:]), self.vectors, shift)
        return attended

    def _relations(self, node_type: str, inbox: Inbox) -> Ints:
        parts = [np.full(inbox.size, self.first_vector[node_type], np.int32)]
        for kind, edges in inbox.edges.items():
            count, _, members = edges.senders
            parts.append(self.first_vector[kind] + (np.zeros(count, np.int32) if members is None else members))
        return np.concatenate(parts, dtype=np.int32)

    def _shifts(self, inbox: Inbox, shape: tuple[int, int]) -> list[torch.Tensor]:
        """What is added to η before the softmax."""
        shifts = []
        if inbox.represented is not None:
            shifts.append(inbox.represented.to(self.vectors).log()[:, None].expand(shape))
        if self.training and self.attn_drop:
            shifts.append(self.vectors.new_empty(shape).uniform_().lt_(self.attn_drop).mul_(DROPPED))
        return shifts


class BayesianHetSANNConv(HetSANNConv):
    """`HetSANNConv` whose unnormalised weights are Weibull(k, λ) draws with the mean exp(η) (Fan et al., 2020).

    Normalised, they are softmax_j(η_ij + log(E) / k) with E ~ Exponential(1). Evaluation mode has no noise,
    unless `always_draws` is set. After a call in training mode, `take_kl()` gives its divergence from the
    Gamma(alpha, beta) prior.
    """

    def __init__(self, *args: Any, k: float = 10.0, alpha: float = 1e-17, beta: float = 1e-15, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.k, self.alpha, self.beta = k, alpha, beta
        self.always_draws = False
        self._logits: list[torch.Tensor] = []

    def take_kl(self) -> torch.Tensor:
        """The KL of the last call in training mode, summed over edges and heads. It can be taken once."""
        logits, self._logits = self._logits, []
        log_gamma = math.lgamma(1 + 1 / self.k)
        parts = (weibull_gamma_kl(self.k, values - log_gamma, self.alpha, self.beta).sum() for values in logits)
        return sum(parts, self.vectors.new_zeros(()))

    def _attend(self, graph: Any, feat: LayerInput, wiring: Wiring) -> dict[str, Attended]:
        attended = super()._attend(graph, feat, wiring)
        self._logits = [result.logits for result in attended.values()] if self.training else []
        return attended

    def _shifts(self, inbox: Inbox, shape: tuple[int, int]) -> list[torch.Tensor]:
        shifts = super()._shifts(inbox, shape)
        if self.training or self.always_draws:
            uniform = self.vectors.new_empty(shape).uniform_().clamp_(SMALLEST_DRAW, 1 - SMALLEST_DRAW)
            shifts.append(uniform.log_().neg_().log_().div_(self.k))
        return shifts


def weibull_gamma_kl(k: float, log_scale: torch.Tensor, alpha: float, beta: float) -> torch.Tensor:
    """KL(Weibull(k, λ) ‖ Gamma(α, β)) for each log λ."""
    euler = np.euler_gamma
    constant = euler * alpha / k + math.log(k) - euler - 1 - alpha * math.log(beta) + math.lgamma(alpha)
    exponent = log_scale + (math.log(beta) + math.lgamma(1 + 1 / k))
    # Past a mean of e³⁰ times the prior's scale the penalty goes on in a straight line, and does not overflow.
    mean = exponent.clamp(max=30).exp() * (1 + (exponent - 30).relu())
    return mean - alpha * log_scale + constant


def _by_edge_id(wiring: Wiring, attended: Mapping[str, Attended]) -> AttentionWeights:
    found = AttentionWeights({}, {})
    for name, inbox in wiring.inboxes.items():
        weights = attended[name].weights
        restored = torch.empty_like(weights).index_copy_(0, as_index(inbox.order, weights), weights)[..., None]
        found.loops[name], *parts = restored.split([inbox.size, *(len(edges.source) for edges in inbox.edges.values())])
        found.edges.update(zip(inbox.edges, parts, strict=True))
    return found
