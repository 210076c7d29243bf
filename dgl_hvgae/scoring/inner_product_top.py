"""The k largest inner products of each query, without ever holding a whole row of scores."""

import numpy as np
import scipy.sparse as sp
import torch
from numba import njit, prange

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.scoring.scorer import blocks
from dgl_hvgae.scoring.select import offer

TILE_QUERIES, TILE_CANDIDATES = 256, 2048  # a tile of scores is still in the cache when the heaps read it


def best_by_tiles(queries: Floats, candidates: Floats, k: int, exclude: sp.csr_matrix) -> Ints:
    """(queries, k) in no order, padded with -1."""
    best, scores = np.full((len(queries), k), -1, np.int32), np.full((len(queries), k), -np.inf, np.float32)
    exclude = exclude.sorted_indices()
    indptr, excluded = exclude.indptr.astype(np.int64), exclude.indices.astype(np.int32)
    columns = [part.T.contiguous() for part in torch.from_numpy(candidates).split(TILE_CANDIDATES)]
    memory = torch.empty(TILE_QUERIES * TILE_CANDIDATES)
    for top in range(0, len(queries), TILE_QUERIES):
        span = slice(top, top + TILE_QUERIES)
        rows, starts, stops = torch.from_numpy(queries[span]), indptr[:-1][span].copy(), indptr[1:][span]
        for position, part in enumerate(columns):
            tile = torch.mm(rows, part, out=memory[: len(rows) * part.shape[1]].view(len(rows), part.shape[1]))
            _offer_tile(tile.numpy(), position * TILE_CANDIDATES, starts, stops, excluded, best[span], scores[span])
    return best


@njit(cache=True, parallel=True)
def _offer_tile(
    tile: Floats, first: int, starts: Ints, stops: Ints, excluded: Ints, best: Ints, scores: Floats
) -> None:
    for row in prange(len(tile)):
        while starts[row] < stops[row] and excluded[starts[row]] < first + tile.shape[1]:
            tile[row, excluded[starts[row]] - first] = -np.inf
            starts[row] += 1
        offer(tile[row], first, best[row], scores[row])


def best_on_device(queries: Floats, candidates: Floats, k: int, exclude: sp.csr_matrix, device: torch.device) -> Ints:
    """`best_by_tiles` with torch's operators alone."""
    best, columns = np.full((len(queries), k), -1, np.int32), torch.from_numpy(candidates).to(device).T
    for block in blocks(len(queries), len(candidates) // 16):  # a GPU wants larger blocks than a CPU
        scores, known = torch.from_numpy(queries[block]).to(device) @ columns, exclude[block].tocoo()
        scores[tuple(torch.from_numpy(ends).to(device).long() for ends in (known.row, known.col))] = -torch.inf
        values, found = scores.topk(min(k, len(candidates)))
        best[block, : found.shape[1]] = found.masked_fill(values.isinf(), -1).cpu().numpy()
    return best
