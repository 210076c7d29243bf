import numpy as np
import pytest
import scipy.sparse as sp

from dgl_hvgae.models.linear import EASE_RIDGE, KERNEL_RIDGE, ease, ease_penalty, kernel_regression, low_rank


def random_links(shape):
    return sp.csr_matrix(np.float32(np.random.default_rng(0).random(shape) < 0.3))


@pytest.mark.parametrize("shape", [(40, 15), (15, 40)])
def test_ease_equals_stecks_formula_whichever_side_is_solved(shape):
    links = random_links(shape)
    dense = links.toarray().astype(float)
    inverse = np.linalg.inv(dense.T @ dense + EASE_RIDGE * links.nnz / min(shape) * np.eye(shape[1]))
    expected, model = dense @ (inverse / -inverse.diagonal()), ease(links, ease_penalty(links))
    assert model.rows(np.arange(shape[0]))[dense == 0] == pytest.approx(expected[dense == 0], abs=1e-5)


@pytest.mark.parametrize("shape", [(40, 15), (15, 40)])
@pytest.mark.parametrize("fit", [lambda links: ease(links, 5.0), low_rank, lambda links: kernel_regression(links, [])])
def test_a_score_is_the_same_from_either_end_and_for_one_node(shape, fit):
    model = fit(random_links(shape))
    rows = model.rows(np.arange(shape[0]))
    assert model.rows(np.arange(shape[1]), reverse=True) == pytest.approx(rows.T, abs=1e-5)
    assert model.rows(np.array([3]))[0] == pytest.approx(rows[3], abs=1e-5)
    assert model.rows(np.array([3]), reverse=True)[0] == pytest.approx(rows[:, 3], abs=1e-5)


def test_kernel_regression_likens_nodes_by_their_other_links():
    links = sp.csr_matrix(np.float32([[0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]]))
    alone, with_tags = (
        kernel_regression(links, others).rows(np.array([0]))[0]
        for others in ([], [sp.csr_matrix(np.float32([[1], [1], [0]]))])
    )
    assert alone == pytest.approx(0)
    assert 0 < with_tags[0] < 1 / KERNEL_RIDGE and with_tags[1] == pytest.approx(0)
