"""The default model on families, where most relations follow from the others."""

import pickle
from itertools import islice
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import dgl_hvgae as hv
from dgl_hvgae.api.ids import node_rows
from dgl_hvgae.config import SplitConfig, TrainConfig
from dgl_hvgae.graph.split import split_dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.evidence.blocks.base import FitInputs
from dgl_hvgae.models.evidence.blocks.rules import RuleBlock
from dgl_hvgae.models.evidence.graph import Attributes, EvidenceGraph
from dgl_hvgae.models.evidence.propagation.plan import Plan, reserved_folds
from dgl_hvgae.models.evidence.propagation.queries import QuerySampler
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.training.session import Session
from tests.graphs import family_triples, planted

pytestmark = pytest.mark.filterwarnings("ignore:The probabilities")
QUICK = {"subgraph_nodes": 24, "layers": 3, "queries": 2000, "encoder": False}


def with_gaps(triples):
    missing = triples.sample(frac=0.1, random_state=0)
    given = triples.drop(missing.index)
    return given, missing[missing["head"].isin(given["head"]) & missing["tail"].isin(given["tail"])]


def found_first(model, missing, relation, reverse=False):
    asked, answer = ("target", "source") if reverse else ("source", "target")
    true = missing[missing.relation == relation].rename(columns={"head": "source", "tail": "target"})
    top = model.predict(relation, 1, **{f"{asked}s": true[asked].unique()})
    return len(top.merge(true, on=[asked, answer])) / len(top)


@pytest.fixture(scope="module")
def families():
    given, missing = with_gaps(family_triples(60))
    return hv.fit(given, options=QUICK), given, missing


def test_what_follows_from_other_facts_comes_first_from_either_end(families):
    model, _, missing = families
    assert {"rules", "propagation"} <= set(model.facts["evidence"].split(", "))
    assert found_first(model, missing, "speaks") > 0.8  # needs a constant: the town decides the language
    for relation in ("grandparent", "has uncle"):
        assert min(found_first(model, missing, relation, reverse) for reverse in (False, True)) > 0.8


def test_an_opened_run_solves_nothing(families, tmp_path):
    model, _, _ = families
    model.save(tmp_path / "run")
    with (
        patch("dgl_hvgae.storage.folder.SMALLEST_MAPPED", 0),
        patch("dgl_hvgae.models.evidence.graph.sorted_edges", side_effect=AssertionError),
        patch("torch.linalg.cholesky", side_effect=AssertionError),
    ):
        opened = hv.load_model(tmp_path / "run")
        found = [opened.predict(relation, 3) for relation in model.targets]
    assert all(each.equals(model.predict(relation, 3)) for each, relation in zip(found, model.targets, strict=True))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", ["linear", "cardinality", "rules", "propagation"])
def test_a_block_is_read_and_retrieves_by_its_columns_from_either_end(families, name, reverse):
    model, _, missing = families
    evidence, [reranker] = model.scorer.evidence(model.relation("has uncle")), model.model.rerankers
    asking = missing[missing.relation == "has uncle"]["tail" if reverse else "head"][:1]
    span, node = evidence.spec.spans[name], node_rows(model.data, evidence.relation.source_type, asking)
    queries, weights = evidence.queries(node, reverse), np.zeros(len(evidence.spec.columns), np.float32)
    weights[span] = np.random.default_rng(0).random(len(weights[span])) * evidence.spec.retrieves[span]
    candidates = np.flatnonzero(~queries.known.toarray()[0])
    features = evidence.features(evidence.pairs(node.repeat(len(candidates)), candidates, reverse))
    np.testing.assert_allclose(
        evidence.retrieve(queries, weights)[0, candidates], features.numpy() @ weights, atol=1e-4
    )
    shuffled = features.clone()
    shuffled[:, span] = features.flip(0)[:, span]
    assert (reranker(shuffled) - reranker(features)).abs().max() > 1e-3


def test_it_answers_on_a_graph_whose_nodes_are_all_new(families):
    given, missing = with_gaps(family_triples(60, seed=1, prefix="new "))
    newer = families[0].with_data(given)
    assert min(found_first(newer, missing, relation) for relation in ("grandparent", "speaks")) > 0.8


@pytest.mark.parametrize("end", ["sources", "targets"])
def test_a_list_is_the_same_alone_in_a_batch_and_at_the_head_of_a_long_one(families, end):
    model, given, _ = families
    nodes = given["head"].unique()[:40]
    together = model.predict("parent", 60, **{end: nodes})
    alone = model.predict("parent", 5, **{end: nodes[-1:]})
    head = together[(together[end[:-1]] == nodes[-1]) & (together["rank"] <= 5)].reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, head, atol=1e-3)
    if end == "sources":
        pairs = model.predict_pairs("parent", alone[["source", "target"]])
        np.testing.assert_allclose(pairs[["score", "probability"]], alone[["score", "probability"]], atol=1e-3)


def test_a_saved_or_pickled_model_gives_the_same_answers(families, tmp_path):
    model = families[0]
    model.save(tmp_path / "run")
    for other in (hv.load_model(tmp_path / "run"), pickle.loads(pickle.dumps(model))):
        for reverse in (False, True):
            pd.testing.assert_frame_equal(*(each.predict("sibling", 3, reverse=reverse) for each in (model, other)))


def test_a_path_too_long_for_rules_is_learned_and_given_as_the_reason():
    """From each start, four steps lead to its goal. A look-alike branch, with another last step, leads to a decoy."""
    rows = []
    for chain in range(160):
        start, one, two, three, goal, decoy = (f"{name}{chain}" for name in ("start", "a", "b", "c", "goal", "decoy"))
        rows += [(start, "r1", one), (two, "r2", one), (two, "r3", three), (three, "r4", goal), (three, "r5", decoy)]
        rows += [(start, "reaches", goal)] * (chain >= 20)
    options = QUICK | {"subgraph_nodes": 8, "layers": 4, "queries": 4000}
    model = hv.fit(pd.DataFrame(rows, columns=["head", "relation", "tail"]), options=options)
    asked = {"sources": [f"start{chain}" for chain in range(20)], "why": True}
    top = model.predict("reaches", 1, **asked)
    assert top.why.tolist() == [f"start{n} –r1→ a{n} ←r2– b{n} –r3→ c{n} –r4→ goal{n}" for n in range(20)]
    assert not model.predict("reaches", 1, via=["r1", "r2", "r4"], **asked).why.str.contains("r3").any()


def test_known_links_are_scored_as_if_hidden(families):
    model, given, _ = families
    known = given[given.relation == "has uncle"][:12]
    scored = model.predict_pairs("has uncle", list(zip(known["head"], known["tail"], strict=True)))
    assert scored.known.all() and scored.probability.median() > 0.5
    head, _, tail = known.iloc[0]
    assert model.explain("has uncle", head, tail).paths
    assert model.predict_relations(head, tail).iloc[0].relation == "has uncle"


def test_no_network_is_shown_its_answer_or_taught_the_links_of_its_fold():
    task = Task.of(split_dataset(hv.load_dataset(family_triples(30)), SplitConfig()))
    graph, settings = EvidenceGraph(task.data, Attributes(task.data, {})), EvidenceSettings(subgraph_nodes=24)
    inputs = FitInputs(task, graph, settings, TrainConfig(), Session(), frozenset(task.targets))
    folds, taught = list(reserved_folds(inputs, task.targets)), 0
    sampler = QuerySampler(inputs, Plan.of(inputs), RuleBlock.fit(inputs).rules)
    for subgraphs, weights in islice(sampler.batches(40, 40, np.random.default_rng(0)), 15):
        shown = subgraphs.graph
        edges = set(zip(shown.nodes(), shown.kinds, shown.neighbours, strict=True))
        for network, row, place in (weights[..., 1:] > 0).nonzero().tolist():
            node, kind, answer = (
                subgraphs.members[row, 0],
                subgraphs.edges.queries[row],
                subgraphs.members[row, place + 1],
            )
            assert (node, kind, answer) not in edges and (answer, shown.inverse[kind], node) not in edges
            relation, reverse, _ = graph.multigraph.step(kind, answer)
            ends = np.array([[node], [answer]])[:: -1 if reverse else 1]
            assert task.data.links[relation].find(*ends)[0] >= 0 > folds[network].hidden[relation].find(*ends)[0]
            taught += 1
    assert taught > 100


def test_noise_in_many_relations_ranks_at_chance():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(
        {name: rng.integers(size, size=3000) for name, size in (("head", 300), ("relation", 6), ("tail", 300))}
    )
    model = hv.fit(noise.map("x{}".format), options=QUICK)
    assert model.evaluate(baselines=False, audit=False).overall["auc"] == pytest.approx(0.5, abs=0.06)


def test_dated_triples_with_a_relation_of_loops_and_an_undirected_one_can_all_be_asked():
    triples = family_triples(25).rename(columns={"head": "source", "tail": "target"})
    loops = triples[:6].assign(relation="is", target=triples.source[:6])
    rows = pd.concat([triples, loops]).assign(source_type="node", target_type="node")
    data = hv.load_dataset(rows.assign(time=np.random.default_rng(0).permutation(len(rows))))
    sibling = data.relation("sibling")
    model = hv.fit(data, options=QUICK | {"queries": 400})
    assert not data.links[sibling].directed and model.data.split.by_time and len(model.targets) == 7
    for relation in model.targets:
        for reverse in (False, True):
            assert model.predict(relation, 2, reverse=reverse).probability.between(0, 1).all()


def test_a_node_is_its_own_candidate_only_where_most_links_are_loops():
    triples = family_triples(40)
    children = triples[triples.relation == "speaks"]["head"]
    loops = pd.DataFrame({"head": children, "relation": "is heir", "tail": children})
    given = pd.concat([triples, loops[10:21], loops[:2].assign(relation="parent")])
    model = hv.fit(given, options=QUICK | {"queries": 400})
    assert found_first(model, loops[:10], "is heir") == found_first(model, loops[:10], "is heir", reverse=True) == 1
    assert model.data.training.links[model.relation("is heir")].is_reflexive  # though it keeps under ten loops
    assert model.explain("is heir", children.iloc[0], children.iloc[0]).score > 0
    assert model.predict("parent", 500, sources=children).query("source == target").empty


def test_the_gaps_of_an_inverse_relation_come_first():
    triples = family_triples(60)
    inverse = triples[triples.relation == "parent"].rename(columns={"head": "tail", "tail": "head"})
    inverse = inverse.assign(relation="child of")
    gaps = inverse.sample(frac=0.12, random_state=0)
    model = hv.fit(pd.concat([triples, inverse.drop(gaps.index)]), options=QUICK | {"queries": 400})
    assert found_first(model, gaps, "child of") > 0.9


def test_a_graph_too_large_for_the_linear_models_is_refused(families, monkeypatch):
    monkeypatch.setattr("dgl_hvgae.models.evidence.blocks.linear.MOST_NEWER_NODES", 100)
    with pytest.raises(hv.HvgaeError, match="linear=false"):
        families[0].with_data(family_triples(30, prefix="new ")).predict("parent")


def test_propagation_can_be_asked_for_on_a_graph_of_several_types():
    options = QUICK | {"propagation": True, "without": ["walks", "linear", "attributes", "rules"]}
    model = hv.fit(planted(), targets="likes", options=options)
    top = model.predict(top_k=3)
    groups = top.source.str[4:].astype(int) % 6, top.target.str[4:].astype(int) % 6
    assert "propagation" in model.facts["evidence"] and (groups[0] == groups[1]).mean() > 0.8
