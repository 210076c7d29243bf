"""Message passing where each relation's transform is diagonal, so that no message is ever stored.

Features are (nodes, heads, width) and `scales` is (relations, heads, width). `weights` is (edges, heads), by edge id.
A row's entries of one relation mostly stand together, and are summed before the relation's scales are applied.
"""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, prange
from dgl_hvgae.kernels.simd import add_scaled, clear, dot, prefetch
from dgl_hvgae.kernels.sums import AHEAD, RUN

SHARES = 8  # each has its own copy of the scales' gradient, so the sums do not depend on the number of threads


@kernel(parallel=True, fastmath=True)
def add_messages(
    indptr: Ints,
    sources: Ints,
    edge_ids: Ints,
    relations: Ints,
    weights: Floats,
    feat: Floats,
    scales: Floats,
    out: Floats,
    is_first: bool,
) -> None:
    """out[i] += Σ weights[e] · scales[relation of e] ⊙ feat[source of e]. If `is_first`, `out` is set instead."""
    nodes, heads, width = out.shape
    size = heads * width
    flat_scales, flat_out = scales.reshape(-1, size), out.reshape(-1, size)
    for share in prange(SHARES):
        total = np.zeros(size, np.float32)
        for first in range(np.int64(share) * RUN, nodes, SHARES * RUN):
            for node in range(first, min(first + RUN, nodes)):
                if is_first:
                    clear(out, node * size, size)
                stop = indptr[node + 1]
                for entry in range(indptr[node], stop):
                    prefetch(feat, sources[min(entry + AHEAD, len(sources) - 1)] * size, size)
                    for head in range(heads):
                        at = head * width
                        add_scaled(total, at, weights[edge_ids[entry], head], feat, sources[entry] * size + at, width)
                    if entry + 1 == stop or relations[entry + 1] != relations[entry]:
                        scale, row = flat_scales[relations[entry]], flat_out[node]
                        for column in range(size):
                            row[column] += scale[column] * total[column]
                        clear(total, 0, size)


@kernel(parallel=True, fastmath=True)
def add_gradients(
    indptr: Ints,
    targets: Ints,
    edge_ids: Ints,
    relations: Ints,
    weights: Floats,
    feat: Floats,
    scales: Floats,
    grad_out: Floats,
    grad_weights: Floats,
    grad_feat: Floats,
    grad_scales: Floats,
    is_first: bool,
) -> None:
    """The backward pass of `add_messages`, with a row for each source.

    It fills `grad_weights` unless that is empty, and adds to `grad_scales` (SHARES, relations, heads · width).
    It adds to `grad_feat`, or sets it if `is_first`.
    """
    nodes, heads, width = feat.shape
    size, wants_weights = heads * width, len(grad_weights) > 0
    flat_scales, flat_feat, flat_grad = scales.reshape(-1, size), feat.reshape(-1, size), grad_feat.reshape(-1, size)
    for share in prange(SHARES):
        total, message = np.zeros(size, np.float32), np.empty(size, np.float32)
        for first in range(np.int64(share) * RUN, nodes, SHARES * RUN):
            for node in range(first, min(first + RUN, nodes)):
                if is_first:
                    clear(grad_feat, node * size, size)
                start, stop, values = indptr[node], indptr[node + 1], flat_feat[node]
                for entry in range(start, stop):
                    prefetch(grad_out, targets[min(entry + AHEAD, len(targets) - 1)] * size, size)
                    scale = flat_scales[relations[entry]]
                    if wants_weights and (entry == start or relations[entry - 1] != relations[entry]):
                        for column in range(size):
                            message[column] = scale[column] * values[column]
                    for head in range(heads):
                        at, edge = targets[entry] * size + head * width, edge_ids[entry]
                        add_scaled(total, head * width, weights[edge, head], grad_out, at, width)
                        if wants_weights:
                            grad_weights[edge, head] = dot(message, head * width, grad_out, at, width)
                    if entry + 1 == stop or relations[entry + 1] != relations[entry]:
                        row, grad_scale = flat_grad[node], grad_scales[share, relations[entry]]
                        for column in range(size):
                            row[column] += scale[column] * total[column]
                        for column in range(size):
                            grad_scale[column] += values[column] * total[column]
                        clear(total, 0, size)
