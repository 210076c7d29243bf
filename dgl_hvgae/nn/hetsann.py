"""Attention across all of a node's relations, plain and Bayesian."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import leaky_relu

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.kernels.tensors import as_index
from dgl_hvgae.nn.attention import Neighbourhoods, attend
from dgl_hvgae.nn.features import FeatureDict
from dgl_hvgae.nn.hgcn import Activation, NodeTensors, activated
from dgl_hvgae.nn.message_index import EdgeType, EdgeWeights, IncomingEdges, MessageIndex, relation_counts
from dgl_hvgae.nn.relation import (
    PartialSoftmax,
    RelationAttention,
    dense_only,
    merge_softmax,
    reset_attention,
    segment_logsumexp,
)
from dgl_hvgae.nn.transforms import LayerInput, RelationModules, check_diagonal, source_features

DROPPED = -1e4  # a bias that leaves an edge no weight, unless all of the node's edges get it
SMALLEST_DRAW = 1e-7
LogitBiases = Mapping[str, torch.Tensor | None]  # (incoming edges, H) for each node type


class AttentionWeights(NamedTuple):
    """Each head's weights, without gradients. Those that reach one node add up to 1."""

    edges: dict[EdgeType, torch.Tensor]  # (E, H, 1), in the order of the edge ids
    loops: dict[str, torch.Tensor]  # (N, H, 1)


class HetSANNConv(nn.Module):
    """HetSANN (Hong et al., 2020). For each head, over the neighbours j of i and i itself:

        η_ij = LeakyReLU(a_r · [W_self h_i ‖ W_r h_j]),  θ_ij = softmax_j(η_ij),  h_i' = f(Σ_j θ_ij W_r h_j)

    It is one softmax across all relations and the self loop, which the layer adds. `transforms` is a `HeteroGraphConv`
    with a `RelationAttention` for each edge type. `in_feats`, `edge_types`, `num_bases` and `diagonal` are as in
    `HGCNConv`; under `diagonal`, the heads share out the input's columns. `attn_drop` leaves edges out before the
    softmax. With `degree_prior`, log Â_ij is added to η, so that hubs start with as little say as in `HGCNConv`.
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
        diagonal: bool = False,
        degree_prior: bool = False,
    ) -> None:
        super().__init__()
        if diagonal:
            check_diagonal(in_feats, num_heads * out_feats)
        shared: dict[str, Any] = {"negative_slope": negative_slope, "num_bases": num_bases, "diagonal": diagonal}
        modules = {
            kind: RelationAttention(
                (in_feats[kind[0]], None), out_feats, num_heads, partial=True, num_relations=count, **shared
            )
            for kind, count in relation_counts(edge_types).items()
        }
        self.transforms = RelationModules(modules, in_feats, num_heads * out_feats, diagonal)
        self.loop_vectors = nn.Parameter(torch.empty(len(in_feats), 2, num_heads, out_feats))  # a_r of each self loop
        reset_attention(self.loop_vectors)
        self.num_heads, self.sum_heads, self.negative_slope = num_heads, sum_heads, negative_slope
        self.feat_drop, self.attn_drop, self.degree_prior = feat_drop, attn_drop, degree_prior
        self.activation = activation

    def reset_parameters(self) -> None:
        self.transforms.reset_parameters()
        reset_attention(self.loop_vectors)

    def vectors(self, key: str | EdgeType) -> torch.Tensor:
        """a_r as (relations, 2, H, out_feats), for an edge type or for a node type's self loop."""
        if isinstance(key, str):
            return self.loop_vectors[list(self.transforms.in_feats).index(key)][None]
        return self.transforms.mod_dict[key].vectors

    def forward(
        self, graph: Any, feat: LayerInput, get_attention: bool = False, edge_weight: EdgeWeights = None
    ) -> Any:
        """For each node type, (destinations, H, out_feats), or (destinations, out_feats) with `sum_heads`.

        With `get_attention`, a pair of that and the `AttentionWeights`. `edge_weight` maps edge types to factors (E,)
        on exp(η).
        """
        out, _, attention = self._attend(graph, feat, get_attention, edge_weight)
        return (out, attention) if get_attention else out

    def _attend(
        self, graph: Any, feat: LayerInput, get_attention: bool, edge_weight: EdgeWeights
    ) -> tuple[NodeTensors, NodeTensors, AttentionWeights | None]:
        """The output, each node type's η in any order, and the weights if they are wanted."""
        index, transforms = MessageIndex.of(graph), self.transforms
        sources = source_features(feat, index, transforms.in_feats, self.feat_drop * self.training)
        biases = {name: self._logit_bias(index, name, edge_weight) for name in index.incoming}
        if not transforms.can_fuse or any(bias is not None and bias.requires_grad for bias in biases.values()):
            out, logits = self._by_modules(graph, sources, index, biases)
        elif transforms.diagonal:
            logits = self._diagonal_logits(sources, index)
            sums = transforms.diagonal_sums(sources, index, _softmax(index, logits, biases))
            out = {name: values.unflatten(1, self.loop_vectors.shape[2:]) for name, values in sums.items()}
        else:
            out, logits = self._by_tables(sources, index, biases, in_edge_order=get_attention)
        if self.sum_heads:
            out = {name: heads.squeeze(1) if heads.shape[1] == 1 else heads.sum(1) for name, heads in out.items()}
        attention = _by_edge_type(index, _softmax(index, logits, biases)) if get_attention else None
        return activated(out, self.activation), logits, attention

    def _by_modules(
        self, graph: Any, sources: FeatureDict, index: MessageIndex, biases: LogitBiases
    ) -> tuple[NodeTensors, NodeTensors]:
        receivers, loops, by_edge_type = self.transforms.loop_messages(sources, index), {}, {}
        for name, incoming in index.incoming.items():
            messages, bias = receivers[name].unflatten(1, self.loop_vectors.shape[2:]), biases[name]
            loop_bias, parts = incoming.split(messages.new_zeros(len(incoming.targets), 1) if bias is None else bias)
            eta = leaky_relu((messages * self.vectors(name).sum(1)).sum(2, keepdim=True), self.negative_slope)
            loops[name] = PartialSoftmax(messages, eta + loop_bias[..., None], eta)
            by_edge_type.update(parts)
        received = self.transforms.call_modules(graph, (sources, receivers), by_edge_type)
        softmaxes = {name: [loop, *received.get(name, ())] for name, loop in loops.items()}
        logits = {name: torch.cat([part.logits for part in parts]).squeeze(2) for name, parts in softmaxes.items()}
        return {name: merge_softmax(parts) for name, parts in softmaxes.items()}, logits

    def _by_tables(
        self, sources: FeatureDict, index: MessageIndex, biases: LogitBiases, in_edge_order: bool
    ) -> tuple[NodeTensors, NodeTensors]:
        out, logits = {}, {}
        for name, table in self.transforms.message_tables(sources, index).items():
            incoming, bias = index.incoming[name], biases[name]
            csr, order = incoming.by_target
            vectors = [self.vectors(name), *map(self.vectors, incoming.edges)]
            hoods = Neighbourhoods(csr, _vector_rows(incoming, vectors), self.negative_slope, self.sum_heads)
            bias = None if bias is None else bias.index_select(0, as_index(order, bias))
            out[name], eta = attend(hoods, table.unflatten(1, vectors[0].shape[2:]), torch.cat(vectors), bias)
            logits[name] = torch.empty_like(eta).index_copy(0, as_index(order, eta), eta) if in_edge_order else eta
        return out, logits

    def _diagonal_logits(self, sources: FeatureDict, index: MessageIndex) -> NodeTensors:
        """As a · (scales ⊙ h) = (a ⊙ scales) · h, one product for each node type gives both terms of every η."""
        shape, transforms = self.loop_vectors.shape[2:], self.transforms
        probes: dict[str, dict[Any, torch.Tensor]] = {name: {} for name in sources}  # (relations, H, D) each
        for name in index.incoming:
            probes[name][name] = self.vectors(name).sum(1) * transforms.loop(name).view(shape)
        for kind in index.edges:
            probes[kind[2]][kind, 0] = self.vectors(kind)[:, 0] * transforms.loop(kind[2]).view(shape)
            probes[kind[0]][kind, 1] = self.vectors(kind)[:, 1] * transforms.mod_dict[kind].scales.unflatten(1, shape)
        terms: dict[Any, torch.Tensor] = {}  # (nodes, relations, H) each
        for name, by_key in probes.items():
            if by_key:
                columns = torch.block_diag(*torch.cat(list(by_key.values())).unbind(1))  # (H · probes, H · D)
                products = (dense_only(sources[name]) @ columns.T).unflatten(1, (shape[0], -1)).mT
                terms.update(zip(by_key, products.split(list(map(len, by_key.values())), 1), strict=True))
        logits = {}
        for name, incoming in index.incoming.items():
            parts = [terms[name][: incoming.size, 0]]
            for kind, edges in incoming.edges.items():
                transforms.mod_dict[kind].check_members(edges)
                received = _per_edge(terms[kind, 0], edges.target, edges.members)
                parts.append(received + _per_edge(terms[kind, 1], edges.source, edges.members))
            logits[name] = leaky_relu(torch.cat(parts), self.negative_slope)
        return logits

    def _logit_bias(self, index: MessageIndex, node_type: str, edge_weight: EdgeWeights) -> torch.Tensor | None:
        """What is added to η before the softmax."""
        incoming = index.incoming[node_type]
        shape = len(incoming.targets), self.num_heads
        prior = index.normalised[node_type] if self.degree_prior else incoming.represented
        factors = incoming.weighted(prior, edge_weight, self.loop_vectors)
        terms = self._noise(shape) + ([] if factors is None else [factors.log()[:, None].expand(shape)])
        return sum(terms[1:], terms[0]) if terms else None

    def _noise(self, shape: tuple[int, int]) -> list[torch.Tensor]:
        if self.training and self.attn_drop:
            return [self.loop_vectors.new_empty(shape).uniform_().lt_(self.attn_drop).mul_(DROPPED)]
        return []


class BayesianHetSANNConv(HetSANNConv):
    """`HetSANNConv` whose unnormalised weights are Weibull(k, λ) draws with the mean exp(η) (Fan et al., 2020).

    Normalised, they are softmax_j(η_ij + log(E) / k) with E ~ Exponential(1). Evaluation mode has no noise,
    unless `always_draws` is set. The prior of each weight is Gamma(alpha, beta).
    """

    def __init__(self, *args: Any, k: float = 10.0, alpha: float = 1e-17, beta: float = 1e-15, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.k, self.alpha, self.beta = k, alpha, beta
        self.always_draws = False

    def forward(
        self,
        graph: Any,
        feat: LayerInput,
        get_attention: bool = False,
        edge_weight: EdgeWeights = None,
        get_kl: bool = False,
    ) -> Any:
        """As in `HetSANNConv`. `get_kl` adds, as the last result, the KL from the prior summed over edges and heads."""
        out, logits, attention = self._attend(graph, feat, get_attention, edge_weight)
        results: list[Any] = [out, attention] if get_attention else [out]
        if get_kl:
            log_gamma = math.lgamma(1 + 1 / self.k)
            terms = (weibull_gamma_kl(self.k, eta - log_gamma, self.alpha, self.beta).sum() for eta in logits.values())
            results.append(sum(terms, self.loop_vectors.new_zeros(())))
        return tuple(results) if len(results) > 1 else out

    def _noise(self, shape: tuple[int, int]) -> list[torch.Tensor]:
        terms = super()._noise(shape)
        if self.training or self.always_draws:
            uniform = self.loop_vectors.new_empty(shape).uniform_().clamp_(SMALLEST_DRAW, 1 - SMALLEST_DRAW)
            terms.append(uniform.log_().neg_().log_().div_(self.k))
        return terms


def output_and_kl(layer: nn.Module, graph: Any, feat: LayerInput, **arguments: Any) -> tuple[NodeTensors, Any]:
    """Any layer's output, and the KL of its attention, which is 0 unless it is Bayesian and in training mode."""
    if isinstance(layer, BayesianHetSANNConv) and layer.training:
        return layer(graph, feat, get_kl=True, **arguments)
    return layer(graph, feat, **arguments), 0.0


def weibull_gamma_kl(k: float, log_scale: torch.Tensor, alpha: float, beta: float) -> torch.Tensor:
    """KL(Weibull(k, λ) ‖ Gamma(α, β)) for each log λ."""
    euler = np.euler_gamma
    constant = euler * alpha / k + math.log(k) - euler - 1 - alpha * math.log(beta) + math.lgamma(alpha)
    exponent = log_scale + (math.log(beta) + math.lgamma(1 + 1 / k))
    # Past a mean of e³⁰ times the prior's scale the penalty goes on in a straight line, and does not overflow.
    mean = exponent.clamp(max=30).exp() * (1 + (exponent - 30).relu())
    return mean - alpha * log_scale + constant


def _vector_rows(incoming: IncomingEdges, vectors: list[torch.Tensor]) -> Ints:
    """For each distinct message, the row of its a_r in the concatenated `vectors`."""
    parts, starts = [np.zeros(incoming.size, np.int32)], np.cumsum(list(map(len, vectors)))
    for edges, start in zip(incoming.edges.values(), starts, strict=False):
        members = edges.senders.members
        parts.append(np.full(edges.senders.size, start, np.int32) if members is None else start + members)
    return np.concatenate(parts, dtype=np.int32)


def _per_edge(terms: torch.Tensor, nodes: Ints, members: Ints | None) -> torch.Tensor:
    rows = nodes if members is None else nodes.astype(np.int64) * terms.shape[1] + members
    return terms.flatten(0, 1).index_select(0, as_index(rows, terms))


def _softmax(index: MessageIndex, logits: NodeTensors, biases: LogitBiases) -> NodeTensors:
    weights = {}
    for name, incoming in index.incoming.items():
        shifted = logits[name] if (bias := biases[name]) is None else logits[name] + bias
        targets = as_index(incoming.targets, shifted)
        weights[name] = (shifted - segment_logsumexp(shifted, targets, incoming.size).index_select(0, targets)).exp()
    return weights


def _by_edge_type(index: MessageIndex, weights: NodeTensors) -> AttentionWeights:
    found = AttentionWeights({}, {})
    for name, incoming in index.incoming.items():
        found.loops[name], parts = incoming.split(weights[name].detach()[..., None])
        found.edges.update(parts)
    return found
