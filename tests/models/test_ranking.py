"""The default recipe of h-gvae, hetsann and hetsann-bam."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

import dgl_hvgae as hv
from dgl_hvgae import nn
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.folds import masked_folds
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.ranking import scorer as ranking_scorer
from dgl_hvgae.models.autoencoder.ranking.graph import GraphReader
from dgl_hvgae.models.autoencoder.ranking.queries import FoldQueries
from dgl_hvgae.models.autoencoder.ranking.settings import PRESETS, RankingSettings
from tests.graphs import FOLLOWS, LIKES, dataset, planted, random_pairs


def figure(model, name="ndcg@20"):
    return model.evaluate(baselines=False, audit=False).overall[name]


def with_likes(data, source, target, **columns):
    return replace(data, links={**data.links, LIKES: merge_links(source, target, within_type=False, **columns)})


@pytest.fixture(scope="module")
def groups():
    return hv.split_dataset(planted(300, 240), targets=["likes"])


@pytest.mark.parametrize("model", PRESETS)
def test_it_ranks_far_above_popularity_on_the_whole_graph_and_in_batches(groups, model):
    whole, batched = (
        hv.fit(groups, model, options={"batching": way, "refit": False}) for way in ("auto", "mini-batch")
    )
    assert (whole.facts["batching"], batched.facts["batching"]) == ("whole-graph", "mini-batch")
    assert figure(whole) > 3 * figure(hv.fit(groups, "popularity"))
    assert figure(batched, "auc") > 0.97 * figure(whole, "auc")


@pytest.mark.parametrize("model", PRESETS)
def test_the_relations_modules_train_as_the_fused_kernels_do(model):
    losses = []
    for path in (nullcontext, nn.dgl_operators):
        with path():
            losses.append([row["loss"] for row in hv.fit(planted(), model, epochs=2, options={"refit": False}).history])
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


def test_test_links_reach_prediction_and_never_evaluation(groups):
    refitted, plain = (hv.fit(groups, "h-gvae", epochs=2, options={"refit": refit}) for refit in (True, False))
    assert figure(refitted) == figure(plain)
    for data, is_same in ((groups.training, True), (groups, False)):
        assert np.array_equal(*(model.model.embed(data)["user"].mean for model in (refitted, plain))) == is_same
    assert refitted.with_data(replace(groups, split=None)).predict().equals(refitted.predict())


def test_under_a_split_by_time_no_step_sees_a_later_row_and_evaluation_no_refitted_weight(monkeypatch):
    likes = planted().links[LIKES]
    data = with_likes(planted(), likes.source, likes.target, time=np.random.default_rng(0).random(len(likes)))
    seen, start = [], FoldQueries.__init__
    monkeypatch.setattr(
        FoldQueries, "__init__", lambda self, fold, reader: seen.append(fold) or start(self, fold, reader)
    )
    trained = hv.fit(data, "h-gvae", targets="likes", epochs=2)
    assert len(seen) > 8 and all(fold.data.links[LIKES].time.max() < fold.hidden[LIKES].time.min() for fold in seen)
    unrefitted = replace(trained.model, refitted=None)
    for graph, is_same in ((trained.data.before_test, True), (trained.data, False)):
        assert np.array_equal(*(model.embed(graph)["user"].mean for model in (trained.model, unrefitted))) == is_same


def test_dated_and_undated_targets_get_as_many_steps(monkeypatch):
    likes = planted().links[LIKES]
    data = with_likes(planted(), *likes.ends(), time=np.random.default_rng(0).random(len(likes)))
    dated, start = [], FoldQueries.__init__
    monkeypatch.setattr(FoldQueries, "__init__", lambda *given: dated.append(LIKES in given[1].hidden) or start(*given))
    hv.fit(data, "h-gvae", epochs=2, options={"refit": False})
    assert dated == [True, False] * 8


def test_queries_ask_for_the_hidden_links_and_no_known_pair_is_an_answer_or_a_negative():
    source, target = random_pairs(30, 30, 300)
    links = merge_links(source, target, within_type=True, directed=True, negative=np.arange(300) % 5 == 0)
    task = Task.of(hv.split_dataset(replace(dataset({"user": 30}, {}), links={FOLLOWS: links})))
    fold = next(masked_folds(task, 0.25, 0, "test"))
    queries = FoldQueries(fold, GraphReader.of(task, RankingSettings()))
    (batch,) = queries.batches(np.arange(len(queries)))

    def pairs(cells, role):
        found = [(batch.nodes[query], node) for query, node in zip(*cells, strict=True) if batch.roles[query] == role]
        return {pair[::-1] if role else pair for pair in found}

    visible = fold.data.links[FOLLOWS]
    hidden, known, negatives = (
        set(zip(*one.ends(), strict=True)) for one in (fold.hidden[FOLLOWS], visible, visible.negatives)
    )
    for role in (0, 1):
        assert pairs(batch.answers, role) == hidden and not hidden & negatives
        everything = hidden | known | negatives | {(node, node) for node in range(30)}
        assert pairs(batch.known, role) == {
            pair for pair in everything if pair[role] in {ends[role] for ends in hidden}
        }


def share_in_group(model):
    top = model.predict(top_k=3)
    return np.mean(top.source.str[4:].astype(int) % 6 == top.target.str[4:].astype(int) % 6)


def test_heavy_links_count_for_more_than_light_ones():
    likes = planted(attributes=False).links[LIKES]
    data = with_likes(dataset({"user": 120, "item": 90}, {}), *likes.ends(), weight=np.ones(len(likes)))
    trained = hv.fit(data, "h-gvae")
    # A new user has four links in group 0 and four in group 1.
    ends = np.append(likes.source, [120] * 8), np.append(likes.target, [0, 6, 12, 18, 1, 7, 13, 19])
    for group, weights in enumerate(([20] * 4 + [0.2] * 4, [0.2] * 4 + [20] * 4)):
        newer = with_likes(dataset({"user": 121, "item": 90}, {}), *ends, weight=np.r_[[1] * len(likes), weights])
        top = trained.with_data(newer).predict(sources="user120", top_k=3)
        assert set(top.target.str[4:].astype(int) % 6) == {group}


def test_known_negatives_are_not_learned_as_links():
    # Every user likes items of one group, and dislikes as many of another.
    user, rng = np.repeat(np.arange(120), 12), np.random.default_rng(0)
    dislikes = np.arange(len(user)) % 2 == 1
    item = 6 * rng.integers(15, size=len(user)) + (user + dislikes * (1 + user // 6 % 5)) % 6
    data = with_likes(dataset({"user": 120, "item": 90}, {}), user, item, negative=dislikes)
    assert share_in_group(hv.fit(data, "h-gvae")) > 0.8


def test_many_relations_between_two_types_are_told_apart():
    # Under effect r, a drug meets the genes whose group lies r after its own.
    pairs = (random_pairs(80, 20, 150, seed) for seed in range(20))
    edges = {("drug", f"effect {r}", "gene"): (drug, 4 * gene + (drug + r) % 4) for r, (drug, gene) in enumerate(pairs)}
    trained = hv.fit(dataset({"drug": 80, "gene": 80}, edges), "h-gvae", options={"refit": False})
    assert not trained.model.network.settings.normalize and figure(trained, "auc") > 0.8


def test_a_cold_item_is_found_by_its_attributes():
    split = hv.SplitConfig("cold-target")
    data = planted()
    data = replace(data, links={LIKES: data.links[LIKES]})
    found, blind = (hv.fit(data, "h-gvae", split=split, options={"features": use}) for use in (True, False))
    assert figure(found, "auc") > 0.75 > 0.6 > figure(blind, "auc")


def test_the_decoder_is_chosen_from_the_graph_and_only_complex_tells_directions_apart():
    # Each of 8 groups follows the next, so a link and its reverse join the same two groups.
    source, rng = np.repeat(np.arange(160), 8), np.random.default_rng(0)
    data = dataset({"user": 160}, {FOLLOWS: (source, 8 * rng.integers(20, size=len(source)) + (source + 1) % 8)})
    shares = {}
    for decoder in (None, "distmult"):
        trained = hv.fit(data, "h-gvae", decoder=decoder)
        top = trained.predict(top_k=3)
        shares[trained.facts["decoder"]] = np.mean(
            (top.target.str[4:].astype(int) - top.source.str[4:].astype(int)) % 8 == 1
        )
    assert shares["complex"] > 0.8 > 0.6 > shares["distmult"]
    assert hv.fit(planted(), "h-gvae", targets="likes", epochs=1).facts["decoder"] == "inner-product"


def test_complex_scores_equal_the_complex_product():
    torch.manual_seed(0)
    interaction, (source, target), relation = (
        nn.ComplExInteraction(3, 8),
        torch.randn(2, 5, 8),
        torch.tensor([0, 2, 1, 1, 2]),
    )
    for weight in interaction.parameters():
        weight.data.normal_()
    left, right = (torch.complex(*ends.chunk(2, 1)) for ends in (source, target))
    expected = (left * torch.complex(*interaction.weight.chunk(2, 1))[relation] * right.conj()).sum(1).real
    torch.testing.assert_close(interaction(source, relation, target), expected)
    torch.testing.assert_close((interaction.query(target, relation, relation >= 0) * source).sum(1), expected)


def test_the_softmax_loss_equals_torchs_cross_entropy():
    torch.manual_seed(0)
    answers, negatives, query = (
        torch.randn(5, requires_grad=True),
        torch.randn(3, 7, requires_grad=True),
        torch.tensor([0, 0, 2, 1, 2]),
    )
    logits = torch.column_stack([answers, negatives[query]])
    losses = nn.softmax_loss(answers, query, negatives), -logits.log_softmax(1)[:, 0]
    torch.testing.assert_close(
        *((loss, torch.autograd.grad(loss.square().sum(), [answers, negatives])) for loss in losses)
    )


@pytest.mark.parametrize("decoder", ["inner-product", "distmult", "complex"])
def test_pairs_rows_and_both_searches_agree_in_both_directions(decoder, monkeypatch):
    knows = Relation("user", "knows", "user")
    undirected = merge_links(*random_pairs(120, 120, 400), within_type=True, directed=False)
    data = replace(planted(), links={**planted().links, knows: undirected})
    scorer, nodes = hv.fit(data, "h-gvae", epochs=2, decoder=decoder).scorer, np.array([3, 7, 50])
    for relation in (LIKES, FOLLOWS, knows):
        for reverse in (False, True):
            count = data.shape(relation)[not reverse]
            nothing, ends = sp.csr_matrix((3, count), dtype=bool), (nodes.repeat(count), np.tile(np.arange(count), 3))
            expected = scorer.pairs(relation, *(ends[::-1] if reverse else ends)).reshape(3, count)
            np.testing.assert_allclose(scorer.rows(relation, nodes, nothing, reverse), expected, atol=1e-4)
            for cells in (0, 10**6):
                monkeypatch.setattr(ranking_scorer, "BLOCK_CELLS", cells)
                best, _ = scorer.top_k(relation, nodes, 5, nothing, reverse)
                np.testing.assert_array_equal(best, np.argsort(-expected)[:, :5])
    np.testing.assert_allclose(scorer.pairs(knows, nodes, nodes + 1), scorer.pairs(knows, nodes + 1, nodes), atol=1e-5)


def test_the_mixtures_clusters_are_the_planted_groups(groups):
    table = hv.fit(groups, "h-gvae", prior="mixture", options={"components": 12}).embed("item")
    counts = pd.crosstab(table["cluster"], np.arange(240) % 6)
    assert counts.max(axis=1).sum() > 0.9 * 240 and len(counts) >= 6


def test_the_mixtures_density_equals_torchs():
    torch.manual_seed(0)
    prior, points = nn.MixturePrior(4, 3), torch.randn(50, 4)
    prior.refine(points)
    normals = torch.distributions.Independent(
        torch.distributions.Normal(prior.means, (prior.log_variance / 2).exp()), 1
    )
    mixture = torch.distributions.MixtureSameFamily(torch.distributions.Categorical(logits=prior.logits), normals)
    torch.testing.assert_close(prior(points), mixture.log_prob(points), atol=1e-4, rtol=1e-4)


def test_labels_of_a_few_nodes_give_the_others_theirs(hvgae, groups, tmp_path):
    hv.save_dataset(groups, tmp_path / "data")
    classes = np.array(["odd", "even"])[1 - np.arange(300) % 2]
    table = pd.DataFrame({"type": "user", "id": [f"user{row}" for row in range(300)], "label": classes})
    table[:60].to_csv(tmp_path / "labels.csv", index=False)
    hvgae("train data -o run --model h-gvae --labels labels.csv")
    trained = hv.load_model(tmp_path / "run")
    found = trained.embed()
    assert (
        np.mean(found.label[found.type == "user"][60:] == classes[60:]) > 0.9
        and found.label[found.type == "item"].isna().all()
    )
    assert trained.model.labels["user"].rows.tolist() == list(range(60))
    table[:50].to_csv(tmp_path / "labels.csv", index=False)
    hvgae("train data -o run --model h-gvae --labels labels.csv --resume", fails=True)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        ("h-gvae", {"options": {"widths": [8]}}, "Add --preset paper"),
        ("h-gvae", {"decoder": "complex", "options": {"width": 7}}, "width must be even"),
        ("h-gvae", {"decoder": "transe"}, "Unknown decoder 'transe'"),
        ("h-gvae", {"preset": "paper", "prior": nn.GaussianPrior}, "preset paper takes no prior"),
        ("ease", {"preset": "paper"}, "has no preset paper"),
        ("gae", {"labels": "labels.csv"}, "takes no labels. These do: h-gvae"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(model, arguments, message):
    with pytest.raises(InputError, match=message):
        hv.fit(planted(), model, **arguments)


def test_the_manual_lists_every_option():
    text = "".join((Path(__file__).parents[2] / "docs" / page).read_text("utf-8") for page in ("models.md", "scale.md"))
    assert [name for name in vars(RankingSettings()) if f"`{name}`" not in text] == []
