"""Takes up a run that replaces the one being served."""

import gc
import logging
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from dgl_hvgae.api.predictor import MOST_WARNINGS
from dgl_hvgae.api.trained import TrainedModel, load_model
from dgl_hvgae.errors import HvgaeError
from dgl_hvgae.server import lookup
from dgl_hvgae.server.notices import collecting_warnings, routing_warnings
from dgl_hvgae.server.service import Served, Service
from dgl_hvgae.server.warming import warm
from dgl_hvgae.storage.stamp import Stamp, stamp
from dgl_hvgae.text import printable

POLL_SECONDS = 0.25
RETRY_SECONDS = 30  # after a failure that need not be the run's, such as a lack of memory

log = logging.getLogger("dgl_hvgae.server")


class Watcher:
    """Opens the run at `path` as `service`, and keeps that up to date while `watching`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen = self._tried = stamp(path)
        self._retry_at = float("inf")
        self._retired: weakref.WeakSet[TrainedModel] = weakref.WeakSet()
        self._polls_since_swap: int | None = None  # None once the old models are freed
        with routing_warnings():
            self.service = Service(self._open(self._tried))

    @contextmanager
    def watching(self) -> Iterator[None]:
        stopped = threading.Event()

        def watch() -> None:
            while not stopped.wait(POLL_SECONDS):
                self.poll()

        # Not a daemon: Python aborts if it ends while a thread is inside torch.
        threading.Thread(target=watch, name="hvgae-watcher").start()
        try:
            yield
        finally:
            stopped.set()

    def poll(self) -> None:
        """Open the run if its files have changed, and have then stood still since the last look."""
        before, self._seen = self._seen, stamp(self.path)
        if self._seen == before and (self._seen != self._tried or time.monotonic() > self._retry_at):
            self._tried, self._retry_at = self._seen, float("inf")
            self._take_up(self._seen)
        self._free_retired()

    def _take_up(self, found: Stamp) -> None:
        service = self.service
        try:
            served = self._open(found)
        except Exception as error:  # whatever is wrong with the new run, the old one still answers
            if not isinstance(error, HvgaeError):
                self._retry_at = time.monotonic() + RETRY_SECONDS
            cause = str(error) if isinstance(error, HvgaeError) else f"{type(error).__name__}: {error}"
            problem = printable(f"The run on disk does not open, so version {service.served.version} stays. {cause}")
            if stamp(self.path) == found and problem != service.problem:
                service.problem = problem
                log.warning(problem)
            return
        if stamp(self.path) != found:  # replaced again meanwhile, so the version may be another run's
            return
        self._retired.add(service.served.model)
        service.served, service.problem, self._polls_since_swap = served, None, 0
        log.info("Serving version %s of %s.", served.version, printable(str(self.path)))

    def _open(self, found: Stamp) -> Served:
        with collecting_warnings() as warnings:
            served = Served(load_model(self.path.resolve(), mapped=False), found.version)
            warm(served.model)
            lookup.warm(served)
        for warning in warnings[:MOST_WARNINGS]:
            log.warning(printable(warning))
        return served

    def _free_retired(self) -> None:
        """A collection pauses every request, so while a long one keeps an old model, the tries grow ever rarer."""
        if self._polls_since_swap is None:
            return
        self._polls_since_swap += 1
        if self._polls_since_swap > 1 and self._polls_since_swap.bit_count() == 1:
            gc.collect()
            if not self._retired:
                pa.default_memory_pool().release_unused()
                self._polls_since_swap = None
