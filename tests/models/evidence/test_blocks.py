from dataclasses import replace
from unittest.mock import MagicMock, patch

import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae.errors import StorageError
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.blocks import BLOCKS
from dgl_hvgae.models.evidence.blocks.base import PairBatch
from dgl_hvgae.models.evidence.blocks.linear import solver_for
from dgl_hvgae.models.evidence.model import EvidenceModel
from dgl_hvgae.storage.codec import State
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs

QUICK = {"lists": 300, "max_epochs": 2, "decoder_epochs": 1}
# The others are in test_knowledge_graphs and test_local_retrieval.
TYPED = [name for name in BLOCKS if name not in ("cardinality", "rules", "propagation", "spectral")]
PAIRS = random_pairs(120, 90, 200)


def fit(**options):
    data = planted()
    dated = replace(data.links[LIKES], time=np.random.default_rng(0).random(len(data.links[LIKES])))
    with patch("dgl_hvgae.models.evidence.blocks.filter.solver_for", return_value="filter"):  # beside EASE
        return hv.fit(replace(data, links={**data.links, LIKES: dated}), targets="likes", options=QUICK | options)


def blocks_read(model):
    [reranker] = model.model.state().settings["rerankers"]
    assert len(set(reranker["columns"])) == len(reranker["columns"])
    return {name.partition(":")[0] for name in reranker["columns"]}


@pytest.fixture(scope="module")
def whole():
    return fit()


@pytest.mark.parametrize("name", TYPED)
def test_leaving_a_block_out_changes_the_scores(whole, name):
    without = fit(without=[name])
    assert blocks_read(whole) == set(TYPED) and blocks_read(without) == set(TYPED) - {name}
    assert np.abs(without.scorer.pairs(LIKES, *PAIRS) - whole.scorer.pairs(LIKES, *PAIRS)).max() > 0.01


@pytest.mark.parametrize("name", TYPED)
def test_the_reranker_reads_each_block(whole, name):
    evidence, [reranker] = whole.scorer.evidence(LIKES), whole.model.rerankers
    features = evidence.features(evidence.pairs(np.zeros(90, int), np.arange(90)))
    assert features.shape[1] == len(evidence.spec.columns)
    shuffled = features.clone()
    shuffled[:, evidence.spec.spans[name]] = features.flip(0)[:, evidence.spec.spans[name]]
    assert (reranker(shuffled) - reranker(features)).abs().max() > 1e-3


@pytest.mark.parametrize("name", TYPED)
def test_a_block_retrieves_by_the_columns_that_it_marks(whole, name):
    evidence = whole.scorer.evidence(LIKES)
    weights = np.zeros(len(evidence.spec.columns), np.float32)
    weights[evidence.spec.spans[name]] = np.random.default_rng(0).random(len(weights[evidence.spec.spans[name]]))
    weights *= evidence.spec.retrieves
    queries = evidence.queries(np.array([3]))
    candidates = np.setdiff1d(np.arange(90), queries.known.indices)
    features = evidence.features(evidence.pairs(np.full(len(candidates), 3), candidates)).numpy()
    gap = evidence.retrieve(queries, weights)[0, candidates] - features @ weights
    assert np.median(np.abs(gap - np.median(gap))) < 1e-4


@pytest.mark.parametrize("name", ["linear", "filter"])
def test_from_the_targets_end_a_pair_has_the_same_scores_beside_another_best(whole, name):
    evidence, sources = whole.scorer.evidence(LIKES), np.arange(120)
    queries = evidence.queries(np.array([3, 7]), reverse=True)
    row, source = np.nonzero(~queries.known.toarray())
    backward = evidence.parts[name].features(PairBatch(queries, row, source)).unflatten(1, (4, -1))
    everyone = PairBatch(evidence.queries(sources), np.repeat(sources, 2), np.tile([3, 7], 120))
    forward = evidence.parts[name].features(everyone)[2 * source + row].unflatten(1, (4, -1))
    assert backward[:, 2].numpy() == pytest.approx(forward[:, 2].numpy(), abs=1e-3)
    assert backward[row == 1, 0].amax(0).numpy() == pytest.approx(1)


@pytest.mark.parametrize(
    ("sources", "targets", "links", "directed", "solver"),
    [
        (2000, 90_000, 3000, True, "exact"),
        (7000, 90_000, 70_000, True, "exact"),
        (7000, 90_000, 35_000, True, "filter"),
        (50_000, 90_000, 2_400_000, True, "filter"),
        (20_000, 30_000, 60_000, True, "none"),
        (1_200_000, 780_000, 16_000_000, True, "low-rank"),
        (50_000, 50_000, 500_000, False, "low-rank"),
    ],
)
def test_the_size_of_a_relation_decides_its_linear_model(sources, targets, links, directed, solver):
    sized = MagicMock(directed=directed, **{"__len__.return_value": links})
    assert solver_for(MagicMock(links={LIKES: sized}, shape=lambda _: (sources, targets)), LIKES) == solver


@pytest.mark.parametrize("relation", [LIKES, FOLLOWS])
def test_where_ease_is_too_dear_the_filter_alone_finds_the_groups(monkeypatch, tmp_path, relation):
    for limit in ("ALWAYS_SOLVED", "SOLVED_IF_DENSE", "FILTERED_DEGREE"):
        monkeypatch.setattr(f"dgl_hvgae.models.evidence.blocks.linear.{limit}", 0)
    options = QUICK | {"walks": False, "encoder": False}
    model = hv.fit(planted(attributes=False), targets=relation.name, options=options)
    assert model.facts["evidence"] == "filter, degrees"
    model.save(tmp_path / "run")
    monkeypatch.undo()
    top = hv.load_model(tmp_path / "run").predict(relation, 2)
    assert list(top.score) == list(model.predict(relation, 2).score)
    assert np.mean(top.source.str[4:].astype(int) % 6 == top.target.str[4:].astype(int) % 6) > 0.75


def test_stored_weights_follow_the_names_of_their_columns(whole):
    settings, arrays = whole.model.state()
    [stored] = settings["rerankers"]
    order = np.random.default_rng(0).permutation(len(stored["columns"]) - 1)
    by_column = ("retriever", "centre", "lowest", "highest", "whitener")
    arrays = {
        name: array[order] if name.startswith("reranker") and name.endswith(by_column) else array
        for name, array in arrays.items()
    }
    names = [stored["columns"][at] for at in [*order, -1]]
    opened = EvidenceModel.from_state(State({**settings, "rerankers": [{**stored, "columns": names}]}, arrays))
    assert opened.scorer(whole.data).pairs(LIKES, *PAIRS) == pytest.approx(whole.scorer.pairs(LIKES, *PAIRS), abs=1e-5)
    with pytest.raises(StorageError, match="disagree"):
        EvidenceModel.from_state(State({**settings, "rerankers": [{**stored, "columns": names[1:]}]}, arrays))


def test_many_small_relations_get_linear_rerankers_that_still_find_the_groups(tmp_path):
    rng = np.random.default_rng(0)
    source = rng.integers(90, size=(12, 300))
    edges = {
        Relation(f"t{at}", f"r{at}", f"t{at + 1}"): (source[at], rng.integers(15, size=300) * 6 + source[at] % 6)
        for at in range(12)
    }
    model = hv.fit(dataset({f"t{at}": 90 for at in range(13)}, edges), options={"decoder_epochs": 1, "lists": 300})
    linear = [reranker.relations[0] for reranker in model.model.rerankers if reranker.decoder is None]
    assert len(linear) == 4
    model.save(tmp_path / "run")
    for relation in linear:
        top = hv.load_model(tmp_path / "run").predict(relation, 3)
        assert list(top.score) == list(model.predict(relation, 3).score)
        groups = [
            top[end].str[len(name) :].astype(int) % 6
            for end, name in zip(("source", "target"), relation.ends(), strict=True)
        ]
        assert np.mean(groups[0] == groups[1]) > 0.9
