"""The model that is being served, and the threads that ask it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.requests import Request

if TYPE_CHECKING:
    from dgl_hvgae.api.trained import TrainedModel

Result = TypeVar("Result")


class Served:
    """One version of the run. A request keeps the version that it began with, so its answer never mixes two."""

    def __init__(self, model: "TrainedModel", version: str) -> None:
        self.model, self.version = model, version
        self._built: dict[Callable[..., Any], Any] = {}

    def cached(self, build: Callable[["TrainedModel"], Result]) -> Result:
        """`build(model)`, made once and freed with this version."""
        if build not in self._built:
            self._built[build] = build(self.model)
        return self._built[build]


class Service:
    def __init__(self, served: Served) -> None:
        self.served = served
        self._quick, self._slow = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    async def ask(self, question: Callable[[Served], Result], slow: bool = False) -> Result:
        """`question(served)`, off the event loop. One that may take more than milliseconds must say `slow`."""
        return await asyncio.wrap_future((self._slow if slow else self._quick).submit(question, self.served))


def service_of(request: Request) -> Service:
    return request.app.state.service
