"""Measurements in a process of their own, so that one contender's memory and thread pools do not touch another's."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any


def isolated(measure: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """What `measure(*args)` returns, and its process's peak memory in MB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, measure, *args).result()


def _with_peak(measure: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    result = measure(*args)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
