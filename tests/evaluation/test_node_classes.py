import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics import f1_score

import dgl_hvgae as hv
from dgl_hvgae.api.labels import read_labels
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation import node_classes
from dgl_hvgae.evaluation.linear_probe import f1_scores, probe_predictions, stratified_folds
from dgl_hvgae.models.base import Embedding
from tests.graphs import planted

GROUPS = np.arange(120) % 6


def table(classes, node_type="user"):
    return pd.DataFrame(
        {"type": node_type, "id": [f"{node_type}{row}" for row in range(len(classes))], "label": classes}
    )


def score(vectors, labels):
    """The figures of a model whose embeddings of users and items are `vectors`."""
    embeddings = dict.fromkeys(("user", "item"), Embedding(vectors, 0 * vectors))
    model, data = SimpleNamespace(embed=lambda data: embeddings), planted()
    return node_classes.score_labels(model, data, read_labels(data, labels), seed=0)


@pytest.mark.parametrize("seed", range(5))
def test_f1_is_that_of_scikit_learn(seed):
    classes, predicted = 2 * np.random.default_rng(seed).integers(9, size=(2, 20))
    expected = {f"{mean}_f1": f1_score(classes, predicted, average=mean) for mean in ("macro", "micro")}
    assert f1_scores(classes, predicted) == pytest.approx(expected)


def test_folds_share_out_each_class():
    classes = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [50, 7, 1]))
    folds = stratified_folds(classes, np.random.default_rng(0))
    assert all(np.ptp(np.bincount(folds[classes == each], minlength=5)) <= 1 for each in range(3))


def test_the_probe_never_sees_the_label_that_it_predicts():
    """With a column for each node, any glimpse of a label would give it away."""
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=200)
    predicted = probe_predictions(sp.identity(200, format="csr"), classes, stratified_folds(classes, rng))
    assert np.mean(predicted == classes) < 0.6


def test_separate_classes_score_one_at_any_scale():
    found = score(1e-4 * np.eye(6)[GROUPS], table(GROUPS))
    assert [found[name] for name in ("macro_f1", "micro_f1", "nmi", "ari")] == pytest.approx([1] * 4)
    majority = {"macro_f1": pytest.approx(2 / 7 / 6), "micro_f1": pytest.approx(1 / 6), "nmi": 0, "ari": 0}
    assert found["types"]["user"]["baselines"] == {"majority": majority}
    assert "do better than the majority class" in found["verdict"][0]


def test_noise_does_not_beat_the_majority_and_loses_to_attributes():
    noise = np.random.default_rng(0).normal(size=(120, 8))
    found = score(noise, pd.concat([table(GROUPS), table(GROUPS[:90], "item")]))
    users, items = found["types"].values()
    assert "no clear difference" in found["verdict"][0] and "worse than the raw attributes" in found["verdict"][1]
    assert items["baselines"]["attributes"]["macro_f1"] > 0.9
    assert found["macro_f1"] == pytest.approx((120 * users["macro_f1"] + 90 * items["macro_f1"]) / 210)


def test_the_order_of_rows_changes_nothing():
    vectors = np.eye(6)[GROUPS] + np.random.default_rng(0).normal(size=(120, 6))
    assert score(vectors, table(GROUPS)) == score(vectors, table(GROUPS).sample(frac=1, random_state=0))


def test_equal_embeddings_and_a_class_of_one_node():
    found = score(np.zeros((120, 4)), table(["rare"] + ["usual"] * 19))
    assert (found["micro_f1"], found["nmi"]) == (0.95, 0)


def test_many_nodes_are_sampled(monkeypatch):
    monkeypatch.setattr(node_classes, "MOST_NODES", 60)
    found = score(np.eye(6)[GROUPS], table(GROUPS))["types"]["user"]
    assert (found["labelled"], found["nodes"]) == (120, 60)


@pytest.mark.parametrize(
    ("classes", "message"),
    [(GROUPS[:9], "at least 10 labelled nodes"), (range(120), "120 different labels")],
)
def test_labels_that_cannot_be_scored(classes, message):
    with pytest.raises(InputError, match=message):
        score(np.eye(6)[GROUPS], table(list(classes)))


def test_a_model_without_embeddings_says_so():
    with pytest.raises(InputError, match="no embeddings"):
        hv.fit(planted(), "popularity").evaluate(labels=table(GROUPS))


def test_labels_that_supervised_a_run_do_not_count(tmp_path):
    labels = table(np.random.default_rng(0).integers(2, size=120))
    hv.fit(planted(), "h-gvae", targets="likes", epochs=2, labels=labels[:80]).save(tmp_path / "run")
    model, options = hv.load_model(tmp_path / "run"), {"baselines": False, "audit": False}
    found, unseen = (model.evaluate(labels=given, **options) for given in (labels, labels[80:]))
    assert found.labels["types"]["user"] == {**unseen.labels["types"]["user"], "supervised": 80}
    assert "40 nodes in 2 classes; 80 more supervised training" in repr(found)
    with pytest.raises(InputError, match="80 of them supervised this run"):
        model.evaluate(labels=labels[:80])


def test_the_command(hvgae, planted_run):
    table(GROUPS[:90], "item").to_csv("classes.csv", index=False)
    line = "eval --no-baselines --no-audit --labels classes.csv"
    found = json.loads(hvgae(line + " --json", planted_run).stdout)["labels"]
    assert found["macro_f1"] > 0.5 and found["nmi"] > 0.3 and found["types"]["item"]["supervised"] == 0
    rows = [row.split("  ")[0] for row in hvgae(line, planted_run).stdout.splitlines() if row.startswith("the ")]
    assert rows == ["the embeddings", "the raw attributes", "the majority class"]
