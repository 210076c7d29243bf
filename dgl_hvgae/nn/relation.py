"""The module of one relation, for use alone or in a `dgl.nn.HeteroGraphConv`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import leaky_relu

from dgl_hvgae.compat import dgl
from dgl_hvgae.errors import InputError
from dgl_hvgae.kernels.tensors import as_index
from dgl_hvgae.nn.csr import CSRIndex
from dgl_hvgae.nn.features import NodeFeatures, as_features, first_rows
from dgl_hvgae.nn.message_index import MEMBER, EdgeIndex, Senders
from dgl_hvgae.nn.products import weighted_sum

RelationInput = NodeFeatures | tuple[NodeFeatures, NodeFeatures]
EdgeValues = torch.Tensor | str | None  # a row for each edge, or the name of the field of `edata` that holds them
NO_EDGE = -1e30  # the log of an empty sum; -inf would give NaN gradients


class RelationModule(nn.Module):
    """The transform W_r h_j that `RelationConv` and `RelationAttention` share.

    With `num_relations` above 1, the edge type bundles that many relations, and `edata[MEMBER]` holds each edge's. They
    share bases: W_r = Σ_b coefficients[r, b] · bases[:, b]. With `diagonal`, each has a vector: W_r = diag(scales[r]).
    """

    def __init__(self, in_feats: int, out_feats: int, num_relations: int, num_bases: int, diagonal: bool) -> None:
        super().__init__()
        self.num_relations, self.diagonal = num_relations, diagonal
        if diagonal:
            if in_feats != out_feats:
                raise InputError(f"A diagonal transform keeps the width; got {in_feats} in and {out_feats} out.")
            self.scales = nn.Parameter(torch.empty(num_relations, out_feats))
        elif num_relations == 1:
            self.weight = nn.Parameter(torch.empty(in_feats, out_feats))
        else:
            self.bases = nn.Parameter(torch.empty(in_feats, min(num_relations, num_bases), out_feats))
            self.coefficients = nn.Parameter(torch.empty(num_relations, self.bases.shape[1]))

    def reset_parameters(self) -> None:
        if self.diagonal:
            nn.init.ones_(self.scales)
        elif self.num_relations == 1:
            nn.init.xavier_uniform_(self.weight)
        else:
            in_feats, num_bases, out_feats = self.bases.shape
            nn.init.normal_(self.bases, std=(2 / (in_feats + out_feats)) ** 0.5)
            # The relations start nearly alike. With independent matrices their messages cancel, and learning stalls.
            nn.init.normal_(self.coefficients, std=0.25 * num_bases**-0.5)
            self.coefficients.data[:, 0] += 1

    def check_members(self, edges: EdgeIndex) -> None:
        members = edges.members
        if members is None and self.num_relations > 1:
            raise InputError(f"An edge type that bundles relations needs edata[{MEMBER!r}].")
        if members is not None and len(members) and not 0 <= members.min() <= members.max() < self.num_relations:
            raise InputError(f"edata[{MEMBER!r}] must hold numbers from 0 to {self.num_relations - 1}.")

    def transform(self, feat: NodeFeatures, senders: Senders) -> torch.Tensor:
        """W_r h_j for each of `senders`, as (senders.size, out_feats)."""
        if self.diagonal:
            scales = self.scales if senders.members is None else self.scales[as_index(senders.members, self.scales)]
            return dense_only(senders.rows_of(feat)) * scales
        if self.num_relations == 1:
            return senders.rows_of(feat) @ self.weight
        assert senders.nodes is not None and senders.members is not None
        _, num_bases, out_feats = self.bases.shape
        projected = (feat @ self.bases.flatten(1)).view(-1, out_feats)
        columns = (senders.nodes[:, None] * num_bases + np.arange(num_bases)).ravel()
        mixing = CSRIndex(np.arange(senders.size + 1) * num_bases, columns, len(projected))
        coefficients = self.coefficients.index_select(0, as_index(senders.members, projected))
        return weighted_sum(mixing, coefficients.ravel(), projected)

    def messages(self, graph: Any, feat: NodeFeatures) -> tuple[Any, torch.Tensor, torch.Tensor | None]:
        """A graph with the same edges whose sources are the distinct messages, those messages, and their relations."""
        count = graph.num_src_nodes()
        if len(feat) != count:
            raise InputError(f"The features must have a row for each of the {count} source nodes; got {len(feat)}.")
        if self.num_relations == 1:
            return graph, self.transform(feat, Senders(count, None, None, np.empty(0, int))), None
        edges = EdgeIndex.of(graph, graph.canonical_etypes[0], count, graph.num_dst_nodes())
        self.check_members(edges)
        senders = edges.senders
        table = self.transform(feat, senders)
        ends = as_index(senders.of_edge, table), as_index(edges.target, table)
        block = dgl.create_block(ends, senders.size, edges.num_targets, device=table.device)
        return block, table, None if senders.members is None else as_index(senders.members, table)


class RelationConv(RelationModule):
    """One relation's part of a graph convolution: h_i' = Σ_j w_ij W_r h_j, over the edges j → i.

    It adds no self loop and no normalisation, which depend on the other relations: `HGCNConv` gives Â as w.
    """

    def __init__(
        self, in_feats: int, out_feats: int, *, num_relations: int = 1, num_bases: int = 8, diagonal: bool = False
    ) -> None:
        super().__init__(in_feats, out_feats, num_relations, num_bases, diagonal)
        self.reset_parameters()

    def forward(self, graph: Any, feat: RelationInput, edge_weight: EdgeValues = None) -> torch.Tensor:
        """From (sources, in_feats) and the optional w (E,) to (destinations, out_feats). No edge gives zeros."""
        weights = _edge_values(graph, edge_weight)
        graph, messages, _ = self.messages(graph, as_features(feat[0] if isinstance(feat, tuple) else feat))
        if weights is None:
            return dgl.ops.copy_u_sum(graph, messages)
        return dgl.ops.u_mul_e_sum(graph, messages, weights.to(messages).reshape(-1, 1))


class PartialSoftmax(NamedTuple):
    """Attention over some of each node's edges. `merge_softmax` joins several into one softmax over all of them."""

    out: torch.Tensor  # (N, H, D): Σ_j θ_ij W_r h_j, with θ normalised over these edges alone
    log_total: torch.Tensor  # (N, H, 1): the log of the sum that θ was divided by
    logits: torch.Tensor  # (E, H, 1): η, without `logit_bias`


class RelationAttention(RelationModule):
    """One relation's part of HetSANN. For each head, over the edges j → i:

        η_ij = LeakyReLU(a_r · [W_self h_i ‖ W_r h_j]),  θ_ij = softmax_j(η_ij),  h_i' = Σ_j θ_ij W_r h_j

    `in_feats` is one width, or those of the sources and the destinations. If the second is None, the module has no
    W_self, and the destinations' features are W_self h_i already, as (destinations, H · out_feats).

    With `partial`, it returns a `PartialSoftmax`, so that `HeteroGraphConv(modules, aggregate=merge_softmax)` takes one
    softmax across all relations.
    """

    def __init__(
        self,
        in_feats: int | tuple[int, int | None],
        out_feats: int,
        num_heads: int = 1,
        *,
        partial: bool = False,
        negative_slope: float = 0.2,
        num_relations: int = 1,
        num_bases: int = 8,
        diagonal: bool = False,
    ) -> None:
        source_feats, target_feats = in_feats if isinstance(in_feats, tuple) else (in_feats, in_feats)
        super().__init__(source_feats, num_heads * out_feats, num_relations, num_bases, diagonal)
        self.partial, self.negative_slope = partial, negative_slope
        self.self_weight = nn.Parameter(torch.empty(target_feats, num_heads * out_feats)) if target_feats else None
        self.vectors = nn.Parameter(torch.empty(num_relations, 2, num_heads, out_feats))  # a_r, in its two halves
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.self_weight is not None:
            nn.init.xavier_uniform_(self.self_weight)
        reset_attention(self.vectors)

    def forward(self, graph: Any, feat: RelationInput, logit_bias: EdgeValues = None) -> torch.Tensor | PartialSoftmax:
        """(destinations, H, out_feats). `logit_bias` (E,) or (E, H) is added to η. No edge gives zeros."""
        bias, count, shape = _edge_values(graph, logit_bias), graph.num_dst_nodes(), self.vectors.shape[2:]
        source, target = map(as_features, feat if isinstance(feat, tuple) else (feat, feat))
        target = first_rows(target, count)
        receivers = (dense_only(target) if self.self_weight is None else target @ self.self_weight).unflatten(1, shape)
        graph, messages, members = self.messages(graph, source)
        messages = messages.unflatten(1, shape)
        # a · [x ‖ y] = a₀ · x + a₁ · y, so nothing as wide as a message is stored for an edge.
        sent = (messages * (self.vectors[:, 1] if members is None else self.vectors[members, 1])).sum(2)
        senders, targets = (end.long() for end in graph.edges())
        received = torch.einsum("nhd,rhd->nrh", receivers, self.vectors[:, 0])
        logits = sent[senders] + received[targets, 0 if members is None else members[senders]]
        logits = leaky_relu(logits, self.negative_slope)[..., None]
        shifted = logits if bias is None else logits + (bias[:, None] if bias.dim() == 1 else bias)[..., None]
        out = dgl.ops.u_mul_e_sum(graph, messages, dgl.ops.edge_softmax(graph, shifted) if len(shifted) else shifted)
        return PartialSoftmax(out, segment_logsumexp(shifted, targets, count), logits) if self.partial else out


def merge_softmax(parts: Sequence[PartialSoftmax], node_type: str | None = None) -> torch.Tensor:
    """The result (N, H, D) of one softmax over the edges of all `parts`. It is an `aggregate` for `HeteroGraphConv`."""
    shares = torch.stack([part.log_total for part in parts]).softmax(0)
    terms = [share * part.out for share, part in zip(shares, parts, strict=True)]
    return sum(terms[1:], terms[0])


def segment_logsumexp(values: torch.Tensor, segments: torch.Tensor, count: int) -> torch.Tensor:
    """log Σ exp over the rows of `values` that `segments` gives each of `count` nodes."""
    peaks = values.new_full((count, *values.shape[1:]), NO_EDGE)
    peaks.scatter_reduce_(0, segments.view(-1, *[1] * (values.dim() - 1)).expand_as(values), values.detach(), "amax")
    totals = torch.zeros_like(peaks).index_add(0, segments, (values - peaks.index_select(0, segments)).exp())
    return peaks + totals.clamp_min(0.5).log()  # a node with an edge has a total of 1 or more


def reset_attention(vectors: torch.Tensor) -> None:
    """Glorot's initialisation for each a_r in `vectors` (relations, 2, H, D)."""
    bound = math.sqrt(6 / (2 * vectors.shape[-1] + 1))
    nn.init.uniform_(vectors, -bound, bound)


def dense_only(feat: NodeFeatures) -> torch.Tensor:
    if not isinstance(feat, torch.Tensor):
        raise InputError("Features that are not multiplied by a matrix, as under diagonal=True, must be dense.")
    return feat


def _edge_values(graph: Any, values: EdgeValues) -> torch.Tensor | None:
    return graph.edata[values] if isinstance(values, str) else values
