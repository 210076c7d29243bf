"""All layers of `nn.SourcePropagation`, fused. One subgraph goes through every layer while it lies in the cache."""

from typing import Any, NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, prange
from dgl_hvgae.kernels.vectors import WIDTH, add_to, element, put, row, total, where_positive, zeros

EPSILON = np.float32(1e-5)  # of the layer norm
ONE, HALF, MEAN = np.float32(1), np.float32(0.5), np.float32(1 / WIDTH)
LOOP, BIAS, GAIN, SHIFT, NODE_VECTORS = range(5)
INPUT, MESSAGES, MIXED, NORMED, KEPT_STATES = range(5)


class SubgraphEdges(NamedTuple):
    """The edges of B subgraphs with n nodes in all, by receiver."""

    starts: Ints  # (B + 1,) int64: each subgraph's first node
    queries: Ints  # (B,) int64: the relation that each is asked
    indptr: Ints  # (n + 1,) int64
    senders: Ints  # (E,) int32, counted from the subgraph's first node
    relations: Ints  # (E,) int32
    weights: Any  # (E,) float32: a tensor for the module, and an array for the kernels


class Layers(NamedTuple):
    """The weights of L layers for R relations, or their gradients."""

    scales: Any  # (L, R, WIDTH)
    keys: Any  # (L, R, WIDTH)
    gates: Any  # (L, R, WIDTH)
    linear: Any  # (L, WIDTH, WIDTH)
    vectors: Any  # (L, NODE_VECTORS, WIDTH)


@kernel(parallel=True)
def propagate(
    edges: SubgraphEdges, layers: Layers, hidden: Floats, states: Floats, scales: Floats, attention: Floats, shares: int
) -> None:
    """Take `hidden` (n, WIDTH) through the layers in place, and fill `attention` (L, E).

    `states` (L n KEPT_STATES, WIDTH) and `scales` (L, n) keep what the gradients need. They may be empty.
    """
    for share in prange(shares):  # typed as signed and then as unsigned, which would compile the callee twice
        _forward(edges, layers, hidden, states, scales, attention, np.int64(share), shares)


@kernel(parallel=True)
def propagate_back(
    edges: SubgraphEdges,
    layers: Layers,
    grad: Floats,
    grad_weights: Floats,
    states: Floats,
    scales: Floats,
    attention: Floats,
    sums: Floats,
) -> None:
    """Take `grad` (n, WIDTH) back in place, and add to `grad_weights` (E,).

    Each thread adds the layers' gradients, flattened, to its row of `sums`.
    """
    for share in prange(len(sums)):
        _backward(edges, layers, grad, grad_weights, states, scales, attention, sums[share], np.int64(share), len(sums))


@kernel(error_model="numpy")
def _forward(
    edges: SubgraphEdges,
    layers: Layers,
    hidden: Floats,
    states: Floats,
    scales: Floats,
    attention: Floats,
    share: int,
    shares: int,
) -> None:
    starts, queries, indptr, senders, relations, weights = edges
    transforms, keys, gates, linear, vectors = layers
    depth, count, keeps = len(linear), transforms.shape[1], len(states) > 0
    if not keeps:
        states = np.empty((KEPT_STATES * _largest(starts), WIDTH), np.float32)
    for graph in range(share, len(queries), shares):
        first, size = starts[graph], starts[graph + 1] - starts[graph]
        for layer in range(depth):
            at = KEPT_STATES * (depth * first + layer * size) if keeps else 0
            table, node_vectors = layer * count, layer * NODE_VECTORS
            for node in range(size):
                for edge in range(np.uint64(indptr[first + node]), np.uint64(indptr[first + node + 1])):
                    logit = total(row(hidden, first + senders[edge]) * row(keys, table + relations[edge]))
                    attention[layer, edge] = HALF + HALF * logit / (ONE + abs(logit))
            for node in range(size):
                received = zeros()
                for edge in range(np.uint64(indptr[first + node]), np.uint64(indptr[first + node + 1])):
                    message = row(hidden, first + senders[edge]) * row(transforms, table + relations[edge])
                    received += attention[layer, edge] * weights[edge] * message
                state = row(hidden, first + node)
                if keeps:
                    put(states, at + INPUT * size + node, state)
                    put(states, at + MESSAGES * size + node, received)
                mixed = received * row(gates, table + queries[graph]) + state * row(vectors, node_vectors + LOOP)
                put(states, at + MIXED * size + node, mixed)
            normed = at + NORMED * size
            _multiply(states, at + MIXED * size, WIDTH, 1, size, WIDTH, linear, layer * WIDTH, states, normed, False)
            for node in range(size):
                value = row(states, normed + node) + row(vectors, node_vectors + BIAS)
                value = value - total(value) * MEAN
                scale = ONE / np.sqrt(total(value * value) * MEAN + EPSILON)
                value = value * scale
                if keeps:
                    put(states, normed + node, value)
                    scales[layer, first + node] = scale
                value = value * row(vectors, node_vectors + GAIN) + row(vectors, node_vectors + SHIFT)
                add_to(hidden, first + node, where_positive(value, value))


@kernel(error_model="numpy")
def _backward(
    edges: SubgraphEdges,
    layers: Layers,
    grad: Floats,
    grad_weights: Floats,
    states: Floats,
    scales: Floats,
    attention: Floats,
    sums: Floats,
    share: int,
    shares: int,
) -> None:
    starts, queries, indptr, senders, relations, weights = edges
    transforms, keys, gates, linear, vectors = layers
    depth, count, largest = len(linear), transforms.shape[1], _largest(starts)
    keys_at, gates_at, linear_at = depth * count, 2 * depth * count, 3 * depth * count
    vectors_at = linear_at + depth * WIDTH
    turned = np.ascontiguousarray(linear.transpose(0, 2, 1))
    grad_linear, grad_mixed = np.empty((largest, WIDTH), np.float32), np.empty((largest, WIDTH), np.float32)
    for graph in range(share, len(queries), shares):
        first, size = starts[graph], starts[graph + 1] - starts[graph]
        for layer in range(depth - 1, -1, -1):
            at, table, node_vectors = KEPT_STATES * (depth * first + layer * size), layer * count, layer * NODE_VECTORS
            for node in range(size):
                value, gain = row(states, at + NORMED * size + node), row(vectors, node_vectors + GAIN)
                back = where_positive(value * gain + row(vectors, node_vectors + SHIFT), row(grad, first + node))
                add_to(sums, vectors_at + node_vectors + SHIFT, back)
                add_to(sums, vectors_at + node_vectors + GAIN, back * value)
                back = back * gain
                back = (back - total(back) * MEAN - value * (total(back * value) * MEAN)) * scales[layer, first + node]
                add_to(sums, vectors_at + node_vectors + BIAS, back)
                put(grad_linear, node, back)
            mixed = at + MIXED * size
            _multiply(states, mixed, 1, WIDTH, WIDTH, size, grad_linear, 0, sums, linear_at + layer * WIDTH, True)
            _multiply(grad_linear, 0, WIDTH, 1, size, WIDTH, turned, layer * WIDTH, grad_mixed, 0, False)
            for node in range(size):
                back = row(grad_mixed, node)
                add_to(sums, vectors_at + node_vectors + LOOP, back * row(states, at + INPUT * size + node))
                add_to(sums, gates_at + table + queries[graph], back * row(states, at + MESSAGES * size + node))
                add_to(grad, first + node, back * row(vectors, node_vectors + LOOP))
                back = back * row(gates, table + queries[graph])
                for edge in range(np.uint64(indptr[first + node]), np.uint64(indptr[first + node + 1])):
                    sender, relation, gate = senders[edge], table + relations[edge], attention[layer, edge]
                    state, sent = row(states, at + INPUT * size + sender), back * row(transforms, relation)
                    slope, effect = ONE - abs(gate + gate - ONE), total(sent * state)
                    logit, weight = effect * weights[edge] * HALF * slope * slope, gate * weights[edge]
                    grad_weights[edge] += effect * gate
                    add_to(sums, relation, back * state * weight)
                    add_to(sums, keys_at + relation, state * logit)
                    add_to(grad, first + sender, sent * weight + row(keys, relation) * logit)


@kernel
def _largest(starts: Ints) -> int:
    largest = 0
    for graph in range(len(starts) - 1):
        largest = max(largest, starts[graph + 1] - starts[graph])
    return largest


@kernel
def _multiply(
    left: Floats,
    left_at: int,
    row_step: int,
    column_step: int,
    rows: int,
    columns: int,
    right: Floats,
    right_at: int,
    out: Floats,
    out_at: int,
    adds: bool,
) -> None:
    """out[out_at:] = left[left_at:] @ right[right_at:], two rows at a time. The steps let `left` be transposed."""
    for upper in range(0, rows, 2):
        lower = min(upper + 1, rows - 1)
        one, other = (row(out, out_at + upper), row(out, out_at + lower)) if adds else (zeros(), zeros())
        for column in range(columns):
            start, factor = left_at * WIDTH + column * column_step, row(right, right_at + column)
            one += element(left, start + upper * row_step) * factor
            other += element(left, start + lower * row_step) * factor
        put(out, out_at + upper, one)
        put(out, out_at + lower, other)
