import numpy as np
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.errors import InputError
from dgl_hvgae.models.baselines.edge_operators import OPERATORS, OperatorScorer
from tests.graphs import LIKES, dataset, planted, random_pairs


@pytest.mark.parametrize("model", ["node2vec", "spectral", "han"])
def test_a_tiny_graph_with_an_unlinked_type_trains(model):
    data = dataset({"user": 9, "item": 5, "a.b": 2}, {LIKES: random_pairs(8, 5, 12)})
    assert np.isfinite(hv.fit(data, model, epochs=1).predict("likes", top_k=2)["score"]).all()


@pytest.mark.parametrize(("model", "option"), [("node2vec", "q"), ("spectral", "dimensions"), ("han", "neighbours")])
def test_a_bad_option_is_named(model, option):
    with pytest.raises(InputError, match=f"option {option} must"):
        hv.fit(planted(), model, options={option: 0})


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("signs", [[1, -1, 1, -1], [-1, -1, -1, -1]])
def test_rows_and_pairs_agree_under_each_operator(operator, signs):
    rng = np.random.default_rng(0)
    codes = {"user": rng.standard_normal((3, 4), np.float32), "item": rng.standard_normal((5, 4), np.float32)}
    scorer = OperatorScorer(codes, operator, rng.random(4, np.float32) * np.float32(signs))
    pairs = scorer.pairs(LIKES, *np.divmod(np.arange(15), 5)).reshape(3, 5)
    assert scorer.rows(LIKES, np.arange(3), sp.csr_matrix((3, 5))) == pytest.approx(pairs, abs=1e-5)
    assert scorer.rows(LIKES, np.arange(5), sp.csr_matrix((5, 3)), True) == pytest.approx(pairs.T, abs=1e-5)


def test_a_node_that_no_walk_reaches_is_an_average_one():
    trained = hv.fit(dataset({"user": 9, "item": 5}, {LIKES: random_pairs(8, 5, 20)}), "deepwalk")
    users, items = trained.model.codes["user"], trained.model.codes["item"]
    assert users[8] == pytest.approx(np.vstack([users, items]).mean(axis=0), abs=1e-6)
    newer = trained.model.reindexed({"user": np.array([2, -1]), "item": np.arange(5)})
    assert newer.codes["user"] == pytest.approx(np.stack([users[2], users.mean(axis=0)]))
