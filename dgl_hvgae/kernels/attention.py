"""Scores, one softmax across relations and the weighted sum, in one pass over each node's edges.

`table` is (messages, heads, width), and its first rows are the nodes' own messages. `relations` gives each message's
row in `vectors`, which is (relations, 2, heads, width): a_r, split into the part for the receiver and for the sender.
A node's edges are never empty, and those of one relation mostly stand together. `out` has one head if heads are summed.
"""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, prange
from dgl_hvgae.kernels.simd import add_scaled, clear, dot, prefetch
from dgl_hvgae.kernels.sums import AHEAD, RUN, SHARES


@kernel(parallel=True, error_model="numpy")
def attend(
    indptr: Ints,
    messages: Ints,
    table: Floats,
    relations: Ints,
    vectors: Floats,
    slope: float,
    shift: Floats,
    logits: Floats,
    weights: Floats,
    out: Floats,
) -> None:
    """Fill `logits` and `weights`, both (edges, heads), and `out`. `shift` is empty, or added to the logits."""
    _, heads, width = table.shape
    nodes, out_heads, _ = out.shape
    row, head_step, shifted = heads * width, width * (out_heads > 1), len(shift) > 0
    for share in prange(SHARES):
        received, highest, total = np.empty(heads, np.float32), np.empty(heads, np.float32), np.empty(heads, np.float32)
        for first in range(np.int64(share) * RUN, nodes, SHARES * RUN):
            for node in range(first, min(first + RUN, nodes)):
                start, stop, relation = indptr[node], indptr[node + 1], -1
                for head in range(heads):
                    highest[head], total[head] = -np.inf, 0
                for edge in range(start, stop):
                    prefetch(table, messages[min(edge + AHEAD, len(messages) - 1)] * row, row)
                    message = messages[edge]
                    if relations[message] != relation:
                        relation = relations[message]
                        for head in range(heads):
                            at = head * width
                            received[head] = dot(table, node * row + at, vectors, 2 * relation * row + at, width)
                    for head in range(heads):
                        at = head * width
                        logit = received[head] + dot(
                            table, message * row + at, vectors, (2 * relation + 1) * row + at, width
                        )
                        logit = max(logit, np.float32(0)) + np.float32(slope) * min(logit, np.float32(0))
                        logits[edge, head] = logit
                        weights[edge, head] = logit + shift[edge, head] if shifted else logit
                        highest[head] = max(highest[head], weights[edge, head])
                for edge in range(start, stop):
                    for head in range(heads):
                        weights[edge, head] = np.exp(weights[edge, head] - highest[head])
                        total[head] += weights[edge, head]
                clear(out, node * out_heads * width, out_heads * width)
                for edge in range(start, stop):
                    for head in range(heads):
                        weight = weights[edge, head] = weights[edge, head] / total[head]
                        at = node * out_heads * width + head * head_step
                        add_scaled(out, at, weight, table, messages[edge] * row + head * width, width)


@kernel(parallel=True, error_model="numpy")
def back_to_receivers(
    indptr: Ints,
    messages: Ints,
    table: Floats,
    relations: Ints,
    vectors: Floats,
    slope: float,
    logits: Floats,
    grad_logits: Floats,
    weights: Floats,
    grad_out: Floats,
    grad_scores: Floats,
    grad_table: Floats,
    grad_vectors: Floats,
) -> None:
    """Fill `grad_scores` (before the LeakyReLU) and `grad_vectors`, and start `grad_table`'s first rows.

    `grad_logits` may be empty. `grad_vectors` has a copy of `vectors`' shape for each share, and starts as zeros.
    """
    _, heads, width = table.shape
    nodes, out_heads, _ = grad_out.shape
    row, head_step, penalised = heads * width, width * (out_heads > 1), len(grad_logits) > 0
    for share in prange(SHARES):
        share_start, mean, received = (
            np.int64(share) * vectors.size,
            np.empty(heads, np.float32),
            np.zeros(heads, np.float32),
        )
        for first in range(np.int64(share) * RUN, nodes, SHARES * RUN):
            for node in range(first, min(first + RUN, nodes)):
                start, stop, incoming = indptr[node], indptr[node + 1], node * out_heads * width
                for head in range(heads):
                    mean[head] = 0
                for edge in range(start, stop):
                    prefetch(table, messages[min(edge + AHEAD, len(messages) - 1)] * row, row)
                    for head in range(heads):
                        grad = dot(
                            grad_out, incoming + head * head_step, table, messages[edge] * row + head * width, width
                        )
                        grad_scores[edge, head] = grad
                        mean[head] += weights[edge, head] * grad
                clear(grad_table, node * row, row)
                for edge in range(start, stop):
                    vector = 2 * relations[messages[edge]] * row
                    for head in range(heads):
                        grad, at = weights[edge, head] * (grad_scores[edge, head] - mean[head]), head * width
                        if penalised:
                            grad += grad_logits[edge, head]
                        grad *= np.float32(slope) + np.float32(1 - slope) * np.float32(logits[edge, head] > 0)
                        grad_scores[edge, head] = grad
                        received[head] += grad
                        add_scaled(
                            grad_vectors, share_start + vector + row + at, grad, table, messages[edge] * row + at, width
                        )
                    if edge + 1 == stop or relations[messages[edge + 1]] != relations[messages[edge]]:
                        for head in range(heads):
                            node_at, at = node * row + head * width, vector + head * width
                            add_scaled(grad_table, node_at, received[head], vectors, at, width)
                            add_scaled(grad_vectors, share_start + at, received[head], table, node_at, width)
                            received[head] = 0


@kernel(parallel=True, error_model="numpy")
def back_to_senders(
    indptr: Ints,
    receivers: Ints,
    edges: Ints,
    relations: Ints,
    vectors: Floats,
    weights: Floats,
    grad_out: Floats,
    grad_scores: Floats,
    grad_table: Floats,
) -> None:
    """Finish `grad_table`, over the transposed pattern."""
    count, heads, width = grad_table.shape
    nodes, out_heads, _ = grad_out.shape
    row, out_row, head_step = heads * width, out_heads * width, width * (out_heads > 1)
    for share in prange(SHARES):
        sent = np.zeros(heads, np.float32)
        for first in range(np.int64(share) * RUN, count, SHARES * RUN):
            for message in range(first, min(first + RUN, count)):
                if message >= nodes:
                    clear(grad_table, message * row, row)
                for entry in range(indptr[message], indptr[message + 1]):
                    later = min(entry + AHEAD, len(edges) - 1)
                    prefetch(grad_out, receivers[later] * out_row, out_row)
                    prefetch(weights, edges[later] * heads, heads)
                    prefetch(grad_scores, edges[later] * heads, heads)
                    for head in range(heads):
                        at, weight = receivers[entry] * out_row + head * head_step, weights[edges[entry], head]
                        add_scaled(grad_table, message * row + head * width, weight, grad_out, at, width)
                        sent[head] += grad_scores[edges[entry], head]
                for head in range(heads):
                    at = (2 * relations[message] + 1) * row + head * width
                    add_scaled(grad_table, message * row + head * width, sent[head], vectors, at, width)
                    sent[head] = 0
