"""`among`, `exclude` and `include_known`."""

import pickle
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.api.filters import read_filter
from dgl_hvgae.api.scored_graph import ScoredGraph
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.arrays import pair_keys
from dgl_hvgae.graph.nodes import numbered_ids
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.lists import ListFilter, Ranking
from dgl_hvgae.scoring.product import ProductScorer
from tests.graphs import LIKES, dataset
from tests.tables import read_result

RUNS = Path(__file__).parents[1] / "storage" / "format3"
EVERYTHING = 10_000
pytestmark = pytest.mark.filterwarnings("ignore::dgl_hvgae.errors.HvgaeWarning")


@pytest.fixture(scope="module", params=["planted", "knowledge-graph", "runs/forecast"])
def model(request, planted_model):
    return planted_model if request.param == "planted" else hv.load_model(RUNS / request.param)


def ids_of(model, relation, end):
    return model.data.nodes[relation.ends()[end]].ids.to_pylist()


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_a_filtered_list_is_the_ranking_without_what_is_barred(seed):
    rng, nodes, count = np.random.default_rng(seed), np.arange(5), 900
    scores = rng.permutation(5 * count).reshape(5, count).astype(np.float32)
    known, reverse = rng.random(scores.shape) < rng.choice([0, 0.1, 0.99]), seed % 2 == 1
    # The worst candidates of a node lie too deep to be sought.
    among = [None, rng.permutation(count), np.argsort(scores[0])][seed % 3]
    among = None if among is None else np.sort(among[: rng.choice([0, 1, 30, 400, 900])])
    excluded, pairs = np.flatnonzero(rng.random(count) < rng.choice([0, 0.4])), rng.random(scores.shape) < 0.3
    allowed = ~known & ~pairs & ~np.isin(np.arange(count), excluded)
    allowed &= among is None or np.isin(np.arange(count), among)
    scorer = ProductScorer([scores.T, np.eye(5)] if reverse else [np.eye(5), scores])
    ranking = Ranking(scorer, Relation("a", "r", "b"), nodes, sp.csr_matrix(known), reverse)
    for k in (1, 20, 900):
        lists = ranking.top_k(k, ListFilter(among, excluded, pair_keys(*np.nonzero(pairs))), head=20)
        for node in nodes:
            expected = [each for each in np.argsort(-scores[node]) if allowed[node, each]][:k]
            assert lists.best[node][lists.best[node] >= 0].tolist() == expected
            assert lists.scores[node, : len(expected)].tolist() == scores[node, expected].tolist()
        assert lists.unfiltered is None or np.array_equal(lists.unfiltered, ranking.top_k(20).scores)


@pytest.mark.parametrize("reverse", [False, True])
def test_pairs_keep_their_figures_and_lists_are_full(model, reverse):
    relation, (own, other) = model.targets[0], ("source", "target")[:: -1 if reverse else 1]
    asking, among = {f"{own}s": ids_of(model, relation, reverse)[:4]}, ids_of(model, relation, not reverse)[::2]
    whole = model.predict(relation, EVERYTHING, **asking)
    shown = whole.groupby(own).head(2)
    for options, kept in (
        ({"among": among}, whole[other].isin(among)),
        ({"exclude": among[1:]}, ~whole[other].isin(among[1:])),
        ({"among": set(among), "exclude": shown}, whole[other].isin(among) & ~whole.index.isin(shown.index)),
        ({"exclude": shown[["source", "target"]].to_numpy().tolist()}, ~whole.index.isin(shown.index)),
    ):
        found = model.predict(relation, EVERYTHING, **asking, **options)
        assert_same(
            *(rows.drop(columns="rank").sort_values([own, other], ignore_index=True) for rows in (found, whole[kept]))
        )
        assert found["rank"].equals(found.groupby(own).cumcount() + 1)
        assert_same(model.predict(relation, 3, **asking, **options), found[found["rank"] <= 3])
    assert_same(model.predict(relation, among=[], **asking), whole[:0])


@pytest.mark.parametrize("reverse", [False, True])
def test_known_links_are_listed_as_pairs_scores_them(planted_model, reverse):
    for relation in planted_model.targets:
        own, other = ("source", "target")[:: -1 if reverse else 1]
        asking, ends = {f"{own}s": ids_of(planted_model, relation, reverse)[:3]}, ["source", "target"]
        found = planted_model.predict(relation, EVERYTHING, include_known=True, **asking)
        assert found.known.sum() == np.sum(planted_model.data.links[relation].both_ways()[reverse] < 3) > 0
        assert_same(found.drop(columns="rank"), planted_model.predict_pairs(relation, found[ends]).drop(columns="rank"))
        assert (found.groupby(own).score.diff().dropna() <= 0).all()
        assert_same(planted_model.predict(relation, 5, include_known=True, **asking), found[found["rank"] <= 5])
        barred = found[found.known][other].iloc[0]
        rest = planted_model.predict(relation, EVERYTHING, include_known=True, exclude=barred, **asking)
        assert_same(rest[ends], found[found[other] != barred][ends])


def test_known_negatives_stay_out_and_hidden_graphs_are_kept(monkeypatch):
    model = hv.load_model(RUNS.parent / "format2" / "runs" / "ease")
    [relation] = [each for each in model.targets if model.data.links[each].negatives is not None]
    monkeypatch.setattr("dgl_hvgae.api.known_pairs._has_room", lambda: True)
    size, found = len(pickle.dumps(model)), model.predict(relation, EVERYTHING, include_known=True)
    assert len(found) == np.prod(model.data.shape(relation)) - len(model.data.links[relation].negatives)
    monkeypatch.delattr(ScoredGraph, "hiding")
    assert_same(model.predict(relation, EVERYTHING, include_known=True), found)
    assert len(pickle.dumps(model)) < size + 1000


def test_unknown_ids_are_named_and_only_a_path_is_a_file(planted_model, tmp_path):
    relation, file = planted_model.targets[0], tmp_path / "stock.csv"
    stock = ids_of(planted_model, relation, 1)[:5]
    file.write_text("\n".join(["id", *stock]))
    expected = planted_model.predict(relation, among=stock)
    assert_same(planted_model.predict(relation, among=file), expected)
    with pytest.warns(HvgaeWarning, match="never seen.*: 1, such as 'new'"):
        assert_same(planted_model.predict(relation, among=[*stock, "new"]), expected)
    with pytest.warns(HvgaeWarning, match="never seen"):
        assert_same(planted_model.predict(relation, among=stock, exclude=[str(file)]), expected)
    for options, message in (
        ({"among": [str(file)]}, "knows nothing in among"),
        ({"exclude": str(file)}, "pathlib.Path"),
        ({"among": [None]}, "missing"),
        ({"among": [("a", "b")]}, "takes ids"),
        ({"exclude": [("a", "b", "c")]}, "Each pair"),
        ({"among": stock, "coverage": 0.5}, "whole lists"),
        ({"include_known": True, "new_only": True}, "one of them"),
    ):
        with pytest.raises(InputError, match=message):
            planted_model.predict(relation, **options)


def test_a_long_list_that_changes_in_place_is_read_again(planted_model):
    relation = planted_model.targets[0]
    ids = ids_of(planted_model, relation, 1)
    stock = ids[:1] * 2000
    assert set(planted_model.predict(relation, among=stock).target) == {ids[0]}
    stock[-1] = ids[1]
    assert set(planted_model.predict(relation, among=stock).target) == set(ids[:2])


@pytest.mark.parametrize(
    "text", ["id\n{0}\n{1}\n", "{0}\n{1}", "\ufeffWhatever\r\n{0}\r\n\r\n{1} \r\n", "Stock\n\nPrice;ID\n3;{0}\n4;{1}\n"]
)
def test_a_file_of_ids_as_people_save_it(hvgae, planted_model, planted_run, text):
    relation = planted_model.targets[0]
    ids, line = ids_of(planted_model, relation, 1)[3:5], f"predict {planted_run} --relation {relation} --among ids.csv"
    Path("ids.csv").write_text(text.format(*ids), "utf-8")
    assert set(read_result(hvgae(line).stdout).target) == set(ids)
    Path("barred.csv").write_text(ids[0])
    assert set(read_result(hvgae(f"{line} --exclude barred.csv").stdout).target) == {ids[1]}


@pytest.mark.parametrize("top", ["Stock list\n\nid", "sep=,\nItem Id", "Item Id", "Stock\nof today\ntarget"])
def test_a_title_above_one_column_is_no_id(tmp_path, top):
    (file := tmp_path / "stock.csv").write_text(f"{top}\nitem1\nitem3\n")
    data = dataset({"user": 2, "item": 5}, {LIKES: ([0], [0])})
    with warnings.catch_warnings(action="error"):
        assert list(read_filter(data, LIKES, False, file, None).among) == [1, 3]


@pytest.mark.parametrize("header", ["source", "userId", "Leavers\nuser"])
def test_ids_of_the_end_that_asks_are_not_taken_for_candidates(tmp_path, header):
    data = dataset({"user": 2, "item": 5}, {LIKES: ([0], [0])})
    data = replace(
        data, nodes={name: replace(nodes, ids=numbered_ids(len(nodes))) for name, nodes in data.nodes.items()}
    )
    (file := tmp_path / "barred.csv").write_text(f"{header}\n1\n")
    with pytest.raises(InputError, match="holds ids of 'user', and the lists are of 'item'"):
        read_filter(data, LIKES, False, None, file)
    assert list(read_filter(data, LIKES, True, None, file).excluded) == [1]


def test_the_command_takes_pairs_and_never_writes_over_them(hvgae, planted_model, planted_run):
    line = f"predict {planted_run} --relation {planted_model.targets[0]}"
    hvgae(f"{line} --top-k 2 -o shown.csv")
    whole, rest = (
        read_result(hvgae(f"{line} {more}").stdout) for more in ("--top-k 3", "--top-k 1 --exclude shown.csv")
    )
    assert list(rest.target) == list(whole[whole["rank"] == 3].target)
    assert "also an input" in hvgae(f"{line} --exclude shown.csv -o shown.csv", fails=True).output
    assert "Leave out --pairs" in hvgae(f"{line} --include-known --pairs shown.csv", fails=True).output
    Path("none.csv").write_text("source,target\n")
    assert read_result(hvgae(f"{line} --top-k 3 --exclude none.csv").stdout).equals(whole)
