import numpy as np
import pytest
import scipy.sparse as sp

from dgl_hvgae.models.graph_filter import (
    SCORE_POWER,
    SIGNAL_POWER,
    SOURCE_SMOOTHING,
    TARGET_SMOOTHING,
    GraphFilter,
    coefficients_of,
)


def random_links(shape):
    links = np.float32(np.random.default_rng(0).random(shape) < 0.2)
    links[1], links[:, 2] = 0, 0
    return links


def cubic(values):
    return values - 3 * values**2 + 2.5 * values**3


@pytest.mark.parametrize("shape", [(50, 21), (21, 50)])
def test_the_filter_equals_its_formula_from_either_end(shape):
    links = random_links(shape)
    rows, columns = (
        degrees + smoothing * degrees.mean()
        for degrees, smoothing in ((links.sum(1), SOURCE_SMOOTHING), (links.sum(0), TARGET_SMOOTHING))
    )
    normalised = links / np.sqrt(np.outer(rows, columns))
    values, vectors = np.linalg.eigh(normalised.T @ normalised)
    responses, graph_filter = (cubic, lambda values: values), GraphFilter(sp.csr_matrix(links))
    values /= graph_filter.largest_eigenvalue
    assert 0.99 < values.max() < 1 + 1e-5
    coefficients = np.array([coefficients_of(response) for response in responses])
    forward = graph_filter.rows(np.arange(shape[0]), coefficients)
    backward = graph_filter.rows(np.arange(shape[1]), coefficients, reverse=True)
    for response, scores, turned in zip(responses, forward, backward, strict=True):
        expected = links * columns**-SIGNAL_POWER @ (vectors * response(values) @ vectors.T) * columns**SCORE_POWER
        assert scores[links == 0] == pytest.approx(expected[links == 0], abs=1e-5)
        assert turned.T[links == 0] == pytest.approx(expected[links == 0], abs=1e-5)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_nodes_scores_do_not_depend_on_who_else_asks(reverse):
    graph_filter, coefficients = GraphFilter(sp.csr_matrix(random_links((40, 37)))), coefficients_of(cubic)[None]
    together = graph_filter.rows(np.arange(37), coefficients, reverse)
    assert np.array_equal(graph_filter.rows(np.array([35, 3]), coefficients, reverse), together[:, [35, 3]])
    assert graph_filter.rows(np.arange(0), coefficients, reverse).shape == (1, 0, together.shape[2])


def test_a_relation_with_no_links_scores_zero():
    graph_filter = GraphFilter(sp.csr_matrix((3, 4), dtype=np.float32))
    scores = graph_filter.rows(np.arange(3), graph_filter.shrinkage(3, 1.2)[None])
    assert np.array_equal(scores, np.zeros((1, 3, 4)))


@pytest.mark.parametrize("density", [0.02, 0.05])
def test_the_knee_lies_where_the_eigenvalues_of_random_links_end(density):
    links = np.float32(np.random.default_rng(0).random((600, 400)) < density)
    graph_filter = GraphFilter(sp.csr_matrix(links))
    normalised = links / np.sqrt(np.outer(*graph_filter.degrees))
    *_, noise, popularity = np.linalg.eigvalsh(normalised.T @ normalised) / graph_filter.largest_eigenvalue
    response = np.polynomial.Chebyshev([0, *graph_filter.shrinkage(2, 1.0)], domain=[0, 1])
    assert response(noise) - response(0) == pytest.approx(0.5, abs=0.07)
    assert response(popularity) - response(0) == pytest.approx(1, abs=0.05)
