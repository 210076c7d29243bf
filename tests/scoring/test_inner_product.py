from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.scoring import inner_product_top as top


@pytest.mark.parametrize("search", [top.best_by_tiles, partial(top.best_on_device, device=torch.device("cpu"))])
@pytest.mark.parametrize("k", [1, 20, 400])
@pytest.mark.parametrize("spread_of_lengths", [0, 2])
def test_the_search_finds_the_best_that_are_not_excluded(search, k, spread_of_lengths, monkeypatch):
    monkeypatch.setattr(top, "TILE_QUERIES", 16)
    monkeypatch.setattr(top, "TILE_CANDIDATES", 70)
    rng = np.random.default_rng(0)
    queries, candidates = (rng.standard_normal((rows, 5), np.float32) for rows in (37, 300))
    candidates *= rng.lognormal(0, spread_of_lengths, (300, 1))
    candidates[:, 0], queries[::3, 0] = abs(candidates[:, 0]), -50  # some queries have only negative scores
    excluded = rng.random((37, 300)) < np.linspace(0, 1, 37)[:, None]
    found = search(queries, candidates, k, sp.csr_matrix(excluded))
    assert found.shape == (37, k)
    for best, scores, is_excluded in zip(found, queries @ candidates.T, excluded, strict=True):
        order = np.argsort(-scores)
        assert sorted(best[best >= 0]) == sorted(order[~is_excluded[order]][:k])


def test_ties_go_to_the_lower_candidate_and_short_rows_are_padded():
    best, scores = best_in_rows(np.array([[1, 2, 1, 2, 1], [-np.inf, 0, -np.inf, -np.inf, 5]]), 3)
    assert best.tolist() == [[1, 3, 0], [4, 1, -1]] and scores.tolist() == [[2, 2, 1], [5, 0, -np.inf]]
