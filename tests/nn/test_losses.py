from contextlib import nullcontext

import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from dgl_hvgae import nn
from dgl_hvgae.compat import dgl
from dgl_hvgae.nn import losses


@pytest.mark.parametrize("within", [True, False])
@pytest.mark.parametrize("tile", [7, 1000])
@pytest.mark.parametrize("path", [nullcontext, nn.dgl_operators])
@pytest.mark.parametrize("scale", [0.1, 2, 30])
def test_the_tiled_loss_equals_the_dense_one(within, tile, path, scale, monkeypatch):
    monkeypatch.setattr(losses, "TILE", tile)
    torch.manual_seed(0)
    left, right = (scale * torch.randn(rows, 5, requires_grad=True) for rows in (70, 137))
    scores = left @ (left if within else right).T
    counted = torch.ones_like(scores, dtype=torch.bool).triu(1 if within else -99)
    linked = counted & (torch.rand_like(scores) < 0.1)
    expected = nn.sampled_loss(scores[linked], scores[counted & ~linked], 3.0)
    with path():
        found = nn.all_pairs_loss(scores[linked], left, None if within else right, 3.0)
    assert_close(found, expected)
    inputs = [left] if within else [left, right]
    assert_close(*(torch.autograd.grad(2 * loss, inputs, retain_graph=True) for loss in (found, expected)))


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_code_that_is_not_finite_reaches_the_all_pairs_loss(value):
    codes = torch.ones(100, 3)
    codes[40, 1] = value
    assert not nn.all_pairs_loss(torch.zeros(1), codes).isfinite()


def test_a_logit_of_zero_costs_log_two():
    assert nn.sampled_loss(torch.zeros(3), torch.zeros(8)).item() == pytest.approx(0.693147)


def test_a_complete_graph_has_only_the_links_half():
    assert nn.all_pairs_loss(torch.zeros(3), torch.zeros(3, 2)).item() == pytest.approx(0.693147 / 2)


def test_the_gaussian_kl_has_the_known_values():
    assert nn.Latent(torch.tensor([[1.0, 0.0]]), torch.zeros(1, 2)).kl().item() == 0.5
    mean, log_std = torch.randn(2, 9, 4, generator=torch.Generator().manual_seed(0))
    assert_close(nn.Latent(mean, log_std).kl(), kl_divergence(Normal(mean, log_std.exp()), Normal(0, 1)).sum())


def test_samples_have_the_latents_mean_and_deviation():
    torch.manual_seed(0)
    codes = nn.Latent(torch.full((9000, 2), 3.0), torch.full((9000, 2), 0.5).log()).sample()
    assert (codes.mean().item(), codes.std().item()) == pytest.approx((3, 0.5), abs=0.02)


def test_log_std_is_capped():
    head = nn.GaussianHead(lambda _, feat: feat, lambda _, feat: feat)
    assert head(None, {"a": torch.tensor([[1e6]])})["a"].log_std.item() == 10


@pytest.mark.parametrize("path", [nullcontext, nn.dgl_operators])
def test_the_decoder_by_hand(path):
    graph = dgl.heterograph({("a", "r", "b"): ([0, 1], [0, 0]), ("a", "s", "a"): ([0], [1])})
    codes = {"a": torch.tensor([[1.0, 2.0], [3.0, -1.0]]), "b": torch.tensor([[4.0, 5.0]])}
    for values in codes.values():
        values.requires_grad_()
    with path():
        logits = nn.InnerProductDecoder()(graph, codes)
    assert [values.tolist() for values in logits.values()] == [[14, 7], [1]]
    torch.cat(list(logits.values())).sum().backward()
    assert [values.grad.tolist() for values in codes.values()] == [[[7, 4], [5, 7]], [[4, 1]]]


def test_a_sample_with_its_kl_has_the_gradients_of_the_two_apart():
    latent, found = nn.Latent(*torch.randn(2, 9, 4, requires_grad=True)), []
    for both in (latent.sample_and_kl, lambda: (latent.sample(), latent.kl())):
        torch.manual_seed(0)
        codes, kl = both()
        found.append((codes, kl, torch.autograd.grad(codes.sin().sum() + 0.3 * kl, latent)))
    assert_close(*found)
