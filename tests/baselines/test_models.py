from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.baselines.edge_operators import OPERATORS, OperatorScorer
from dgl_hvgae.datasets.pruned import induced
from dgl_hvgae.errors import InputError
from tests.graphs import LIKES, dataset, planted, random_pairs

SHORT_WALKS = {"options": {"length": 20, "dimensions": 16, "window": 3}, "epochs": 3}
SETTINGS = {
    "node2vec": SHORT_WALKS,
    "deepwalk": SHORT_WALKS,
    "spectral": {},
    "han": {"epochs": 25},
    "gae-featureless": {"epochs": 40},
    "gvae-featureless": {"epochs": 60},
}


@pytest.fixture(scope="module", params=SETTINGS)
def trained(request):
    return hv.fit(planted(), request.param, **SETTINGS[request.param])


def figures(model):
    return model.evaluate(baselines=False, audit=False).overall


def test_planted_groups_are_found(trained):
    assert figures(trained)["auc"] > 0.75


def test_a_seed_fixes_the_result_and_a_run_keeps_it(trained, tmp_path):
    trained.save(tmp_path / "run")
    again = hv.fit(planted(), trained.config.model, **SETTINGS[trained.config.model])
    assert figures(again) == figures(trained) == figures(hv.load_model(tmp_path / "run"))
    assert len(again.predict("likes", top_k=3)) == 3 * 120


def test_a_node_that_training_never_saw_is_scored(trained):
    data = replace(trained.data, split=None)
    kept = {name: np.arange(len(nodes)) > 0 for name, nodes in data.nodes.items()}
    rows = {name: np.append(-1, np.arange(2, len(nodes))) for name, nodes in data.nodes.items()}
    embeddings = trained.model.reindexed(rows).embed(induced(data, kept))["user"].mean
    assert len(embeddings) == 119
    assert np.isfinite(embeddings).all()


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
