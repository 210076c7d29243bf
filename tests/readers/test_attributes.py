import json
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer

import dgl_hvgae as hv
from dgl_hvgae.errors import InputError, InstallError
from dgl_hvgae.readers import read_source

KINDS = {"price": "number", "made": "date", "colour": "category", "tags": "list", "about": "text", "code": "vector"}
ITEMS = pd.DataFrame(
    {
        "id": ["a", "b", "c", "d"],
        "price": ["1", "2", "NULL", "1000000"],
        "made": ["2020-01-01", "2021-01-01", "2022-01-01", None],
        "colour": ["Red", "red ", "blue", ""],
        "tags": ["x|y", "y", None, "z|x|x"],
        "about": ["Green tea, green", "black tea", "Green apple", "rare"],
        "code": ["[1, 2]", "[3, 4]", "", "[5, nan]"],
    }
)


def description(items, kinds):
    edges = pd.DataFrame(
        [(f"u{user}", item) for user in range(8) for item in "abcd"[user % 3 :][:2]], columns=["u", "i"]
    )
    ends = {"source": {"type": "user", "column": "u"}, "target": {"type": "item", "column": "i"}}
    nodes = {"item": {"table": items, "id": "id", "attributes": kinds}}
    return {"nodes": nodes, "edges": [{"table": edges, "relation": "likes", **ends}]}


def features(kinds, items=ITEMS, like=None):
    found = read_source(description(items, kinds), like).nodes["item"].features
    assert found.dtype == np.float32
    return found.toarray() if sp.issparse(found) else found


def test_numbers_keep_their_order_tame_outliers_and_mark_gaps():
    value, present = features({"price": "number"}).T
    assert value[0] < value[1] == value[2] == 0 < value[3] < 5
    assert present.tolist() == [1, 1, 0, 1]
    assert not features({"price": "number"}, ITEMS.assign(price=7)).any()


def test_categories_lists_and_vectors():
    assert features({"colour": "category"}).tolist() == [[1, 0], [1, 0], [0, 1], [0, 0]]
    np.testing.assert_allclose(
        features({"tags": "list"}) ** 2, [[0.5, 0.5, 0], [0, 1, 0], [0, 0, 0], [0.5, 0, 0.5]], 1e-6
    )
    assert features({"code": "vector"}).tolist() == [[1, 2], [3, 4], [0, 0], [5, 0]]
    with pytest.raises(InputError, match="position 1: 'code' has 3 numbers, not 2"):
        features({"code": "vector"}, ITEMS.assign(code=[[1, 2], [1, 2, 3], [1, 2], None]))


def test_text_is_tf_idf():
    expected = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(ITEMS.about).toarray()
    np.testing.assert_allclose(features({"about": "text"}), expected, atol=1e-4)


@pytest.mark.parametrize("kind", sorted(set(KINDS.values())))
def test_an_empty_column_adds_nothing(kind):
    assert not features({"made": "date", "gap": kind}, ITEMS.assign(gap=None))[:, 2:].any()


def test_a_newer_table_is_encoded_like_the_trained_one():
    trained = read_source(description(ITEMS, KINDS))
    encoding = trained.nodes["item"].encoding
    assert json.loads(json.dumps(encoding)) == encoding
    new = {"id": "0", "price": "5", "made": "1999-01-01", "colour": "pink", "tags": "y|w", "about": "rare tea"}
    newer = pd.concat([ITEMS[::-1], pd.DataFrame([new])]).assign(extra=1)
    np.testing.assert_array_equal(features({**KINDS, "extra": "number"}, newer, trained)[1:], features(KINDS))
    with pytest.raises(InputError, match="Unknown column 'price'"):
        features({}, ITEMS.drop(columns="price"), trained)


def test_a_saved_run_scores_a_node_that_has_only_attributes(tmp_path):
    hv.fit(description(ITEMS, KINDS), "h-gvae", epochs=2).save(tmp_path / "run")
    newer = description(pd.concat([ITEMS, ITEMS[:1].assign(id="new")]), KINDS)
    assert "new" in set(hv.load_model(tmp_path / "run").with_data(newer).predict("likes", top_k=5).target)


def test_sentences_use_the_named_model_and_keep_it(monkeypatch):
    def load(name, trust_remote_code):
        return SimpleNamespace(encode=lambda texts, **_: np.array([[len(name), len(text)] for text in texts]))

    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=load))
    trained = read_source(description(ITEMS, {"tags": {"kind": "sentences", "model": "mine"}}))
    assert features({"tags": "sentences"}, like=trained).tolist() == [[4, 3], [4, 1], [0, 0], [4, 5]]
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InstallError, match="pip install sentence-transformers"):
        features({"tags": "sentences"})


def test_the_stored_vocabulary_is_in_the_one_form_that_every_pyarrow_gives():
    items = ITEMS.assign(about=["Caf\u00e9 \u304c", "cafe\u0301 \u304b\u3099", "", ""])
    nodes = read_source(description(items, {"about": "text"})).nodes["item"]
    assert nodes.encoding["columns"][0]["state"]["vocabulary"] == ["cafe\u0301", "\u304b\u3099"]
