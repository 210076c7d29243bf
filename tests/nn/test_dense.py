import pytest
import torch
from torch.testing import assert_close

from dgl_hvgae.nn import dense


@pytest.mark.parametrize("rows", [1, 8, 71, 600])
@pytest.mark.parametrize(("depth", "width"), [(1, 16), (13, 32), (40, 48), (9, 160), (5, 7)])
def test_tiles_give_torchs_products_and_write_nowhere_else(rows, depth, width, monkeypatch):
    monkeypatch.setattr(dense, "LEAST_WORK", 0)
    monkeypatch.setattr(dense, "HAS_WIDE_VECTORS", True)
    torch.manual_seed(0)
    tall, small, other = torch.randn(rows, depth), torch.randn(width, depth).T, torch.randn(rows, width)
    memory = torch.full((rows + 8, width), torch.nan)
    assert_close(dense.multiply_into(memory[:rows], tall, small), tall @ small)
    assert_close(dense.multiply_into(memory[:rows], tall, small, add=True), 2 * tall @ small, atol=1e-4, rtol=1e-4)
    assert memory[rows:].isnan().all()
    assert_close(dense.multiply_across(tall, other), tall.T @ other, atol=1e-4, rtol=1e-4)
