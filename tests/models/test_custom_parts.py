"""A user's modules in h-gvae, and models that a package registers."""

import sys

import pandas as pd
import pytest
import torch

import dgl_hvgae as hv
from dgl_hvgae import nn
from dgl_hvgae.errors import InputError
from tests.graphs import planted
from tests.tables import edge_rows, write_csv


class Distance(torch.nn.Module):
    def __init__(self, num_relations, width):
        super().__init__()
        self.shift = torch.nn.Parameter(torch.zeros(num_relations, width))

    def forward(self, source, relation, target):
        return -0.5 * (source + self.shift[relation] - target).square().sum(-1)


class Laplace(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.log_scale = torch.nn.Parameter(torch.zeros(()))

    def forward(self, points):
        return torch.distributions.Laplace(0, self.log_scale.exp()).log_prob(points).sum(1)


PARTS = {"encoder": nn.HGCNConv, "decoder": Distance, "prior": Laplace}


@pytest.fixture(scope="module")
def custom():
    return hv.fit(planted(), "h-gvae", targets="likes", options={"width": 16}, **PARTS)


def test_custom_parts_are_trained_and_find_the_links(custom):
    network = custom.model.network
    assert (
        isinstance(network.encoder, nn.HGCNConv) and network.decoder.interaction.shift.any() and network.prior.log_scale
    )
    assert custom.evaluate(baselines=False, audit=False).overall["auc"] > 0.75
    for reverse in (False, True):
        top = custom.predict(top_k=3, reverse=reverse)
        assert custom.predict_pairs("likes", top[["source", "target"]]).score.to_numpy() == pytest.approx(
            top.score, abs=1e-4
        )


def test_a_run_holds_no_code_and_opens_with_the_same_parts(custom, tmp_path):
    custom.save(tmp_path / "run")
    assert not any(b"Distance" in file.read_bytes() for file in (tmp_path / "run").iterdir())
    with pytest.raises(InputError, match=r"custom encoder.*load_model\(path, encoder="):
        hv.load_model(tmp_path / "run")
    with pytest.raises(InputError, match="do not fit"):
        hv.load_model(tmp_path / "run", **{**PARTS, "decoder": nn.DistMultInteraction})
    pd.testing.assert_frame_equal(hv.load_model(tmp_path / "run", **PARTS).predict(), custom.predict())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prior": Laplace(4)}, "a function or a class that builds"),
        ({"encoder": lambda sizes, _, edge_types: nn.HGCNConv(sizes, 3, edge_types)}, "must return the shape"),
        ({"encoder": nn.HGCNConv, "options": {"batching": "mini-batch"}}, "whole graph"),
    ],
)
def test_an_unfit_part_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        hv.fit(planted(), "h-gvae", epochs=1, **arguments)


def test_a_registered_model_is_listed_unimported_then_trained_and_opened(hvgae, tmp_path, monkeypatch):
    site = tmp_path / "site"
    (site / "mine-1.0.dist-info").mkdir(parents=True)
    (site / "mine-1.0.dist-info" / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    points = "[hvgae.models]\nmine = my_models:ENTRY\nbroken = my_models:MISSING\nease = my_models:MISSING\n"
    (site / "mine-1.0.dist-info" / "entry_points.txt").write_text(points)
    (site / "my_models.py").write_text(
        "from dgl_hvgae.registry import autoencoder_entry\n"
        "ENTRY = autoencoder_entry('mine', decoder='dgl_hvgae.nn:DistMultInteraction')\n"
    )
    write_csv(tmp_path / "edges.csv", edge_rows(planted()))
    with monkeypatch.context() as installed:
        installed.syspath_prepend(site)
        assert "from my_models" in hvgae("train --help").stdout and "my_models" not in sys.modules
        assert "decoder is custom" in hvgae("train edges.csv -o run --model mine --target likes --epochs 1").stdout
        assert "user7" in hvgae("predict run --source user7").stdout
        assert "does not load" in hvgae("train edges.csv -o other --model broken", fails=True).stderr
        hvgae("train edges.csv -o other --model ease --target likes")
    del sys.modules["my_models"]
    assert "Unknown model 'mine'" in hvgae("predict run", fails=True).stderr
