"""Zeroed memory that kernels borrow, so that one query does not pay for an array as long as the graph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.kernels.backend import thread_count

Room = TypeVar("Room")

_idle: list[Floats] = []
_idle_rooms: dict[Callable[..., Any], list[tuple[tuple[int, ...], Any]]] = {}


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


@contextmanager
def borrowed(make: Callable[..., Room], *sizes: int) -> Iterator[Room]:
    """`make(*sizes)`, or the last one of those sizes. The borrower must leave it fit for the next query."""
    idle = _idle_rooms.setdefault(make, [])
    try:
        last_sizes, room = idle.pop()
    except IndexError:
        last_sizes, room = sizes, make(*sizes)
    if last_sizes != sizes:
        room = make(*sizes)
    yield room
    idle.append((sizes, room))
