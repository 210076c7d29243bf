"""Scores, one softmax across relations and the weighted sum, in one pass over each node's edges.

`table` is (messages, heads, width), and its first rows are the nodes' own messages. `relations` gives each message's
row in `vectors`, which is (relations, 2, heads, width): a_r, split into the part for the receiver and for the sender.
A node's edges are never empty, and those of one relation mostly stand together. `out` has one head if heads are summed.
"""

import numpy as np
from numba import njit, prange

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.nn.kernels.lanes import add_scaled, clear, dot
from dgl_hvgae.nn.kernels.sums import RUN, SHARES


@njit(cache=True, nogil=True, error_model="numpy")
def _score_senders(first: int, table: Floats, relations: Ints, vectors: Floats, sent: Floats) -> None:
    _, heads, width = table.shape
    for message in range(first, min(first + RUN, len(table))):
        vector = (2 * relations[message] + 1) * heads
        for head in range(heads):
            sent[message, head] = dot(table, (message * heads + head) * width, vectors, (vector + head) * width, width)


@njit(cache=True, parallel=True, error_model="numpy")
def attend(
    indptr: Ints,
    messages: Ints,
    table: Floats,
    relations: Ints,
    vectors: Floats,
    slope: float,
    shift: Floats,
    sent: Floats,
    logits: Floats,
    weights: Floats,
    out: Floats,
) -> None:
    """Fill `logits` and `weights`, both (edges, heads), and `out`. `shift` is empty, or added to the logits."""
    _, heads, width = table.shape
    nodes, out_heads, _ = out.shape
    head_step, shifted = width * (out_heads > 1), len(shift) > 0
    for run in prange((len(table) + RUN - 1) // RUN):
        _score_senders(np.int64(run) * RUN, table, relations, vectors, sent)
    for share in prange(SHARES):
        for first in range(np.int64(share) * RUN, nodes, SHARES * RUN):
            for node in range(first, min(first + RUN, nodes)):
                start, stop = indptr[node], indptr[node + 1]
                clear(out, node * out_heads * width, out_heads * width)
                for head in range(heads):
                    relation, received, highest = -1, np.float32(0), np.float32(-np.inf)
                    for edge in range(start, stop):
                        if relations[messages[edge]] != relation:
                            relation = relations[messages[edge]]
                            vector = (2 * relation * heads + head) * width
                            received = dot(table, (node * heads + head) * width, vectors, vector, width)
                        logit = received + sent[messages[edge], head]
                        logit *= np.float32(1) if logit > 0 else np.float32(slope)
                        logits[edge, head] = logit
                        weights[edge, head] = logit + shift[edge, head] if shifted else logit
                        highest = max(highest, weights[edge, head])
                    total = np.float32(0)
                    for edge in range(start, stop):
                        weights[edge, head] = np.exp(weights[edge, head] - highest)
                        total += weights[edge, head]
                    for edge in range(start, stop):
                        weights[edge, head] /= total
                for edge in range(start, stop):
                    for head in range(heads):
                        at, source = node * out_heads * width + head * head_step, messages[edge] * heads + head
                        add_scaled(out, at, weights[edge, head], table, source * width, width)


@njit(cache=True, parallel=True, error_model="numpy")
def back_to_receivers(
    indptr: Ints,
    messages: Ints,
    table: Floats,
    relations: Ints,
    vectors: Floats,
    slope: float,
    logits: Floats,
    weights: Floats,
    grad_out: Floats,
    grad_logits: Floats,
    grad_scores: Floats,
    grad_table: Floats,
    grad_vectors: Floats,
) -> None:
    """Fill `grad_scores` (before the LeakyReLU) and start `grad_table`'s first rows and `grad_vectors`.

    `grad_logits` may be empty. `grad_vectors` has a copy of `vectors`' shape for each share, and starts as zeros.
    """
    _, heads, width = table.shape
    nodes, out_heads, _ = grad_out.shape
    head_step, penalised = width * (out_heads > 1), len(grad_logits) > 0
    for share in prange(SHARES):
        own_vectors = np.int64(share) * vectors.size
        for first in range(np.int64(share) * RUN, nodes, SHARES * RUN):
            for node in range(first, min(first + RUN, nodes)):
                start, stop = indptr[node], indptr[node + 1]
                clear(grad_table, node * heads * width, heads * width)
                for edge in range(start, stop):
                    for head in range(heads):
                        at, source = node * out_heads * width + head * head_step, messages[edge] * heads + head
                        grad_scores[edge, head] = dot(grad_out, at, table, source * width, width)
                for head in range(heads):
                    mean, received, own = np.float32(0), np.float32(0), (node * heads + head) * width
                    for edge in range(start, stop):
                        mean += weights[edge, head] * grad_scores[edge, head]
                    for edge in range(start, stop):
                        grad = weights[edge, head] * (grad_scores[edge, head] - mean)
                        if penalised:
                            grad += grad_logits[edge, head]
                        grad *= np.float32(1) if logits[edge, head] > 0 else np.float32(slope)
                        grad_scores[edge, head] = grad
                        received += grad
                        relation = relations[messages[edge]]
                        if edge + 1 == stop or relations[messages[edge + 1]] != relation:
                            vector = (2 * relation * heads + head) * width
                            add_scaled(grad_table, own, received, vectors, vector, width)
                            add_scaled(grad_vectors, own_vectors + vector, received, table, own, width)
                            received = np.float32(0)


@njit(cache=True, parallel=True, error_model="numpy")
def back_to_senders(
    indptr: Ints,
    receivers: Ints,
    edges: Ints,
    table: Floats,
    relations: Ints,
    vectors: Floats,
    weights: Floats,
    grad_out: Floats,
    grad_scores: Floats,
    grad_table: Floats,
    grad_vectors: Floats,
) -> None:
    """Finish `grad_table` and `grad_vectors`, over the transposed pattern."""
    count, heads, width = table.shape
    nodes, out_heads, _ = grad_out.shape
    head_step = width * (out_heads > 1)
    for share in prange(SHARES):
        own_vectors = np.int64(share) * vectors.size
        for first in range(np.int64(share) * RUN, count, SHARES * RUN):
            for message in range(first, min(first + RUN, count)):
                start, stop = indptr[message], indptr[message + 1]
                if message >= nodes:
                    clear(grad_table, message * heads * width, heads * width)
                for entry in range(start, stop):
                    for head in range(heads):
                        at, own = receivers[entry] * out_heads * width + head * head_step, message * heads + head
                        add_scaled(grad_table, own * width, weights[edges[entry], head], grad_out, at, width)
                for head in range(heads):
                    sent, own = np.float32(0), (message * heads + head) * width
                    for entry in range(start, stop):
                        sent += grad_scores[edges[entry], head]
                    vector = ((2 * relations[message] + 1) * heads + head) * width
                    add_scaled(grad_table, own, sent, vectors, vector, width)
                    add_scaled(grad_vectors, own_vectors + vector, sent, table, own, width)
