"""The one thread for answers that need a second graph. On a large run, each graph takes seconds and gigabytes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

import psutil
from starlette.requests import ClientDisconnect

from dgl_hvgae.api.rebuilds import Supervisor
from dgl_hvgae.server import limits
from dgl_hvgae.server.lanes import Lane, Result, busy

BUSY = "The server is busy with other requests for known links, intervals, or a new node that needs a graph of its own."


@dataclass
class Turn(Supervisor):
    """One request's time on the thread."""

    most_bytes: int
    is_awaited: bool = True

    def begin(self) -> None:
        if not self.is_awaited:
            raise ClientDisconnect

    def keeps(self, is_wanted: bool) -> bool:
        """A server is asked the same kind of question again, so only its memory decides."""
        return _bytes_in_use() < self.most_bytes


class Rebuilder:
    """Make it once the first run is open: what it keeps is bounded by the growth from there. Call it from the loop."""

    def __init__(self) -> None:
        self._lane, self._thread = Lane("hvgae-rebuild", 1, 1), asyncio.Lock()
        self._most_bytes, self._waiting = _bytes_in_use() + limits.KEPT_BYTES, 0

    async def ask(self, work: Callable[[], Result]) -> Result:
        await self._wait_for_the_thread()
        turn = Turn(self._most_bytes)
        answer = self._lane.submit(work, turn)
        answer.add_done_callback(self._free_the_thread)
        try:
            return await asyncio.shield(answer)  # the thread stays taken until it has noticed that nobody waits
        finally:
            turn.is_awaited = False

    def _free_the_thread(self, answer: "asyncio.Future[Result]") -> None:
        self._thread.release()
        answer.exception()  # asyncio would log it as an error if the client has left, and so nobody reads it

    async def _wait_for_the_thread(self) -> None:
        """The wait is bounded in time too, as a queue that suits a small run would take hours on a large one."""
        if self._waiting == limits.SLOW_WAITING:
            raise busy(BUSY)
        self._waiting += 1
        try:
            async with asyncio.timeout(limits.REBUILD_WAIT_SECONDS):
                await self._thread.acquire()
        except TimeoutError:
            raise busy(BUSY) from None
        finally:
            self._waiting -= 1


def _bytes_in_use() -> int:
    return psutil.Process().memory_info().rss
