"""The library's warnings, handed to the request that caused them and kept out of the log.

`warnings.catch_warnings` changes the whole process, so it cannot tell one thread's request from another's.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from dgl_hvgae.errors import HvgaeWarning

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def routing_warnings() -> Iterator[None]:
    """While this block lasts, `collecting_warnings` works on any thread. Other warnings are shown as before."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def route(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
            collected = _collected.get()
            if collected is None or not issubclass(category, HvgaeWarning):
                show(message, category, *place, **more)
            elif str(message) not in collected:
                collected.append(str(message))

        warnings.simplefilter("always", HvgaeWarning)
        warnings.showwarning = route
        yield


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """The distinct warnings that this thread gives inside the block."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
