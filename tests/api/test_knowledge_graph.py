"""Many relations among nodes of one type, with a scorer that works from the end that asks."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.trained import TrainedModel
from dgl_hvgae.config import TrainConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.baselines.simple import SimpleModel
from dgl_hvgae.scoring.scorer import Scorer, without
from tests.graphs import dataset
from tests.tables import read_result

NODES = 240
RELATIONS = [Relation("node", f"r{at}", "node") for at in range(16)]
FIRST, SECOND, RARE = *RELATIONS[:2], Relation("node", "rare", "node")

pytestmark = pytest.mark.filterwarnings("ignore:The probabilities")


class AskingEndScorer(Scorer):
    """The true log odds less those of the asking node's whole list, so that the two ends disagree."""

    def __init__(self, truth, asked):
        self.truth, self.asked = truth, asked

    def scores_from_query(self, relation):
        return True

    def rows(self, relation, nodes, exclude, reverse=False):
        return without(self.lists(relation, nodes, reverse), exclude)

    def pairs(self, relation, source, target):
        return self.lists(relation, source, False)[np.arange(len(source)), target]

    def pairs_from_target(self, relation, source, target):
        return self.lists(relation, target, True)[np.arange(len(source)), source]

    def lists(self, relation, nodes, reverse):
        self.asked += [(reverse, node) for node in set(nodes.tolist())]
        rows = (self.truth[relation].T if reverse else self.truth[relation])[nodes]
        return (rows - np.log(np.exp(rows).sum(axis=1, keepdims=True)) - 3 * reverse).astype(np.float32)

    def paths(self, relation, source, target, count, allowed):
        """Four steps through the nodes 0, 1 and 2, for pairs with an even target."""
        step = min(allowed or [SECOND])
        return [[(0.5, tuple((step, at == 1, at) for at in (0, 1, 2, end)))] * int(end % 2 == 0) for end in target]


class AskingEndModel(SimpleModel):
    def indexed_scorer(self, data, index):
        return AskingEndScorer(*self.relations)


@pytest.fixture(scope="module")
def world():
    """(the model, the links that its data lacks, every query that its scorer has answered)"""
    rng, truth, edges, missing, asked = np.random.default_rng(0), {}, {RARE: ([1], [2])}, {}, []
    for relation, base in zip(RELATIONS, np.linspace(-6, -9, len(RELATIONS)), strict=True):
        truth[relation] = base + rng.normal(size=(NODES, 4)) @ rng.normal(size=(4, NODES)) + rng.normal(size=NODES)
        is_link = (rng.logistic(size=(NODES, NODES)) < truth[relation]) & ~np.eye(NODES, dtype=bool)
        missing[relation] = is_link & (rng.random(is_link.shape) < 0.1)
        edges[relation] = np.nonzero(is_link & ~missing[relation])
    truth[RARE] = truth[FIRST]
    data = hv.split_dataset(dataset({"node": NODES}, edges))
    return TrainedModel(AskingEndModel("", (truth, asked)), data, TrainConfig("popularity"), [], {}), missing, asked


def rows_of(ids):
    return ids.str.removeprefix("node").astype(int)


def test_a_bundle_is_calibrated_and_checked_with_few_queries_and_from_both_ends(world):
    model, _, asked = world
    asked.clear()
    fresh = TrainedModel(model.model, model.data, model.config, [], {})
    assert set(fresh.calibration.reverse_relations) == {*RELATIONS, RARE}
    assert len(asked) < 15_000
    assert fresh.fitted.headline.relations["r0"]["reverse_calibration"]["found"] > 0


@pytest.mark.parametrize("reverse", [False, True])
def test_promises_are_kept_from_either_end(world, reverse):
    model, missing, _ = world
    lists = {relation: model.predict(relation, 20, reverse=reverse) for relation in RELATIONS}
    chance = np.concatenate([rows.probability for rows in lists.values()])
    found = np.concatenate([missing[key][rows_of(rows.source), rows_of(rows.target)] for key, rows in lists.items()])
    assert chance.sum() / found.sum() == pytest.approx(1, abs=0.15)
    assert chance[chance > 0.1].sum() / found[chance > 0.1].sum() == pytest.approx(1, abs=0.25)
    assert 0.01 < model.predict(RARE, 20, reverse=reverse).probability.sum() < 1


def test_a_reverse_list_costs_one_query_and_has_one_probability_however_long(world):
    model, _, asked = world
    short = model.predict(FIRST, 3, targets="node7")
    asked.clear()
    long = model.predict(FIRST, 100, targets="node7")
    assert asked == [(True, 7)]
    pd.testing.assert_frame_equal(short, long[:3])
    assert long.probability.is_monotonic_decreasing


def test_the_reverse_calibration_is_stored_and_a_run_without_one_still_answers(world):
    model = world[0]
    stored = json.loads(json.dumps(model.calibration.to_dict()))
    opened = TrainedModel(model.model, model.data, model.config, [], {}, stored)
    expected = model.predict(FIRST, targets="node7")
    pd.testing.assert_frame_equal(opened.predict(FIRST, targets="node7"), expected)
    older = TrainedModel(model.model, model.data, model.config, [], {}, {"relations": stored["relations"]})
    assert list(older.predict(FIRST, targets="node7").source) == list(expected.source)


def test_a_small_relation_of_a_bundle_borrows_its_answer_sets(world):
    assert len(world[0].predict(RARE, sources="node1", coverage=0.9)) > 1


def test_a_scorers_paths_are_shown_and_the_search_serves_the_other_pairs(world):
    model = world[0]
    own, searched = model.predict_pairs(FIRST, [("node9", "node4"), ("node9", "node5")], why=True).why
    assert own == "node9 –r1→ node0 ←r1– node1 –r1→ node2 –r1→ node4"
    assert searched.startswith("node9 ") and searched.endswith(" node5") and "any relation" not in searched
    found = model.explain(FIRST, "node9", "node4", via="r3")
    assert [link.relation for link in found.paths[0].links] == ["r3"] * 4 and found.paths_are_evidence
    assert (found.paths[0].links[1].source, found.paths[0].links[1].target) == ("node1", "node0")


def test_paths_are_held_to_chosen_members_of_a_bundle(world):
    model, steps = world[0], 0
    for target in ("node5", "node11", "node13"):
        found = model.explain(FIRST, "node9", target, paths=10, via=["r2", "r4"])
        assert found.paths[0].text == model.predict_pairs(FIRST, [("node9", target)], via=["r2", "r4"]).why[0]
        for link in (link for path in found.paths for link in path.links):
            ends = (model.data.nodes["node"].rows([end]) for end in (link.source, link.target))
            assert (
                link.relation in ("r2", "r4") and model.data.links[model.data.relation(link.relation)].find(*ends) >= 0
            )
            steps += 1
    assert steps > 10
    assert model.predict_pairs(FIRST, [("node9", "node5")], via=RARE).why[0] == "no path along the chosen relations"
    for bad, message in (("r99", "r99"), ([], "one or more relations"), (3, "one or more relations")):
        with pytest.raises(InputError, match=message):
            model.predict(FIRST, via=bad)


def test_relations_of_a_pair_are_ranked_in_both_directions_as_pairs_are_scored(world):
    model = world[0]
    source, target = (f"node{end[0]}" for end in model.data.links[SECOND].ends())
    rows = model.predict_relations(source, target)
    assert list(rows.columns) == ["source", "relation", "target", "rank", "score", "probability", "known"]
    assert len(rows.drop_duplicates(["source", "relation"])) == 2 * len(model.targets)
    assert rows.probability.is_monotonic_decreasing and list(rows["rank"]) == list(range(1, len(rows) + 1))
    assert rows.known[(rows.relation == "r1") & (rows.source == source)].all()
    for row in rows[:6].itertuples():
        alone = model.predict_pairs(row.relation, [(row.source, row.target)]).iloc[0]
        assert (row.probability, row.known) == (alone.probability, alone.known)
    pd.testing.assert_frame_equal(
        model.predict_relations(source, target, top_k=2, why=True).drop(columns="why"), rows[:2]
    )


def test_relations_follow_the_types_of_the_two_nodes(planted_model, planted_run, hvgae):
    rows = planted_model.predict_relations("item3", "user1")
    assert rows[["source", "relation", "target", "source_type"]].values.tolist() == [
        ["user1", "likes", "item3", "user"]
    ]
    shown = read_result(hvgae(f"relations {planted_run} user1 user7 --via likes").stdout)
    assert list(shown.relation) == ["follows"] * 2 and not shown.why.str.contains("follows").any()
    for ids, message in (("user1 tag1", "no relation between"), ("user1 user1", "itself"), ("user1 x", "no node")):
        assert message in hvgae(f"relations {planted_run} {ids}", fails=True).output


def test_an_id_that_two_types_have_is_read_along_the_relation_or_refused(planted_model):
    data = planted_model.data
    numbers = {name: replace(each, ids=data.nodes["user"].ids[: len(each)]) for name, each in data.nodes.items()}
    model = TrainedModel(planted_model.model, replace(data, nodes=numbers), planted_model.config, [], {})
    with pytest.raises(InputError, match="could be user and item, or user and user"):
        model.predict_relations("user100", "user1")
    assert list(model.predict_relations("user100", "user1", target_type="item").relation) == ["likes"]


def test_a_graph_of_new_nodes_that_lacks_relations_can_be_asked_for_any_of_them(world):
    data = world[0].data

    def triples(relations, prefix):
        ends = {each: dict(zip(("head", "tail"), data.links[each].ends(), strict=True)) for each in relations}
        table = pd.concat([pd.DataFrame({**columns, "relation": each.name}) for each, columns in ends.items()])
        return table.assign(head=prefix + table["head"].astype(str), tail=prefix + table["tail"].astype(str))

    newer = hv.fit(triples([*RELATIONS[-6:], RARE], "old"), "rp3beta").with_data(triples(RELATIONS[-2:], "new"))
    for relation in (RELATIONS[-1], RELATIONS[-6], RARE):
        for reverse in (False, True):
            rows = newer.predict(relation.name, 2, reverse=reverse)
            assert rows.target.str.startswith("new").all() and rows.probability.between(0, 1).all()
            assert len(rows) == 2 * len(newer.data.nodes["node"])


def test_triples_that_happen_to_be_symmetric_rule_out_no_return_link():
    rows = [(f"n{at}", "next", f"n{at + 1}") for at in range(30)] + [("n1", "weds", "n2"), ("n2", "weds", "n1")]
    table = pd.DataFrame([*rows, ("n5", "weds", "n6")], columns=["head", "relation", "tail"])
    newer = hv.fit(table[:-1], "rp3beta").with_data(table)
    assert "n5" in set(newer.predict("weds", 40, sources="n6").target)
