"""Zeroed memory that kernels borrow, so that one query does not pay for an array as long as the graph."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.kernels.backend import thread_count

_idle: list[Floats] = []


@contextmanager
def zeroed(size: int) -> Iterator[Floats]:
    """(threads, size) float32 zeros, which the borrower must leave zero. After an error they are not used again."""
    threads = thread_count()
    try:
        memory = _idle.pop()
    except IndexError:
        memory = np.zeros(0, np.float32)
    if len(memory) < threads * size:
        memory = np.zeros(threads * size, np.float32)
    yield memory[: threads * size].reshape(threads, size)
    _idle.append(memory)
