"""The model that is being served, and the threads that ask it."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.requests import Request

from dgl_hvgae.server import limits
from dgl_hvgae.server.batches import Batcher
from dgl_hvgae.server.lanes import Lane, NeedsRebuild
from dgl_hvgae.server.rebuilder import Rebuilder
from dgl_hvgae.server.recent import RecentAnswers

if TYPE_CHECKING:
    from dgl_hvgae.api.trained import TrainedModel

Result = TypeVar("Result")
SLOW_THREADS = 2  # so that one long request leaves room for others


class Served:
    """One version of the run. A request keeps the version that it began with, so its answer never mixes two."""

    def __init__(self, model: "TrainedModel", version: str) -> None:
        self.model, self.version = model, version
        self.opened = datetime.now(UTC).isoformat(timespec="milliseconds")
        self.recent = RecentAnswers()
        self._built: dict[Callable[..., Any], Any] = {}

    def cached(self, build: Callable[["TrainedModel"], Result]) -> Result:
        """`build(model)`, made once and freed with this version."""
        if build not in self._built:
            self._built[build] = build(self.model)
        return self._built[build]


class Service:
    """`problem` says why the run on disk is not the one in `served`."""

    def __init__(self, served: Served) -> None:
        self.served = served
        self.problem: str | None = None
        self.quick = Lane("hvgae-quick", 1, limits.WAITING)
        self.slow = Lane("hvgae-slow", SLOW_THREADS, limits.SLOW_WAITING)
        self.batcher = Batcher(self.quick)
        self.rebuilder = Rebuilder()

    async def ask(self, question: Callable[[Served], Result], slow: bool = False) -> Result:
        """`question(served)`, off the event loop. One that may take more than milliseconds must say `slow`."""
        return await self.run(partial(question, self.served), slow)

    async def run(self, work: Callable[[], Result], slow: bool) -> Result:
        """`work` is begun again on a thread of its own if it turns out to need a second graph."""
        with suppress(NeedsRebuild):
            return await (self.slow if slow else self.quick).submit(work)
        return await self.rebuilder.ask(work)


def service_of(request: Request) -> Service:
    return request.app.state.service
