import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.api.visitors import read_visitor
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.visitor import VISITOR, with_visitor
from dgl_hvgae.models.evidence.blocks.degrees import DegreeBlock
from dgl_hvgae.models.fold_in import Neighbours, description_lengths, ease_row, kernel_row, low_rank_row
from dgl_hvgae.models.graph_filter import GraphFilter
from dgl_hvgae.models.linear import LinearModel, descriptions, ease, kernel_regression, low_rank
from dgl_hvgae.readers.attributes.one_node import node_features
from tests.graphs import FOLLOWS, LIKES, planted

pytestmark = pytest.mark.filterwarnings("ignore:The probabilities")
LIKED = ["item1", "item7", "item13", "item20"]
QUICK = {"lists": 300, "members": 1, "max_paths": 6, "select_blocks": False}


@pytest.fixture(scope="module")
def data():
    """Users have words, and items have vectors."""
    data = planted(users=90, items=120)
    words = sp.csr_matrix(np.eye(6, dtype=np.float32)[np.arange(90) % 6])
    return replace(data, nodes={**data.nodes, "user": replace(data.nodes["user"], features=words)})


@pytest.fixture(scope="module")
def model(data):
    return hv.fit(data, targets=["likes", "follows"], epochs=1, options=QUICK)


def in_the_graph(model, relation, like, attributes=None, **options):
    """The reference: the same weights on a graph that holds the visitor."""
    visitor = read_visitor(model.data, relation, like, attributes, False)
    return model.with_data(with_visitor(model.data, visitor)).predict(relation, sources="visitor", **options)


def assert_alike(found, expected, tolerance=0.25):
    assert list(found.columns) == list(expected.columns) and set(found.source) == {"visitor"}
    both = found.merge(expected, on="target")
    assert len(both) >= 0.8 * len(expected)
    np.testing.assert_allclose(both.probability_x, both.probability_y, rtol=tolerance)


@pytest.mark.parametrize(
    ("like", "attributes"), [(LIKED, None), (LIKED, {"feat": np.eye(6)[1]}), (None, {"feat": "0 0 1 0 0 0"})]
)
def test_the_default_model_folds_a_visitor_in_as_if_it_were_in_the_graph(model, monkeypatch, like, attributes):
    expected = in_the_graph(model, LIKES, like, attributes)
    monkeypatch.setattr("dgl_hvgae.api.predictor.with_visitor", None)
    found = model.predict(LIKES, like=like, attributes=attributes)
    assert_alike(found, expected)
    assert not set(found.target) & set(like or ())


def test_each_block_measures_what_it_would_in_the_graph(model):
    visitor, targets = read_visitor(model.data, LIKES, LIKED, {"feat": np.eye(6)[1]}, False), np.arange(25, 120)
    folded = model.scorer.for_visitor(visitor).evidence(LIKES)
    added = model.with_data(with_visitor(model.data, visitor)).scorer.evidence(LIKES)
    found, expected = (
        each.features(each.pairs(np.full(len(targets), row), targets)).numpy()
        for each, row in ((folded, VISITOR), (added, 90))
    )
    assert set(folded.spec.spans) == {"walks", "linear", "attributes", "degrees", "encoder"}
    for name, span in folded.spec.spans.items():
        assert np.abs(found - expected)[:, span].mean() < (0.1 if name == "walks" else 0.02), name


def test_local_retrieval_folds_it_in_too(data):
    model = hv.fit(data, targets="likes", epochs=1, options={**QUICK, "retrieval": "local", "encoder": False})
    assert "spectral" in model.scorer.for_visitor(read_visitor(data, LIKES, LIKED, None, False)).evidence(LIKES).parts
    assert_alike(model.predict(like=LIKED), in_the_graph(model, LIKES, LIKED), 0.4)


def test_within_one_type_it_follows_its_group(model):
    liked = ["user2", "user8", "user14"]
    found = model.predict(FOLLOWS, 5, like=liked, why=True)
    assert (found.target.str.removeprefix("user").astype(int) % 6 == 2).sum() >= 4
    assert not set(found.target) & {*liked, "visitor"}


@pytest.mark.parametrize("name", ["popularity", "rp3beta", "ease"])
def test_simple_models_give_the_scores_of_the_graph(data, name):
    model = hv.fit(data, name, targets="likes")
    np.testing.assert_allclose(model.predict(like=LIKED).score, in_the_graph(model, LIKES, LIKED).score, rtol=0.02)


def test_als_and_the_autoencoder_fold_it_in(data, planted_model):
    for model, tolerance in ((hv.fit(data, "als", targets="likes"), 1), (planted_model, 0.25)):
        assert model.scorer.for_visitor(read_visitor(model.data, LIKES, LIKED, None, False))
        assert_alike(model.predict(LIKES, like=LIKED), in_the_graph(model, LIKES, LIKED), tolerance)


@pytest.mark.parametrize("shape", [(100, 300), (300, 100)], ids=["wide", "tall"])
@pytest.mark.parametrize("seed", range(3))
def test_linear_rows_are_those_of_solving_again(shape, seed):
    whole = sp.csr_matrix(np.random.default_rng(seed).random(shape) < 0.15, dtype=np.float32)
    matrix, links, last = whole[:-1], whole[-1], np.array([shape[0] - 1])
    is_open = links.toarray()[0] == 0

    def check(model, row, expected, tolerance):
        found = LinearModel((row, model.factors[1])).rows(np.array([VISITOR]))
        assert np.abs(found - expected)[0, is_open].max() < tolerance * np.abs(expected[0, is_open]).max()

    model = ease(matrix, 30.0)
    check(model, ease_row(model, links, 30.0, matrix.getnnz(axis=0)), ease(whole, 30.0).rows(last), 0.05)
    model = low_rank(whole)
    check(model, low_rank_row(model, links, whole.getnnz(axis=0)), model.rows(last), 1e-4)
    if shape[0] < shape[1]:
        model, lengths = kernel_regression(matrix, []), description_lengths(descriptions(matrix, []))
        row = kernel_row(model.factors[0], lengths, [Neighbours(model.factors[1], links.indices)])
        check(model, row, kernel_regression(whole, []).rows(last), 0.02)
    known = GraphFilter(whole)
    weights = known.shrinkage(3, 1.2)[None]
    np.testing.assert_array_equal(
        known.for_sources(links).rows(np.array([VISITOR]), weights), known.rows(last, weights)
    )


def test_filters_keep_scores_and_probabilities(model):
    whole = model.predict(LIKES, 120, like=LIKED).set_index("target")
    assert len(whole) == 120 - len(LIKED)
    for options in ({"among": ["item1", "item2", "item25", "item31"]}, {"exclude": list(whole.index[:3])}):
        found = model.predict(LIKES, 3, like=LIKED, **options).set_index("target")
        assert len(found) == 3 and not set(found.index) & {*LIKED, *options.get("exclude", ())}
        columns = ["score", "probability"]
        np.testing.assert_allclose(found[columns], whole.loc[found.index, columns], atol=1e-4)


def test_reasons_start_at_the_visitor_and_follow_its_links(model, planted_model):
    for each in (model, planted_model):
        reasons = [why for why in each.predict(LIKES, like=LIKED, why=True).why if not why.startswith("no ")]
        assert reasons and all(why.split()[:3] in [["visitor", "–likes→", item] for item in LIKED] for why in reasons)


def test_a_block_with_no_fold_in_falls_back_to_the_graph(model, monkeypatch):
    monkeypatch.setattr(model.scorer.evidence(LIKES).parts[DegreeBlock.name], "visitor_row", None)
    pd.testing.assert_frame_equal(model.predict(LIKES, like=LIKED), in_the_graph(model, LIKES, LIKED))


def test_a_new_target_and_intervals(planted_model):
    fans = [f"user{row}" for row in (3, 9, 15, 21)]
    found = planted_model.predict(LIKES, 5, like=fans, reverse=True, intervals=True)
    assert set(found.target) == {"visitor"} and not set(found.source) & set(fans) and "probability_low" in found
    assert (found.source.str.removeprefix("user").astype(int) % 6 == 3).sum() >= 4


def test_nothing_known_gives_what_is_popular_and_leaves_the_model_alone(model):
    before = model.predict(LIKES, sources="user3")
    degrees = model.data.links[LIKES].degrees((90, 120))[1]
    assert model.predict(LIKES, 1, like=[]).target[0] == f"item{degrees.argmax()}"
    pd.testing.assert_frame_equal(model.predict(LIKES, like=LIKED), model.predict(LIKES, like=LIKED[::-1] * 2))
    pd.testing.assert_frame_equal(model.predict(LIKES, sources="user3"), before)


def test_attributes_are_encoded_as_in_training(tmp_path):
    rows = ["a,31,red,x|y,dry wine", "b,45,blue,y,dry gin", "c,,red,z,sweet wine"]
    (tmp_path / "users.csv").write_text("\n".join(["id,age,Colour,tags,note", *rows]))
    (tmp_path / "likes.csv").write_text("user,item\na,1\nb,1\nc,2\n")
    (tmp_path / "graph.yaml").write_text(
        "nodes: {user: {table: users.csv, id: id, "
        "attributes: {age: number, Colour: category, tags: list, note: text}}}\n"
        "edges: [{table: likes.csv, relation: likes, source: {type: user, column: user}, "
        "target: {type: item, column: item}}]"
    )
    nodes = hv.load_dataset(tmp_path).nodes["user"]
    for row, attributes in [
        (0, {"age": 31, "colour": "Red", "tags": ["x", "y"], "note": "dry wine"}),
        (0, {"age": "31", "Colour": "red", "tags": "x|y", "note": "wine, dry"}),
        (2, {"colour": "red", "tags": "z", "note": "sweet wine"}),
    ]:
        np.testing.assert_allclose(node_features(nodes, "user", attributes)[0], nodes.features[row], atol=1e-6)
    with pytest.warns(HvgaeWarning, match="'Colour' adds nothing"):
        assert not node_features(nodes, "user", {"colour": "green"}).any()
    for attributes, message in [
        ({"agee": 3}, "Did you mean 'age'"),
        ({"age": "old"}, "'old'"),
        ({"age": [1, 2]}, "of the kind number"),
        ({"colour": "red", "Colour": "red"}, "twice"),
        (["age"], "map names to values"),
    ]:
        with pytest.raises(InputError, match=message):
            node_features(nodes, "user", attributes)


def test_bad_questions_name_their_cause(planted_model):
    for options, message in [
        ({"like": ["item1", "nothing"]}, "no item with the id 'nothing'"),
        ({"like": "user1"}, "id of the type user"),
        ({"like": "item1", "sources": "user1"}, "Leave out sources"),
        ({"attributes": {"age": 3}}, "no attributes of 'user'"),
    ]:
        with pytest.raises(InputError, match=message):
            planted_model.predict(LIKES, **options)
    with pytest.raises(InputError, match="cannot make one"):
        hv.fit(planted(), "spectral", targets="likes").predict(like=LIKED)


def test_the_command(hvgae, planted_run, planted_model):
    line = f"predict {planted_run} --relation likes"
    found = pd.read_csv(io.StringIO(hvgae(f"{line} --like item1 --like item7 --top-k 4").stdout))
    assert list(found.target) == list(planted_model.predict(LIKES, 4, like=LIKED[:2]).target)
    assert "visitor" in hvgae(f"{line} --reverse --attribute 'feat=1 0 0 0 0 0'").stdout
    assert "NAME=VALUE" in hvgae(f"{line} --attribute age", fails=True).output
    assert "Leave out --source" in hvgae(f"{line} --like item1 --source user1", fails=True).output
