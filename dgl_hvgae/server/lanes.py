"""The threads on which the model works, so that the event loop never waits for it."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from dgl_hvgae.api import rebuilds
from dgl_hvgae.server.notices import collecting_warnings

Result = TypeVar("Result")
LOOK_SECONDS = 0.25  # between looks at whether a client still waits


class NeedsRebuild(Exception):
    """The work needs a second graph, and so has to start again on the thread for those."""


class NoRebuilds(rebuilds.Supervisor):
    def begin(self) -> None:
        raise NeedsRebuild


NO_REBUILDS = NoRebuilds()


class Lane:
    """Threads with a queue of bounded length. Call it from the event loop."""

    def __init__(self, name: str, threads: int, most_waiting: int) -> None:
        self._threads, self._free_places = ThreadPoolExecutor(threads, name), most_waiting

    def submit(
        self, work: Callable[[], Result], supervisor: rebuilds.Supervisor = NO_REBUILDS
    ) -> "asyncio.Future[Result]":
        if self._free_places == 0:
            raise busy("Too many requests are waiting.")
        self._free_places -= 1
        future = asyncio.get_running_loop().run_in_executor(self._threads, Context().run, _run, work, supervisor)
        future.add_done_callback(self._free_a_place)
        return future

    def _free_a_place(self, _: object) -> None:
        self._free_places += 1


def busy(cause: str) -> HTTPException:
    return HTTPException(429, f"{cause} Try again in a moment.", {"Retry-After": "1"})


async def while_connected(request: Request, answer: Awaitable[Result]) -> Result:
    """Work that has not begun is dropped when its client leaves, so that timeouts and retries build no backlog."""
    task = asyncio.ensure_future(answer)
    try:
        while not (await asyncio.wait([task], timeout=LOOK_SECONDS))[0]:
            if await request.is_disconnected():
                raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()


def _run(work: Callable[[], Result], supervisor: rebuilds.Supervisor) -> Result:
    rebuilds.supervisor.set(supervisor)
    with collecting_warnings():  # those that `work` does not collect itself would be logged for every request
        return work()
