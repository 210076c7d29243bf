import numpy as np
import pytest
import scipy.sparse as sp

from dgl_hvgae.kernels.neighbours import nearest
from dgl_hvgae.kernels.shortlists import add_walks
from dgl_hvgae.kernels.steps import STEP_BUDGET, moves_along, pack_steps
from dgl_hvgae.kernels.walks import MEASURES, walk_to


def pack(matrices, *arguments):
    return moves_along(pack_steps(matrices), *arguments)


def random_matrix(rows, columns, seed):
    rng = np.random.default_rng(seed)
    return sp.csr_matrix(np.float32((rng.random((rows, columns)) < 0.25) * rng.uniform(0.5, 2, (rows, columns))))


def to_all(moves, known):
    sources, targets = known.shape
    asked_at = np.arange(sources + 1) * targets
    walked = walk_to(moves, np.arange(sources), known, asked_at, np.tile(np.arange(targets), sources))
    return walked._replace(values=walked.values.reshape(sources, targets, -1, MEASURES))


def three_steps(seed):
    links = random_matrix(12, 9, seed)
    return links, pack([links, links.T.tocsr()], [False, True], [[0, 1, 0]])


def dense_walk(matrix):
    through = matrix[0] @ matrix[1]
    np.fill_diagonal(through, 0)
    return through @ matrix[0]


@pytest.mark.parametrize("seed", range(5))
def test_measures_equal_dense_products_that_avoid_the_start(seed):
    links, moves = three_steps(seed)
    weights, values = links.toarray(), to_all(moves, links).values[:, :, 0]
    ones = np.sign(weights)
    rows, columns = (np.maximum(ones.sum(axis, keepdims=True), 1) for axis in (1, 0))
    damped = ones / np.sqrt(rows * columns)
    assert values[..., 0] == pytest.approx(dense_walk([ones / rows, (ones / columns).T]), abs=1e-6)
    assert values[..., 1] == pytest.approx(dense_walk([damped, damped.T]), abs=1e-6)
    assert values[..., 3] == pytest.approx(dense_walk([weights, weights.T]), rel=1e-5)


def test_known_links_count_for_neither_the_best_nor_the_total():
    links, moves = three_steps(0)
    walked = to_all(moves, links)
    candidates = walked.values * (links.toarray() == 0)[..., None, None]
    assert walked.best == pytest.approx(candidates.max(1))
    assert walked.total == pytest.approx(candidates[..., 0].sum(1), abs=1e-6)


def test_the_screen_sums_the_measures_relative_to_the_best():
    links, moves = three_steps(1)
    walked, weights, rows = to_all(moves, links), np.float32([[1, -2, 3, 0.5]]), np.zeros(links.shape, np.float32)
    add_walks(moves, np.arange(12), links, weights, rows)
    expected = (np.sqrt(walked.values / (walked.best[:, None] + 1e-30)) * weights).sum((2, 3))
    assert rows[links.toarray() == 0] == pytest.approx(expected[links.toarray() == 0], abs=1e-4)


def test_past_the_budget_a_hub_is_dropped_and_its_small_neighbour_is_not():
    size = STEP_BUDGET + 10
    onward = sp.csr_matrix((np.ones(size + 1), np.append(np.arange(size), 7), [0, size, size + 1]), (2, size))
    moves = pack([sp.csr_matrix([[1.0, 1.0]]), onward], [False, False], [[0, 1]])
    walked = walk_to(moves, np.array([0]), sp.csr_matrix((1, size)), np.array([0, 2]), np.array([7, 8]))
    assert walked.values[:, 0, 0] == pytest.approx([0.5, 0])


def test_nearest_keeps_each_columns_closest_others():
    links = random_matrix(40, 15, 2).sign()
    shared, damping = (links.T @ links).toarray(), (2.0 + links.getnnz(axis=0)) ** -0.5
    np.fill_diagonal(shared, 0)
    expected = np.sort((shared * damping * damping[:, None]) ** 4)[:, -3:]
    assert np.sort(nearest(links, 3).toarray())[:, -3:] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_last_step_that_is_cut_short_is_pulled_whole(seed):
    links, whole = three_steps(seed)
    cut = pack([links, links.T.tocsr()], [False, True], [[0, 1, 0]], 9, [1])
    fits = (links.sign() @ links.getnnz(axis=0)).repeat(9) <= 9  # the earlier steps are within the budget
    expected, walked = to_all(whole, links).pulled[fits], to_all(cut, links)
    assert walked.pulled[fits] == pytest.approx(expected, rel=1e-4, abs=1e-6)
    assert walked.values.reshape(walked.pulled.shape)[fits].sum() < expected.sum()
