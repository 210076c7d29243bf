from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.graph.candidates import excluded_pairs
from dgl_hvgae.graph.nodes import Nodes, numbered_ids
from dgl_hvgae.kernels.inverted_file import heights_of, search
from dgl_hvgae.kernels.spectral import QueryLinks, measure, project
from dgl_hvgae.models import spectral
from dgl_hvgae.models.evidence.lists import _easy_slots, _screened
from dgl_hvgae.models.evidence.retrievers import ExhaustiveRetriever, LocalRetriever, retriever_for
from dgl_hvgae.models.graph_filter import SCORE_POWER, SIGNAL_POWER, shrinkage_response, smoothed_degrees
from dgl_hvgae.models.vector_index import index_vectors
from dgl_hvgae.scoring.scorer import without
from tests.graphs import FOLLOWS, LIKES, planted

QUICK = {"lists": 400, "max_epochs": 2, "decoder_epochs": 2}
USERS, ITEMS, GROUPS = 400, 600, 20
NODES = np.arange(0, USERS + 1, 8)  # the last has no link


@pytest.fixture(scope="module")
def local():
    data = planted(USERS, ITEMS, GROUPS)
    data = replace(data, nodes={**data.nodes, "user": Nodes(numbered_ids(USERS + 1))})
    # So small a budget that steps are cut short and pulled, as they are on a large graph.
    with patch("dgl_hvgae.models.evidence.blocks.walks.LOCAL_BUDGET", 150):
        return hv.fit(data, targets=["likes", "follows"], options=QUICK | {"retrieval": "local"})


def retriever_of(model, relation=LIKES, reverse=False):
    weights = model.scorer.rerankers[relation].retrieval_weights()
    return retriever_for(model.scorer.evidence(relation), weights, reverse)


def test_it_finds_the_planted_groups(local):
    found = local.predict("likes", 5, sources=NODES[:-1])
    assert "spectral" in local.facts["evidence"] and isinstance(retriever_of(local), LocalRetriever)
    assert np.mean(found.source.astype(int) % GROUPS == found.target.str[4:].astype(int) % GROUPS) > 0.9


def test_auto_is_local_only_where_both_ends_are_large():
    small = hv.fit(planted(), targets="likes", epochs=1, options=QUICK | {"encoder": False})
    assert isinstance(retriever_of(small), ExhaustiveRetriever)
    with patch.multiple(
        "dgl_hvgae.models.evidence.blocks.linear", FEWEST_LOCAL_NODES=100, ALWAYS_SOLVED=50, SOLVED_IF_DENSE=50
    ):
        large = hv.fit(planted(), targets="likes", epochs=1, options=QUICK | {"encoder": False})
    assert isinstance(retriever_of(large), LocalRetriever)


@pytest.mark.parametrize(("relation", "reverse"), [(LIKES, False), (LIKES, True), (FOLLOWS, False)])
def test_the_shortlist_is_the_best_of_all_candidates(local, relation, reverse):
    retriever, queries = retriever_of(local, relation, reverse), local.scorer.evidence(relation).queries(NODES, reverse)
    rows = without(retriever.rows(queries), queries.known)
    best, _ = retriever.shortlist(queries, 70, queries.known)
    np.testing.assert_allclose(np.take_along_axis(rows, best, 1), -np.sort(-rows)[:, :70], rtol=1e-4, atol=1e-4)
    assert np.array_equal(retriever.shortlist(queries, 9, queries.known)[0], best[:, :9])


@pytest.mark.parametrize(("relation", "reverse"), [(LIKES, False), (LIKES, True), (FOLLOWS, False)])
def test_a_list_is_full_and_has_the_scores_of_its_pairs(local, relation, reverse):
    exclude, nodes = excluded_pairs(local.data, relation, reverse)[NODES[-6:]], NODES[-6:]
    best, scores = local.scorer.top_k(relation, nodes, 700, exclude, reverse)
    for found, barred in zip(best, exclude.toarray(), strict=True):
        assert sorted(found[found >= 0]) == np.flatnonzero(~barred).tolist()
    row, place = np.nonzero(best >= 0)
    again = local.scorer.candidate_scores(relation, nodes[row], best[row, place], reverse)
    np.testing.assert_allclose(scores[row, place], again, atol=1e-4)
    head, head_scores = local.scorer.top_k(relation, nodes, 20, exclude, reverse)
    np.testing.assert_allclose(head_scores, scores[:, :20], atol=1e-4)
    rows = local.scorer.rows(relation, nodes, exclude, reverse)
    np.testing.assert_allclose(-np.sort(-rows)[:, :20], head_scores, atol=1e-4)
    assert np.isneginf(rows[exclude.nonzero()]).all() and head.min() >= 0


def test_a_source_with_no_link_gets_popular_targets(local):
    degrees = local.data.adjacency(LIKES).getnnz(axis=0)
    found = local.predict("likes", 5, sources=[USERS]).target.str[4:].astype(int)
    assert degrees[found].tolist() == np.sort(degrees)[::-1][:5].tolist()


@pytest.mark.parametrize("retrieval", ["local", "exhaustive"])
def test_an_opened_run_solves_nothing(local, retrieval, tmp_path):
    model = local if retrieval == "local" else hv.fit(planted(), targets="likes", epochs=1, options=QUICK)
    model.save(tmp_path / "run")
    with (
        patch("dgl_hvgae.storage.folder.SMALLEST_MAPPED", 0),
        patch("torch.linalg.cholesky", side_effect=AssertionError),
        patch("torch.linalg.eigh", side_effect=AssertionError),
        patch("dgl_hvgae.kernels.neighbours._best_columns", side_effect=AssertionError),
        patch("dgl_hvgae.models.autoencoder.model.AutoencoderModel.from_state", side_effect=AssertionError),
    ):
        opened = hv.load_model(tmp_path / "run")
        found = opened.predict("likes", 3, why=True)
        opened.save(tmp_path / "run", force=True)  # over the files that are mapped
        assert opened.predict("likes", 3, why=True).equals(found)
    assert found.equals(model.predict("likes", 3, why=True))


def test_the_spectral_filter_is_near_the_exact_one():
    matrix = planted(USERS, 300, GROUPS).adjacency(LIKES)
    left, right = smoothed_degrees(matrix)
    normalised = matrix.toarray() / np.sqrt(left[:, None] * right)
    values, vectors = np.linalg.eigh(normalised.T @ normalised)
    response = shrinkage_response(matrix, [left, right], values[-1], spectral.STEEPNESS, spectral.KNEE)
    signal, rows = matrix[:30].toarray() * right**-SIGNAL_POWER, np.arange(30)
    exact = signal @ (vectors * response(values / values[-1]) @ vectors.T) * right**SCORE_POWER
    spectrum, lists = spectral.solve_spectrum(matrix)
    links = QueryLinks(matrix.indptr, matrix.indices, rows)
    asked = np.arange(31) * 300, np.tile(np.arange(300), 30)
    _, step, whole = measure(spectrum, lists, project(spectrum, lists, links), links, *asked).T
    expected_step = signal @ normalised.T @ normalised * right**SCORE_POWER * spectrum.slope
    np.testing.assert_allclose(step, expected_step.ravel(), rtol=1e-3, atol=1e-6)
    assert np.corrcoef(whole, exact.ravel())[0, 1] > 0.99


def test_the_index_finds_most_of_the_largest_products():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(60, 32))
    vectors, queries = (
        np.float32(centres[rng.integers(60, size=n)] + rng.normal(size=(n, 32)) / 2) for n in (9000, 50)
    )
    products = queries @ vectors.T
    skipped = sp.csr_matrix(products == products.max(1, keepdims=True))
    found = search(index_vectors(vectors), queries, skipped.indptr, skipped.indices, 40)
    exact, theirs = np.argsort(-products)[:, 1:41], np.take_along_axis(products, found.nodes, 1)
    assert (found.nodes[:, :, None] == exact[:, None]).any(2).mean() > 0.9
    assert not (found.nodes == skipped.indices[:, None]).any()
    np.testing.assert_allclose(found.best, theirs.max(1), rtol=0.02)
    np.testing.assert_allclose(found.heights, (theirs - theirs.min(1)[:, None]) / np.ptp(theirs, 1)[:, None], atol=0.06)
    asked = np.append(found.nodes[0, 3], skipped.indices[0])
    assert heights_of(found, np.minimum(np.arange(51), 1) * 2, asked).tolist() == [[1, found.heights[0, 3]], [0, 0]]
    assert (search(index_vectors(vectors), 0 * queries, skipped.indptr, skipped.indices, 40).nodes == -1).all()


def test_screened_negatives_stand_for_all_candidates_and_favour_the_likely(local):
    evidence, rng = local.scorer.evidence(LIKES), np.random.default_rng(0)
    queries, users = evidence.queries(np.arange(USERS)), np.arange(USERS)[:, None]
    easy = _easy_slots(np.full((USERS, 1), -1), queries.known, 60, rng)
    targets, weights = _screened(evidence, queries, users % GROUPS, *easy, rng)
    is_likely = (targets % GROUPS == users % GROUPS) & (targets >= 0)
    expected = np.sum((np.arange(ITEMS) % GROUPS == users % GROUPS) & ~queries.known.toarray())
    assert np.allclose(weights.sum(1), ITEMS) and is_likely.mean() > 3 / GROUPS
    assert weights[is_likely].sum() == pytest.approx(expected, rel=0.15)


def test_no_prior_puts_a_candidate_that_nothing_reaches_before_one_that_is_reached(local):
    evidence = local.scorer.evidence(LIKES)
    queries, weights = evidence.queries(NODES[:-1]), np.float32(evidence.spec.retrieves)
    weights[evidence.spec.spans["degrees"]] *= -9
    best, pairs = retriever_for(evidence, weights, False).shortlist(queries, 256, queries.known)
    reaching = evidence.spec.retrieves & [not name.startswith(("degrees", "encoder")) for name in evidence.spec.names]
    assert best.min() >= 0 and evidence.features(pairs).numpy()[:, reaching].any(axis=1).all()
