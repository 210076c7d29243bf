"""What must hold for every registered model. A new one is tested from the moment that it is registered."""

import pickle
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.trained import model_in
from dgl_hvgae.datasets.pruned import induced
from dgl_hvgae.registry import MODELS
from dgl_hvgae.storage.codec import State
from dgl_hvgae.storage.run import INDEX
from tests.graphs import LIKES, TAGGED, dataset, planted, random_pairs

SHORT_WALKS = {"options": {"length": 20, "dimensions": 16, "window": 3}, "epochs": 3}
SETTINGS = {"node2vec": SHORT_WALKS, "deepwalk": SHORT_WALKS, "han": {"epochs": 25}, "evidence": {"epochs": 5}}
SETTINGS |= {
    model: {"epochs": 8} for model in ("h-gvae", "hetsann", "hetsann-bam")
}  # an epoch of theirs has four steps
SOLVERS = (
    "autoencoder.model.infer",
    "autoencoder.ranking.network.RankingNetwork.read",
    "baselines.han.Han.graphs",
    "baselines.methods.interactions",
)
pytestmark = pytest.mark.filterwarnings("ignore::dgl_hvgae.HvgaeWarning")


def fit(model):
    return hv.fit(planted(), model, targets="likes", **SETTINGS.get(model, {"epochs": 60}))


@pytest.fixture(scope="module", params=MODELS)
def trained(request):
    return fit(request.param)


def figures(model):
    return model.evaluate(baselines=False, audit=False).overall


def every_pair(users, items):
    return [(f"user{user}", f"item{item}") for user in range(users) for item in range(items)]


def test_planted_links_are_recovered(trained):
    auc = figures(trained)["auc"]
    assert auc == pytest.approx(0.5, abs=0.05) if trained.config.model == "popularity" else auc > 0.75


def test_the_same_seed_gives_the_same_result(trained):
    pd.testing.assert_frame_equal(fit(trained.config.model).predict(), trained.predict(), check_exact=True)


def test_a_reloaded_run_gives_the_same_scores_and_figures(trained, tmp_path):
    trained.save(tmp_path / "run")
    loaded = hv.load_model(tmp_path / "run")
    pd.testing.assert_frame_equal(loaded.predict(), trained.predict(), check_exact=True)
    assert figures(loaded) == figures(trained)


def test_an_opened_run_solves_nothing_and_one_with_no_index_answers_alike(trained):
    def answers(model):
        return pd.concat([model.predict(top_k=3), model.predict(top_k=3, reverse=True)])

    for files in (trained.files(), model_in(trained.files()).update(remove={"item": ["item3"]}).files()):
        with ExitStack() as patches:
            for solver in SOLVERS:
                patches.enter_context(patch(f"dgl_hvgae.models.{solver}", side_effect=AssertionError))
            found = answers(model_in(model_in(files).files()))
        bare = model_in({name: content for name, content in files.items() if name != INDEX})
        pd.testing.assert_frame_equal(found, answers(bare), check_exact=True)


def test_a_pickled_model_gives_the_same_answers(trained):
    expected = trained.predict()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(trained)).predict(), expected, check_exact=True)


def test_a_pairs_score_does_not_depend_on_how_it_is_asked_for(trained):
    pairs = every_pair(12, 90)
    scores = trained.predict_pairs(LIKES, pairs)["score"].to_numpy()
    assert trained.predict_pairs(LIKES, pairs[::-1])["score"][::-1].to_numpy() == pytest.approx(scores, abs=1e-5)
    assert trained.predict_pairs(LIKES, [pairs[500]])["score"].item() == pytest.approx(scores[500], abs=1e-5)
    for reverse in (False, True):
        top = trained.predict(top_k=3, reverse=reverse)
        asked = trained.predict_pairs(LIKES, top[["source", "target"]])
        assert asked["score"].to_numpy() == pytest.approx(top["score"].to_numpy(), abs=1e-5)


def test_one_source_gets_its_list_from_the_batch(trained):
    batch, single = trained.predict(top_k=5), trained.predict(top_k=5, sources="user7")
    assert len(batch) == 5 * 120
    pd.testing.assert_frame_equal(single, batch[batch["source"] == "user7"].reset_index(drop=True), atol=1e-5)


def test_a_node_that_training_never_saw_is_embedded(trained):
    if not trained.model.has_embeddings:
        pytest.skip("This model has no embeddings.")
    data = replace(trained.data, split=None)
    kept = {name: np.arange(len(nodes)) > 0 for name, nodes in data.nodes.items()}
    rows = {name: np.append(-1, np.arange(2, len(nodes))) for name, nodes in data.nodes.items()}
    embeddings = trained.model.reindexed(rows).embed(induced(data, kept))["user"].mean
    assert len(embeddings) == 119 and np.isfinite(embeddings).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "ask",
    [figures, lambda model: model.predict(), lambda model: model.predict_pairs(LIKES, every_pair(2, 2))],
    ids=["figures", "top k", "pairs"],
)
def test_a_nan_in_the_weights_never_becomes_a_result(trained, ask):
    settings, arrays = trained.model.state()
    if not any(array.size for array in arrays.values()):
        pytest.skip("This model has no weights.")
    spoilt = {name: np.full_like(own, np.nan) if own.dtype.kind == "f" else own for name, own in arrays.items()}
    calibration = trained.calibration.to_dict()
    with pytest.raises(hv.HvgaeError, match="finite"):
        model = type(trained.model).from_state(State(settings, spoilt))
        ask(hv.TrainedModel(model, trained.data, trained.config, [], {}, calibration))


@pytest.mark.parametrize("model", MODELS)
def test_unlinked_nodes_and_huge_or_constant_features_give_finite_results(model):
    # `user` is only ever a source, the last node of each type has no link, and `a.b` has none at all.
    rng = np.random.default_rng(0)
    features = {"item": np.float32(np.c_[1e6 * rng.normal(3, size=(13, 2)), np.full(13, 7)])}
    edges = {LIKES: random_pairs(15, 12, 60), TAGGED: random_pairs(12, 3, 10)}
    trained = hv.fit(dataset({"user": 16, "item": 13, "tag": 4, "a.b": 2}, edges, features), model, epochs=2)
    if trained.model.has_embeddings:
        embeddings = trained.model.embed(trained.data)
        assert {name: len(each.mean) for name, each in embeddings.items()} == {
            "user": 16,
            "item": 13,
            "tag": 4,
            "a.b": 2,
        }
        assert all(np.isfinite(each).all() for each in embeddings.values())
    assert np.isfinite([row["loss"] for row in trained.history]).all()
    assert np.isfinite(trained.predict_pairs(LIKES, every_pair(16, 13))[["score", "probability"]]).all(axis=None)
