"""Somewhere for Numba to keep compiled kernels, even in a read-only container."""

import atexit
import os
from pathlib import Path

VARIABLE = "NUMBA_CACHE_DIR"


def ensure_kernel_cache() -> None:
    """Numba writes beside the source or in the user's cache, and fails at import if it can do neither."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "numba")
    if os.environ.get(VARIABLE) or _can_write(Path(__file__).parent) or _can_write(user_cache):
        return
    import shutil
    import tempfile

    # Private to this process: the cache holds code, which a shared folder would let another user replace.
    os.environ[VARIABLE] = tempfile.mkdtemp(prefix="hvgae-kernels-")
    atexit.register(shutil.rmtree, os.environ[VARIABLE], ignore_errors=True)


def _can_write(path: Path) -> bool:
    # os.path, because pathlib raises where there is no home folder or a parent cannot be searched.
    path = Path(os.path.expanduser(path))  # noqa: PTH111
    nearest = next(folder for folder in (path, *path.parents) if os.path.exists(folder))  # noqa: PTH110
    return nearest.is_dir() and os.access(nearest, os.W_OK)
