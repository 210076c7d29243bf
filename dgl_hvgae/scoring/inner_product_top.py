"""The k largest inner products of each query, without ever holding a whole row of scores."""

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.tile_top_k import offer_tile
from dgl_hvgae.scoring.scorer import blocks

TILE_QUERIES, TILE_CANDIDATES = 256, 2048  # a tile of scores is still in the cache when the heaps read it
ROUNDING = 1.001  # a float32 product may pass its bound by a little


def best_inner_products(
    queries: Floats, candidates: Floats, k: int, exclude: sp.csr_matrix, device: torch.device | None = None
) -> Ints:
    """The k best candidates of each query as (queries, k), in no order and padded with -1."""
    if device is not None and device.type == "cuda" and torch.cuda.is_initialized():  # not so in a forked process
        return best_on_device(queries, candidates, k, exclude, device)
    return best_by_tiles(queries, candidates, k, exclude)


def best_by_tiles(queries: Floats, candidates: Floats, k: int, exclude: sp.csr_matrix) -> Ints:
    """`best_inner_products` on the CPU.

    Long candidates come first. As q · c ≤ |q| |c|, a query is finished once the rest are too short to beat its kth.
    """
    best, scores = np.full((len(queries), k), -1, np.int32), np.full((len(queries), k), -np.inf, np.float32)
    reach, lengths = ROUNDING * np.linalg.norm(queries, axis=1), np.linalg.norm(candidates, axis=1)
    order = np.argsort(-lengths, kind="stable")
    exclude = exclude[:, order].sorted_indices()
    starts, stops = exclude.indptr[:-1].astype(np.int64), exclude.indptr[1:].astype(np.int64)
    excluded, unfinished = exclude.indices.astype(np.int32), np.arange(len(queries))
    memory = torch.empty(TILE_QUERIES * TILE_CANDIDATES)
    for first in range(0, len(order), TILE_CANDIDATES):
        unfinished = unfinished[reach[unfinished] * lengths[order[first]] > scores[unfinished, 0]]
        if not len(unfinished):
            break
        columns = torch.from_numpy(candidates[order[first : first + TILE_CANDIDATES]].T.copy())
        for top in range(0, len(unfinished), TILE_QUERIES):
            rows = unfinished[top : top + TILE_QUERIES]
            tile = memory[: len(rows) * columns.shape[1]].view(len(rows), -1)
            torch.mm(torch.from_numpy(queries[rows]), columns, out=tile)
            offer_tile(tile.numpy(), rows, first, starts, stops, excluded, best, scores)
    best[best >= 0] = order[best[best >= 0]]
    return best


def best_on_device(queries: Floats, candidates: Floats, k: int, exclude: sp.csr_matrix, device: torch.device) -> Ints:
    """`best_inner_products` with torch's operators alone."""
    best, columns = np.full((len(queries), k), -1, np.int32), torch.from_numpy(candidates).to(device).T
    for block in blocks(len(queries), len(candidates) // 16):  # a GPU wants larger blocks than a CPU
        scores, known = torch.from_numpy(queries[block]).to(device) @ columns, exclude[block].tocoo()
        scores[tuple(torch.from_numpy(ends).to(device).long() for ends in (known.row, known.col))] = -torch.inf
        values, found = scores.topk(min(k, len(candidates)))
        best[block, : found.shape[1]] = found.masked_fill(values.isinf(), -1).cpu().numpy()
    return best
