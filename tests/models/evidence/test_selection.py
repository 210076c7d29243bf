from types import SimpleNamespace

import numpy as np
import pytest
import torch

import dgl_hvgae as hv
from dgl_hvgae.models.evidence import selection
from dgl_hvgae.models.evidence.blocks import BLOCKS
from dgl_hvgae.models.evidence.blocks.base import Column, Reason
from dgl_hvgae.models.evidence.features import FeatureSpec
from dgl_hvgae.models.evidence.lists import EASY, HARD, ListwiseBatch
from dgl_hvgae.models.evidence.reranker import Reranker
from dgl_hvgae.models.evidence.selection import describe_left_out, select_blocks
from tests.graphs import FOLLOWS, LIKES, planted

NAMES = ("signal", "copy", "noise", "weak")
ONE_COLUMN = SimpleNamespace(has_seen_training_links=False, columns=lambda _: [Column("value", Reason(""), True)])
SPEC = FeatureSpec(dict.fromkeys(NAMES, ONE_COLUMN), {name: {} for name in NAMES})


def draw_lists(count, seed):
    """A link is 2 higher in `signal`, which `copy` repeats, and 0.5 higher in `weak`."""
    features = torch.randn(count, 1 + HARD + EASY, 4, generator=torch.Generator().manual_seed(seed))
    features[:, 0] += torch.tensor([2, 0, 0, 0.5])
    features[..., 1] = features[..., 0]
    return ListwiseBatch(features, torch.ones(features.shape[:2]), torch.ones(count), torch.zeros(count, 1, dtype=bool))


def discriminant(spec, training, validation):
    assert training.features.shape[-1] == validation.features.shape[-1] == len(spec.columns)
    links, others = training.features[:, 0].mean(0), training.features[:, 1:].flatten(0, 1)
    reranker = Reranker([LIKES], spec, None)
    reranker.retriever = torch.linalg.pinv(others.T.cov().view(len(links), -1), rtol=1e-3) @ links
    reranker.intercept = -reranker.retriever @ links / 2
    return reranker


def left_out(costs, lists=1500, seed=0):
    return select_blocks(SPEC, draw_lists(2000, seed), draw_lists(lists, seed + 100), costs, discriminant).spec.left_out


@pytest.mark.parametrize("seed", range(5))
def test_noise_and_the_dearer_of_two_copies_go_but_a_weak_signal_stays(seed):
    assert left_out({"signal": 50, "copy": 80, "noise": 60, "weak": 100}, seed=seed) == ("copy", "noise")


def test_a_block_that_costs_little_by_itself_or_beside_the_others_is_not_tried():
    assert left_out({"noise": 1}) == left_out({"noise": 20, "weak": 1000}) == left_out({}) == ()


def test_few_validation_links_leave_nothing_out():
    assert left_out({"noise": 100}, lists=100) == ()


def test_a_block_that_only_the_retriever_needs_stays():
    def fit(spec, training, validation):
        reranker = discriminant(spec, training, validation)
        if spec.left_out:
            reranker.retrieval_weights = lambda: np.float32([0, 0, 1])
        return reranker

    training, validation = (draw_lists(1500, seed) for seed in (0, 1))
    validation.weights[:, 1:] = training.weights[:, 1:] = 20
    assert select_blocks(SPEC, training, validation, {"noise": 100}, discriminant).spec.left_out == ("noise",)
    assert select_blocks(SPEC, training, validation, {"noise": 100}, fit).spec.left_out == ()


def test_a_block_that_another_relation_reads_is_named_with_its_relation():
    specs = {LIKES: SPEC.without("noise").without("copy"), FOLLOWS: SPEC.without("noise")}
    rerankers = [Reranker([relation], spec, None) for relation, spec in specs.items()]
    assert describe_left_out(rerankers) == "noise, copy (for likes)"


def test_a_model_without_some_blocks_says_so_and_still_embeds_explains_and_is_stored(monkeypatch, tmp_path):
    for name, value in {"FEWEST_LISTS": 1, "NEGLIGIBLE_LOSS": np.inf, "NEGLIGIBLE_REACH": 2}.items():
        monkeypatch.setattr(selection, name, value)
    for name, cost in {"walks": 200, "encoder": 100}.items():
        monkeypatch.setattr(BLOCKS[name], "cost", lambda *_, cost=cost: cost)
    options = {"lists": 300, "max_epochs": 2, "decoder_epochs": 1}
    model = hv.fit(planted(), targets="likes", options=options)
    assert model.facts["evidence"] == "linear, attributes, degrees"
    assert model.facts["evidence_left_out"] == "walks, encoder"
    assert sum(row["stage"] == "decoder" for row in model.history) == 1
    model.save(tmp_path / "run")
    opened = hv.load_model(tmp_path / "run")
    top = opened.predict(top_k=2)
    assert list(top.score) == list(model.predict(top_k=2).score)
    assert np.mean(top.source.str[4:].astype(int) % 6 == top.target.str[4:].astype(int) % 6) > 0.9
    assert opened.model.embed(opened.data)["user"].mean.shape == (120, 64)
    assert "linear models of the relation" in str(opened.explain("likes", top.source[0], top.target[0]))
    assert (
        "evidence_left_out" not in hv.fit(planted(), targets="likes", options=options | {"select_blocks": False}).facts
    )
