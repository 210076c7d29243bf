"""The model that is being served, and the threads that ask it."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.requests import Request

from dgl_hvgae.server import limits
from dgl_hvgae.server.batches import Batcher
from dgl_hvgae.server.lanes import Lane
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

    async def ask(self, question: Callable[[Served], Result], slow: bool = False) -> Result:
        """`question(served)`, off the event loop. One that may take more than milliseconds must say `slow`."""
        served = self.served
        return await (self.slow if slow else self.quick).submit(lambda: question(served))


def service_of(request: Request) -> Service:
    return request.app.state.service
