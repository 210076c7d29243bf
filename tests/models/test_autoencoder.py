from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import dgl_hvgae as hv
from dgl_hvgae import nn
from dgl_hvgae.errors import InputError
from dgl_hvgae.models.autoencoder import inference
from dgl_hvgae.models.autoencoder.settings import PRESETS
from tests.graphs import dataset, planted, random_pairs

fit = partial(hv.fit, preset="paper")
every_preset = pytest.mark.parametrize("model", PRESETS)


@every_preset
@pytest.mark.parametrize(
    "settings", [{"loss": "all-pairs"}, {"options": {"batching": "mini-batch", "epoch_batches": 2}}]
)
def test_training_on_the_operators_that_a_gpu_uses_follows_the_same_course(model, settings):
    losses = []
    for path in (nullcontext, nn.dgl_operators):
        with path():
            losses.append([row["loss"] for row in fit(planted(), model, epochs=3, device="cpu", **settings).history])
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


@every_preset
def test_inference_in_chunks_gives_the_whole_graphs_embeddings(model, monkeypatch):
    trained, blocks = fit(planted(), model, epochs=2), []
    whole, sample_block = trained.model.embed(trained.data), inference.sample_block
    monkeypatch.setattr(inference, "CHUNK_FLOATS", 20_000)
    monkeypatch.setattr(inference, "sample_block", lambda *asked: blocks.append(asked) or sample_block(*asked))
    for name, embedding in trained.model.embed(trained.data).items():
        np.testing.assert_allclose(embedding, whole[name], atol=1e-5)
    assert len(blocks) > 10


@every_preset
def test_only_the_variational_models_have_a_deviation(model):
    trained = fit(planted(), model, epochs=1)
    deviation = trained.model.embed(trained.data)["user"].deviation
    assert (deviation > 0).all() if model in ("gvae", "h-gvae", "hetsann") else not deviation.any()


@pytest.mark.parametrize("preset", ["paper", None])
def test_the_attention_that_reaches_a_node_adds_up_to_one(preset):
    trained = fit(planted(), "hetsann", epochs=2, preset=preset)
    attention = trained.model.attention(trained.data)
    totals = {name: loops.copy() for name, loops in attention.to_self.items()}
    for relation, links in trained.data.links.items():
        np.add.at(totals[relation.target_type], links.target, attention.to_target[relation])
        np.add.at(totals[relation.source_type], links.source, attention.to_source[relation])
    assert np.concatenate(list(totals.values())) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("batching", ["whole-graph", "mini-batch"])
def test_many_relations_travel_as_one_edge_type(batching):
    pairs = (random_pairs(80, 20, 20, seed) for seed in range(70))
    # A drug only meets the genes of its own group, of which there are four.
    edges = {("drug", f"effect {at}", "gene"): (drug, 4 * gene + drug % 4) for at, (drug, gene) in enumerate(pairs)}
    options = {"batching": batching, "epoch_batches": 1}
    trained = fit(dataset({"drug": 80, "gene": 80}, edges), "hetsann", epochs=40, options=options)
    assert list(trained.model.encoder.schema.edge_types.values()) == [70, 70]
    assert max(row["validation"] for row in trained.history) > 0.8


@pytest.mark.parametrize(
    "options", [{"widths": []}, {"widths": [8, 8, 8]}, {"dropout": 1}, {"learning_rate": float("nan")}, {"fanout": 0}]
)
def test_an_option_out_of_range_is_named(options):
    with pytest.raises(InputError, match=f"option ({'|'.join(options)}|heads) must"):
        fit(planted(), "hetsann", options=options)


def test_the_manual_lists_every_option():
    docs = Path(__file__).parents[2] / "docs"
    text = "".join((docs / page).read_text("utf-8") for page in ("models.md", "scale.md"))
    assert [name for name in vars(PRESETS["gae"]) if f"`{name}`" not in text] == []
