"""The one place that compiles kernels with Numba and decides how many threads they use.

Decorate a function with `kernel`. To use several threads, give `parallel=True` and loop over `prange`. A parallel
kernel is called from Python only, never from another kernel.
"""

import ast
import hashlib
import inspect
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial, wraps
from types import FunctionType
from typing import Any, TypeVar

import numba
import torch
from numba import prange
from threadpoolctl import threadpool_limits

__all__ = ["kernel", "map_threads", "prange", "run_strided", "thread_count", "tight_kernel"]

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_forked = False
_startup_lock, _workqueue_lock = threading.Lock(), threading.Lock()


def kernel(function: Any = None, /, *, parallel: bool = False, **options: Any) -> Any:
    """Compile a function on its first call, cache it on disk, and release the GIL while it runs.

    `options` are those of `numba.njit`, such as `fastmath`.
    """
    if function is None:
        return partial(kernel, parallel=parallel, **options)
    serial = _compile(function, parallel=False, **options)
    if not parallel:
        return serial
    threaded = _compile(function, parallel=True, **options)

    @wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if _is_forked:
            return serial(*args, **kwargs)
        with _start_threads():
            allowed, wanted = numba.get_num_threads(), torch.get_num_threads()
            if allowed <= wanted:
                return threaded(*args, **kwargs)
            numba.set_num_threads(wanted)
            try:
                return threaded(*args, **kwargs)
            finally:
                numba.set_num_threads(allowed)

    return run


def tight_kernel(function: Any) -> Any:
    """A serial kernel that allocates nothing. It counts no references to arrays, which can cost more than its work."""
    return kernel(function, error_model="numpy", _nrt=False)


def run_strided(serial_kernel: Callable[..., None], *args: Any, rows: int = sys.maxsize) -> None:
    """Call `serial_kernel(*args, first, stride)` once on each thread, for the rows first, first + stride, ...

    This suits a kernel with much code and long calls, which would take seconds more to compile under `prange`.
    No more threads start than there are `rows`.
    """
    threads = min(thread_count(), rows) if rows > 1 else 1
    if threads == 1:
        serial_kernel(*args, 0, 1)
        return
    with ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(serial_kernel, *args, first, threads) for first in range(1, threads)]
        serial_kernel(*args, 0, threads)
        for other in others:
            other.result()


def map_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, on all threads. It should spend its time in serial kernels."""
    threads = min(thread_count(), len(items))
    if threads <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def thread_count() -> int:
    """The number of threads that a parallel kernel uses: torch's, unless Numba was told to use fewer.

    It follows OMP_NUM_THREADS, which torchrun sets too, and `torch.set_num_threads`. It is 1 in a forked process.
    """
    if _is_forked:
        return 1
    _start_threads()
    return min(numba.get_num_threads(), torch.get_num_threads())


@cache
def _start_threads() -> AbstractContextManager[Any]:
    """Start Numba's threading layer, and return the lock to hold while a parallel kernel runs on it."""
    with _startup_lock:
        limit = torch.get_num_threads()
        numba.get_num_threads()
        if torch.get_num_threads() != limit:  # the OpenMP layer overwrites the setting that it shares with torch
            torch.set_num_threads(limit)
    # The workqueue layer ends the process if two threads enter it at once.
    return _workqueue_lock if numba.threading_layer() == "workqueue" else nullcontext()


def _compile(function: FunctionType, parallel: bool, **options: Any) -> Callable[..., Any]:
    # Numba's cache is keyed by the name and by the function's file alone, so the name has to carry the rest.
    named = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    named.__doc__ = function.__doc__
    named.__qualname__ = f"{function.__qualname__}_{'parallel_' * parallel}{_source_digest(function.__module__)}"
    compiled = partial(numba.njit, named, nogil=True, parallel=parallel, **options)
    try:
        return compiled(cache=True)
    except RuntimeError:  # no folder can be written, as in a read-only container
        return compiled()


@cache
def _source_digest(module: str) -> str:
    """A hash of a module's source and of all that it imports, directly or not, from its package."""
    sources, pending = {}, {module}
    while pending:
        name = pending.pop()
        sources[name], imports = _source_and_imports(name)
        pending |= imports - sources.keys()
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:8]


@cache
def _source_and_imports(module: str) -> tuple[str, set[str]]:
    try:
        source = inspect.getsource(sys.modules[module])
    except (OSError, TypeError):  # an empty file, or code that has none
        source = ""
    names: set[str] = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.update([f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)])
    package = module.partition(".")[0]
    return source, {name for name in names if name.partition(".")[0] == package and name in sys.modules}


def _after_fork() -> None:
    """A forked process has none of its parent's threads: GNU OpenMP would wait for them for ever, and Numba abort."""
    global _is_forked
    _is_forked = True
    torch.set_num_threads(1)
    threadpool_limits(1, "openmp")  # DGL, scikit-learn and implicit each bring a copy


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
