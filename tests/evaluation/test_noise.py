"""A model that scores above chance on pure noise has seen the answers."""

import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae.registry import MODELS
from tests.graphs import FOLLOWS, LIKES, dataset, random_pairs

TRAINING = {
    "node2vec": {"epochs": 1},
    "deepwalk": {"epochs": 1},
    # The encoder needs many epochs to learn links by heart. The reranker reads a leak off its columns in its usual few.
    "evidence": {"options": {"max_epochs": 25, "patience": 25}},
}


@pytest.mark.parametrize("model", MODELS)
def test_auc_stays_near_a_half_on_noise(model):
    source, target = random_pairs(200, 200, 1500, seed=1)
    likes = random_pairs(200, 150, 2000)
    edges = {
        LIKES: likes,
        ("item", "liked_by", "user"): likes[::-1],
        FOLLOWS: (np.r_[source, target], np.r_[target, source]),
    }
    features = {"item": np.random.default_rng(0).normal(size=(150, 16)).astype(np.float32)}
    data = dataset({"user": 200, "item": 150}, edges, features)
    trained = hv.fit(data, model=model, targets=[LIKES, FOLLOWS], **TRAINING.get(model, {"epochs": 25}))
    assert trained.evaluate(baselines=False, audit=False).overall["auc"] == pytest.approx(0.5, abs=0.07)
