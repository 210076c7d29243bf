from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp

from dgl_hvgae.kernels import path_search as search
from dgl_hvgae.kernels.path_search import damped, strongest_walks


@pytest.mark.parametrize("length", [1, 2, 3])
def test_walks_equal_those_found_by_trying_all(length):
    rng, size = np.random.default_rng(length), 24
    dense = rng.random((length, size, size)) * (rng.random((length, size, size)) < 0.12)
    dense[:, 3] = 1 + rng.random((length, size))  # a hub, whose row is searched and not scanned
    steps = [damped(sp.csr_matrix(own), has_loops=True) for own in dense]
    source, target = np.nonzero(~np.eye(size, dtype=bool)[:6])
    found = strongest_walks([*steps[:-1], steps[-1].T.tocsr()], source, target, 3, (length == 3,) * 2)

    weights = [step.toarray() for step in steps]
    assert found.total.any()
    for pair, ends in enumerate(zip(source, target, strict=True)):
        routes = [(ends[0], *between, ends[1]) for between in product(range(size), repeat=length - 1)]
        walks = {
            route[1:-1]: np.prod([step[route[at], route[at + 1]] for at, step in enumerate(weights)])
            for route in routes
            if len(set(route)) == len(route)
        }
        walks = {between: weight for between, weight in walks.items() if weight}
        strengths = {
            own: sum(weight for other, weight in walks.items() if own[:1] == other[:1] or own[-1:] == other[-1:])
            for own in walks
        }
        assert found.total[pair] == pytest.approx(sum(walks.values()), rel=1e-4)
        assert found.strength[pair] == pytest.approx(sorted([*strengths.values(), 0, 0, 0], reverse=True)[:3], rel=1e-4)
        for between, strength in zip(found.between[pair], found.strength[pair], strict=True):
            assert not strength or strengths[tuple(between)] == pytest.approx(strength, rel=1e-4)


def test_the_budget_drops_hubs_and_keeps_the_telling_path():
    """Users 0 and 1 share item 1. Everybody has items 0 and 2, and the question is user 0 and item 2."""
    users = 3 * search.BUDGET
    likes = np.zeros((users, 3), np.float32)
    likes[:, [0, 2]] = likes[:2, 1] = 1
    likes[0, 2] = 0
    forward = damped(sp.csr_matrix(likes), has_loops=False)
    back = forward.T.tocsr()
    found = strongest_walks([forward, back, back], np.array([0]), np.array([2]), search.BUDGET, (True, True))
    walks = found.between[0, found.strength[0] > 0].tolist()
    assert [1, 1] in walks and len(walks) < search.BUDGET
