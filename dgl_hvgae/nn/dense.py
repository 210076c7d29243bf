"""Dense products without gradients, on our own tiles where those are quicker than torch's."""

import torch

from dgl_hvgae.kernels.simd import LANES
from dgl_hvgae.kernels.tiles import tall_across_tall, tall_times_small
from dgl_hvgae.nn.backend import as_array, is_fused

HAS_WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() == "AVX512"
LEAST_WORK = 1 << 22  # multiplications; small graphs never wait for the tiles to compile
MOST_SMALL_CELLS = 1 << 16
SHARES = 8


def _suits_tiles(tall: torch.Tensor, width: int) -> bool:
    is_worth_it = tall.numel() * width >= LEAST_WORK and tall.shape[1] * width <= MOST_SMALL_CELLS
    return HAS_WIDE_VECTORS and is_worth_it and width % LANES == 0 and is_fused(tall)


def multiply_into(out: torch.Tensor, tall: torch.Tensor, small: torch.Tensor, add: bool = False) -> torch.Tensor:
    """Set the contiguous `out` to `tall @ small`, or add that to it."""
    if not _suits_tiles(tall, small.shape[1]):
        return out.addmm_(tall, small, beta=int(add))
    tall_times_small(as_array(tall), as_array(small), out.numpy(), add)
    return out


def multiply_across(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """`left.T @ right`."""
    if not _suits_tiles(left, right.shape[1]):
        return left.T @ right
    shares = left.new_zeros(SHARES, left.shape[1], right.shape[1])
    tall_across_tall(as_array(left), as_array(right), shares.numpy())
    return shares.sum(0)
