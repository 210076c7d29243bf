"""Measurements in a process of their own, so that one contender's memory and thread pools do not touch another's."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any

PROCESS = Path("/proc/self")


def isolated(measure: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """What `measure(*args)` returns, and its process's peak memory in MB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, measure, *args).result()


def _with_peak(measure: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    result = measure(*args)
    return result, peak_megabytes()


def peak_megabytes() -> float:
    """Linux's `ru_maxrss` starts from the parent process's peak, and its VmHWM does not."""
    if not PROCESS.exists():
        return megabytes(resource.getrusage(resource.RUSAGE_SELF))
    return int((PROCESS / "status").read_text().split("VmHWM:")[1].split()[0]) / 1e3


def forget_peak() -> None:
    """Start the peak again from what is in use now. Only Linux can."""
    with suppress(OSError):
        (PROCESS / "clear_refs").write_text("5")


def megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
