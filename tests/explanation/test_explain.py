import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import dgl_hvgae as hv
from dgl_hvgae.api.known_pairs import draw_folds
from dgl_hvgae.explanation.trails import Trails
from dgl_hvgae.explanation.wording import Wording, feature_names
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.paths import BUNDLE, paths_for, similar_path, steps_for
from dgl_hvgae.models.step_matrices import StepMatrices
from perf.reasons import path_links, score_drops
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs

WORDS = ["red", "green", "blue", "cyan", "pink", "grey"]


@pytest.fixture(scope="module")
def model():
    """Friendship is undirected, and an item's colour tells its group."""
    data = planted(attributes=False)
    friends = data.links[FOLLOWS]
    both = dataset({"user": 120}, {FOLLOWS: (friends.source, friends.target)}, directed=False).links
    encoding = {"columns": [{"column": "colour", "width": 6, "state": {"vocabulary": WORDS}}]}
    colours = sp.csr_matrix(np.eye(6, dtype=np.float32)[np.arange(90) % 6])
    nodes = {**data.nodes, "item": replace(data.nodes["item"], features=colours, encoding=encoding)}
    return hv.fit(replace(data, nodes=nodes, links={**data.links, **both}), targets=["likes", "follows"])


@pytest.mark.parametrize("relation", ["likes", "follows"])
def test_why_is_the_first_path_and_every_path_is_real(model, relation):
    rows = model.predict(relation, 2, why=True)
    assert list(rows.columns[:5]) == ["source", "target", "rank", "score", "probability"]
    for row in rows[::24].itertuples():
        found = model.explain(relation, row.source, row.target)
        assert (found.score, found.probability) == pytest.approx((row.score, row.probability), rel=1e-3)
        assert found.paths[0].text == row.why and not found.known
        assert len({path.text for path in found.paths}) == len(found.paths) == 5
        assert sum(own.share for own in found.evidence if own.share > 0) == pytest.approx(1)
        assert "other evidence" not in {own.kind for own in found.evidence}
        for path in found.paths:
            assert (path.nodes[0], path.nodes[-1]) == (found.source, found.target)
            assert len(set(path.nodes)) == len(path.nodes)
            if all(link.relation for link in path.links):
                assert len(path_links(model.data, path)) == len(path.links)


def test_why_does_not_depend_on_how_a_pair_is_asked_for(model):
    rows = model.predict("likes", 3, targets=["item4", "item1"], why=True)[::-1]
    assert list(model.predict_pairs("likes", rows, why=True).why) == list(rows.why)


def test_removing_the_named_links_lowers_the_score_more_than_removing_others():
    small_groups = hv.fit(planted(240, 240, 30, attributes=False), targets="likes")
    named, others, _ = score_drops(small_groups, "likes", 40).T
    gap = named - others
    assert named.mean() > 0 and gap.mean() > 2 * gap.std() / np.sqrt(len(gap))


def test_a_shared_attribute_is_named(model):
    row = model.predict("likes", 1, sources="user0").iloc[0]
    texts = [path.text for path in model.explain("likes", "user0", row.target, paths=10**9).paths]
    assert any(text.endswith(f"–has→ colour: red ←has– {row.target}") for text in texts)


@pytest.mark.parametrize("relation", [LIKES, FOLLOWS])
def test_a_known_link_is_explained_without_itself(model, relation):
    links = model.data.links[relation]
    at = np.flatnonzero(links.source != links.target)[:1]
    ends = links.source[at], links.target[at]
    ids = [f"{node_type}{end.item()}" for node_type, end in zip(relation.ends(), ends, strict=True)]
    found = model.explain(relation, *(ids if links.directed else ids[::-1]))
    folds = draw_folds(model.data, relation, links)
    rest = model.data.keeping({relation: folds != folds[at]})
    assert found.known and found.score == pytest.approx(model.model.scorer(rest).pairs(relation, *ends)[0])


def test_a_node_without_links_gets_a_reason_but_no_path(model):
    links = model.data.links
    kept = {LIKES: links[LIKES].source != 0, FOLLOWS: links[FOLLOWS].source != 0}
    lonely = model.with_data(model.data.keeping(kept))
    row = lonely.predict("likes", 1, sources="user0", why=True).iloc[0]
    assert row.why == "no supporting path; mostly numbers of links"
    found = lonely.explain("likes", "user0", row.target)
    assert "No path" in str(found) and [(own.kind, own.share) for own in found.evidence] == [("numbers of links", 1)]


def named_paths(data, relation, path, source, target):
    trails = Trails(StepMatrices(data), relation, steps_for(data, relation, ())[0])
    found = trails.strongest(path, np.array([source]), np.array([target]), 9)
    return [Wording(data, relation, {}).path(path, trail) for _, trail in found]


def test_similar_targets_name_the_source_that_they_share():
    data = dataset({"user": 3, "item": 3}, {LIKES: ([0, 1, 1, 2], [0, 0, 1, 2])})
    [path] = named_paths(data, LIKES, similar_path(steps_for(data, LIKES, ())[0]), 0, 1)
    assert path.text == "user0 –likes→ item0 ←likes– user1 –likes→ item1"


def test_a_bundle_names_its_real_member():
    edges = {("user", f"r{at}", "item"): random_pairs(8, 8, 6, seed=at) for at in range(6)}
    data = dataset({"user": 8, "item": 8}, edges)
    relation = data.relation("r0")
    typed = paths_for(steps_for(data, relation, ()))
    longest = next(path for path in typed if [step.kind for step in path] == [BUNDLE] * 3)
    paths = [path for target in range(8) for path in named_paths(data, relation, longest, 1, target)]
    assert len({link.relation for path in paths for link in path.links}) > 3
    assert all(len(path_links(data, path)) == 3 for path in paths)


def test_feature_names_follow_the_columns():
    columns = [
        {"column": "age", "width": 1, "state": {}},
        {"column": "blank", "width": 0, "state": {"vocabulary": []}},
        {"column": "kind", "width": 1, "state": {"vocabulary": ["a"]}},
        {"column": "vector", "width": 2, "state": {}},
    ]
    nodes = Nodes(pa.array(["x"]), features=np.zeros((1, 4)))
    assert feature_names(replace(nodes, encoding={"columns": columns})) == ["age", "kind: a", "vector: 0", "vector: 1"]
    assert feature_names(nodes)[3] == "feature 3"


@pytest.mark.parametrize("name", ["hetsann", "spectral"])
def test_other_models_are_explained_by_what_they_use(name):
    trained = hv.fit(planted(30, 24), name, targets="likes", epochs=2)
    row = trained.predict(top_k=1, sources="user0", why=True).iloc[0]
    found = trained.explain(None, "user0", row.target)
    assert found.paths[0].text == row.why and not found.paths_are_evidence
    assert ("the source's links in likes" in {own.kind for own in found.evidence}) == (name == "hetsann")
    if name == "spectral":
        assert found.attention is None and [own.share for own in found.evidence] == [1]
    else:
        attention = trained.model.attention(trained.data)
        own = [one for one in found.attention if one.end == "source"]
        assert own[0].weight >= attention.to_source[LIKES][trained.data.links[LIKES].source == 0].max()
        assert all(one.text.startswith("user0 ") for one in own) and sum(one.weight for one in own) <= 1


def test_the_commands(hvgae, planted_run):
    hvgae("predict --relation likes --source user0 --top-k 1 --why -o top.csv", planted_run)
    row = pd.read_csv("top.csv").iloc[0]
    ask = ("explain --relation likes", planted_run, "user0")
    assert f"\n  {row.why}\n" in hvgae(*ask, row.target).stdout
    found = json.loads(hvgae(*ask, row.target, "--json", "--paths=2").stdout)
    assert found["score"] == pytest.approx(row.score) and [path["text"] for path in found["paths"]][::2] == [row.why]
    assert "no item with the id 'user1'" in hvgae(*ask, "user1", fails=True).output
    assert "both ends" in hvgae("explain --relation follows", planted_run, "user0", "user0", fails=True).output


def test_names_cannot_move_the_cursor(planted_model):
    found = replace(planted_model.explain("likes", "user0", "item0"), text="a\x1b[2J\nb")
    assert str(found).startswith("a\\x1b[2J\\nb\n")
