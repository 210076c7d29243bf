"""An index that is patched after an update is near the one that is built from nothing."""

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.updating import updated_graph
from dgl_hvgae.kernels.neighbours import neighbours
from dgl_hvgae.models.evidence import model as evidence_model
from dgl_hvgae.models.evidence.attributes import unit_rows
from dgl_hvgae.models.evidence.earlier import Earlier
from dgl_hvgae.models.evidence.patches import patched_linear, patched_neighbours, patched_transpose
from dgl_hvgae.models.linear import ease
from tests.graphs import LIKES, planted

GONE = {"user": ["user3"], "item": ["item1"]}
pytestmark = pytest.mark.filterwarnings("ignore:The probabilities")


def likes(pairs):
    return pd.DataFrame(pairs, columns=["source", "target"]).assign(relation="likes")


# A new user and a new item, both of group 0.
NEW = likes([("new", f"item{6 * at}") for at in range(2, 8)] + [(f"user{6 * at}", "fresh") for at in range(5)])


@pytest.fixture(scope="module")
def earlier():
    update = updated_graph(before := planted(), NEW, GONE, (), False)
    return Earlier(before, update.data, update.earlier_rows, {})


@pytest.fixture(scope="module")
def local_model():
    model = hv.fit(planted(240, 180), targets="likes", epochs=1, options={"retrieval": "local", "select_blocks": False})
    model.scorer.index()
    return model


def pairs_by_id(data):
    links = data.links[LIKES]
    return set(
        zip(
            *(data.nodes[name].ids.take(end).to_pylist() for name, end in zip(LIKES.ends(), links.ends(), strict=True)),
            strict=True,
        )
    )


def test_the_changed_links_are_found(earlier):
    differing, changed = pairs_by_id(earlier.before) ^ pairs_by_id(earlier.now), earlier.changed(LIKES)
    assert changed.total == len(differing)
    assert set(earlier.now.nodes["item"].ids.take(changed.targets).to_pylist()) == {item for _, item in differing} - {
        "item1"
    }


def test_touched_targets_get_their_neighbours_again_and_are_listed_by_them(earlier):
    old, links = neighbours(earlier.before.adjacency(LIKES), 10, 3000), earlier.now.adjacency(LIKES)
    matrix, replaced = patched_neighbours(old, earlier, LIKES, lambda targets: neighbours(links, 10, 3000, targets), 10)
    back, expected, patched = (
        patched_transpose(old.T.tocsr(), matrix, replaced, earlier, "item"),
        matrix.T.tocsr(),
        matrix.toarray(),
    )
    for name in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(back, name), getattr(expected, name))
    built, touched = neighbours(links, 10, 3000).toarray(), earlier.changed(LIKES).targets
    np.testing.assert_allclose(patched[touched], built[touched])
    assert built[:, -1].any() and np.all(patched[built[:, -1] > 0, -1] > 0)
    assert np.abs(patched - built).sum() < 0.1 * built.sum()


def test_a_linear_model_reads_the_new_links_until_a_target_that_it_lacks_has_many(earlier):
    old, links, users = ease(earlier.before.adjacency(LIKES), 15.0), earlier.now.adjacency(LIKES), np.arange(120)
    patched, built = patched_linear(old, links, earlier, LIKES).rows(users), ease(links, 15.0).rows(users)
    is_open = links.toarray() == 0
    assert np.corrcoef(patched[is_open], built[is_open])[0, 1] > 0.95
    assert np.corrcoef(patched[-1, is_open[-1]], built[-1, is_open[-1]])[0, 1] > 0.95
    links = links.tolil()
    links[:20, -1] = 1
    assert patched_linear(old, links.tocsr(), earlier, LIKES) is None


def test_a_touched_node_gets_the_embedding_that_the_whole_graph_gives_it(local_model, monkeypatch):
    monkeypatch.setattr(evidence_model, "FEWEST_PATCHED_LINKS", 0)
    patched = local_model.update(likes([("new", "item6")]))
    ours, theirs = patched.scorer.index(), patched.with_data(patched.data).scorer.index()
    assert "drift of embeddings" in ours
    for name, row in (("user", -1), ("item", 6)):
        np.testing.assert_allclose(ours["embeddings"][name][row], theirs["embeddings"][name][row], atol=1e-5)
    np.testing.assert_allclose(ours["embeddings"]["user"], theirs["embeddings"]["user"], atol=0.05)


def test_a_patched_run_answers_as_a_rebuilt_one_until_it_is_built_again(local_model, monkeypatch, tmp_path):
    monkeypatch.setattr(evidence_model, "FEWEST_PATCHED_LINKS", 0)
    local_model.update(NEW, GONE).save(tmp_path / "run")
    patched = hv.load_model(tmp_path / "run")
    built = patched.with_data(patched.data)
    ours, theirs = patched.scorer.index(), built.scorer.index()
    assert {key for key in ours if key.startswith("drift of")} >= {
        "drift of attributes",
        "drift of 0.spectral",
        "drift of 0.steps",
    }
    for name in ("user", "item"):
        cosines = np.sum(ours["attributes"][name] * theirs["attributes"][name], axis=2)
        assert cosines[:, 1:].min() > 0.9
    similarities = []
    for index in (ours, theirs):
        lists = index["0.spectral"]
        weights = np.sqrt(lists["responses"][0].clip(min=0))
        vectors = unit_rows(lists["codes"][lists["places"]] * weights)
        similarities.append(vectors[:-1] @ vectors[-1])
    assert np.corrcoef(similarities)[0, 1] > 0.8
    top = [set(map(tuple, each.predict(top_k=5)[["source", "target"]].to_numpy())) for each in (patched, built)]
    assert len(top[0] & top[1]) > 0.8 * len(top[1])
    many = likes([(f"new{at}", f"item{item}") for at in range(30) for item in range(at, at + 10)])
    assert "drift of 0.steps" not in patched.update(many).scorer.index()
