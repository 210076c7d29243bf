"""The fused sum of messages with diagonal transforms, over all relations and self loops of a graph."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.kernels.diagonal import SHARES, add_gradients, add_messages
from dgl_hvgae.kernels.tensors import as_array, unfilled
from dgl_hvgae.nn.message_index import EdgeIndex, EdgeType, MessageIndex


class _Term(NamedTuple):
    """One edge type or one type's self loops, with the positions of its operands among the function's tensors."""

    edges: EdgeIndex
    span: slice  # of the destination type's weights
    feat: int
    weights: int
    scales: int
    out: int


def diagonal_sums(
    index: MessageIndex,
    feat: Mapping[str, torch.Tensor],
    weights: Mapping[str, torch.Tensor],
    scales: Mapping[str | EdgeType, torch.Tensor],
) -> dict[str, torch.Tensor]:
    """Σ_j w_ij scales_r ⊙ h_j for each node type, as (destinations, D).

    `weights` is (incoming edges, heads) for each node type, and each head takes an equal part of the D columns.
    `scales` has (relations, D) for each edge type, and (D,) for each node type's self loop.
    """
    terms = list(_terms(index, list(feat), list(scales)))
    tensors = [*feat.values(), *(weights[name] for name in index.incoming), *scales.values()]
    return dict(zip(index.incoming, _DiagonalSums.apply(terms, *tensors), strict=True))


def _terms(index: MessageIndex, sources: list[str], scaled: list[str | EdgeType]) -> Iterator[_Term]:
    scales_at = {key: len(sources) + len(index.incoming) + position for position, key in enumerate(scaled)}
    for out, (name, incoming) in enumerate(index.incoming.items()):
        nodes, start = np.arange(incoming.size), 0
        loops = EdgeIndex(nodes, nodes, None, index.sources[name], incoming.size)
        for key, edges in [(name, loops), *incoming.edges.items()]:
            span, feat = slice(start, start + len(edges.source)), sources.index(name if edges is loops else key[0])
            if edges is loops or len(edges.source):
                yield _Term(edges, span, feat, len(sources) + out, scales_at[key], out)
            start = span.stop


def _by_heads(values: torch.Tensor, heads: int) -> Any:
    return as_array(values).reshape(-1, heads, values.shape[-1] // heads)


def _operands(term: _Term, tensors: Any, grouped: tuple[Any, Ints, Ints]) -> tuple[Any, ...]:
    (csr, edge_ids, members), weights = grouped, as_array(tensors[term.weights])[term.span]
    feat, scales = (_by_heads(tensors[at], weights.shape[1]) for at in (term.feat, term.scales))
    return csr.indptr, csr.columns, edge_ids, members, weights, feat, scales


class _DiagonalSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, terms: list[_Term], *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        tensors = tuple(tensor.contiguous() for tensor in tensors)
        outs: dict[int, torch.Tensor] = {}
        for term in terms:
            is_first = term.out not in outs
            if is_first:
                outs[term.out] = unfilled(term.edges.num_targets, tensors[term.feat].shape[1])
            out = _by_heads(outs[term.out], tensors[term.weights].shape[1])
            add_messages(*_operands(term, tensors, term.edges.by_target), out, is_first)
        ctx.terms = terms
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        return tuple(outs.values())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grad_outs: torch.Tensor | None) -> Any:
        tensors, grads = ctx.saved_tensors, {}
        given = [None if grad is None else grad.contiguous() for grad in grad_outs]
        for term in ctx.terms:
            if (grad_out := given[term.out]) is None:
                continue
            feat, weights, scales = (tensors[at] for at in (term.feat, term.weights, term.scales))
            is_first, heads = term.feat not in grads, weights.shape[1]
            if is_first:
                grads[term.feat] = unfilled(*feat.shape)
            if ctx.needs_input_grad[1 + term.weights] and term.weights not in grads:
                grads[term.weights] = torch.empty_like(weights)
            grad_weights = grads[term.weights][term.span] if term.weights in grads else weights.new_empty(0, heads)
            shares = scales.new_zeros(SHARES, scales.numel() // feat.shape[1], feat.shape[1])
            filled = grad_weights.numpy(), _by_heads(grads[term.feat], heads), shares.numpy()
            add_gradients(
                *_operands(term, tensors, term.edges.by_source), _by_heads(grad_out, heads), *filled, is_first
            )
            grads[term.scales] = shares.sum(0).view_as(scales)
        return None, *map(grads.get, range(len(tensors)))
