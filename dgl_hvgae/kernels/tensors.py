"""Tensors for the fused CPU kernels, and the choice between those and DGL's own operators."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints

CACHE_LINE = 64
LEAST_HUGE = 1 << 20  # floats: NumPy asks for huge pages from 4 MB on

_fusing = ContextVar("fusing", default=True)


@contextmanager
def dgl_operators() -> Iterator[None]:
    """Inside, every module runs on DGL's and torch's operators, as it does anyway on a GPU or in float64."""
    token = _fusing.set(False)
    try:
        yield
    finally:
        _fusing.reset(token)


def is_fused(tensor: torch.Tensor) -> bool:
    return tensor.device.type == "cpu" and tensor.dtype == torch.float32 and _fusing.get()


def unfilled(*shape: int) -> torch.Tensor:
    """Room for a kernel's result. A large one comes from NumPy, whose huge pages spare torch's many page faults."""
    size = math.prod(shape)
    if size < LEAST_HUGE:
        return torch.empty(shape, dtype=torch.float32, device="cpu")
    memory = np.empty(size + CACHE_LINE, np.float32)
    start = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return torch.from_numpy(memory[start : start + size].reshape(shape))


def as_array(tensor: torch.Tensor) -> Floats:
    """What a kernel reads or fills. It shares the memory of a contiguous tensor."""
    return tensor.detach().contiguous().numpy()


def as_index(positions: Ints, like: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(positions).to(like.device, torch.int64)
