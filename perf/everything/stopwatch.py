"""Seconds and peak memory of one piece of work."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from perf.isolated import forget_peak, peak_megabytes

QUICK_SECONDS, QUICK_REPEATS = 0.1, 3


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Stopwatch(dict[str, Cost]):
    """The cost of each piece of work, by name."""

    def time(self, name: str, work: Callable[[], Any]) -> Any:
        """What `work` returns. Quick work is repeated, and its best time counts."""
        forget_peak()
        seconds: list[float] = []
        while not seconds or (min(seconds) < QUICK_SECONDS and len(seconds) < QUICK_REPEATS):
            started = time.perf_counter()
            result = work()
            seconds.append(time.perf_counter() - started)
        self[name] = Cost(min(seconds), peak_megabytes())
        return result
