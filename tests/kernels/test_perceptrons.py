import numpy as np
import pytest
import torch

from dgl_hvgae.models.evidence.blocks.degrees import DegreeBlock
from dgl_hvgae.models.evidence.features import FeatureSpec
from dgl_hvgae.models.evidence.reranker import Reranker
from dgl_hvgae.models.evidence.retrieval import staged_order, stages
from dgl_hvgae.models.evidence.settings import EvidenceSettings


@pytest.mark.parametrize(("hidden", "members", "pairs"), [(24, 4, 2500), (5, 1, 33), (1, 2, 0)])
def test_the_kernel_equals_the_decoder(hidden, members, pairs):
    torch.manual_seed(0)
    steps = [["target", ["a", "", "b"], reverse] for reverse in (False, True)]
    spec = FeatureSpec({"degrees": DegreeBlock()}, {"degrees": {"steps": steps, "latest_shares": [0.1]}})
    reranker = Reranker([], spec, EvidenceSettings(hidden=hidden, members=members)).requires_grad_(False)
    reranker.decoder.standardise(torch.randn(50, spec.masked_width))
    reranker.decoder.first.weight.mul_(12)  # far into both tails of the activation
    features = 3 * torch.randn(pairs, spec.masked_width)
    expected = reranker.decoder(features) if pairs else torch.empty(0, members)
    torch.testing.assert_close(reranker(features), expected.mean(1), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(reranker(features, members - 1), expected[:, -1], atol=1e-4, rtol=1e-4)
    assert torch.equal(reranker(features[5:9]), reranker(features)[5:9])
    assert reranker(torch.full((1, spec.masked_width), torch.nan)).isnan().all()


@pytest.mark.parametrize("seed", range(12))
def test_each_stage_takes_the_best_that_are_left_in_its_pool(seed):
    rng = np.random.default_rng(seed)
    k, width, breadth = rng.integers(1, 140), rng.integers(1, 700), rng.choice([1, 1.6])
    found = rng.integers(width + 1)
    best, scores = np.full((1, width), -1), np.full((1, width), -np.inf, np.float32)
    best[0, :found], scores[0, :found] = rng.permutation(found), rng.integers(30, size=found)
    expected = []
    for depth, pool in stages(k, breadth):
        left = set(zip(-scores[0, : min(pool, found)], best[0], strict=False)) - set(expected)
        expected += sorted(left)[: depth - len(expected)]
    listed = [node for _, node in expected[:k]]
    assert staged_order(best, scores, k, breadth)[0][0].tolist() == listed + [-1] * (k - len(listed))
