import math

import pytest
import torch

from dgl_hvgae.nn.evidence import EvidenceDecoder, listwise_loss


@pytest.fixture
def examples():
    torch.manual_seed(0)
    return torch.cat([100 + torch.randn(200, 3) @ torch.randn(3, 5), torch.ones(200, 1)], dim=1)


@pytest.fixture
def decoder(examples):
    decoder = EvidenceDecoder(6, 8, members=3)
    decoder.standardise(examples)
    return decoder


def test_training_and_scoring_take_the_same_function(decoder, examples):
    assert decoder(examples).shape == (200, 3)
    torch.testing.assert_close(decoder.from_whitened(decoder.whitened(examples)), decoder(examples))
    assert decoder.whitened(examples).square().mean().item() == pytest.approx(1, rel=1e-2)


def test_a_feature_far_out_of_range_counts_as_the_edge_of_the_range(decoder, examples):
    far, further = examples.clone(), examples.clone()
    far[:, [0, 5]], further[:, [0, 5]] = 1e3, 1e9
    torch.testing.assert_close(decoder(far), decoder(further))


def test_the_listwise_loss_is_a_softmax_in_which_a_rival_counts_by_its_weight():
    links, others = torch.tensor([[1.0, 9.0]]), torch.tensor([[0.0, 2.0, 50.0]])
    loss = listwise_loss(links, torch.tensor([[1.0, 0.0]]), others, torch.tensor([[3.0, 1.0, 0.0]]))
    assert loss.item() == pytest.approx(-math.log(math.e / (math.e + 3 + math.e**2)), rel=1e-5)
