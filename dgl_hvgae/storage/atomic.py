"""Writes that happen whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dgl_hvgae.errors import HvgaeError, StorageError

PathLike = str | os.PathLike[str]


def beside(path: Path, role: str) -> Path:
    """A hidden name in the same folder, and so on the same file system, as `path`."""
    return path.with_name(f".{path.name}.{role}")


def flush(path: Path) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk."""
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Report a failed write under the name that the user gave, not that of a temporary file."""
    try:
        yield
    except (HvgaeError, BrokenPipeError):
        raise
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise StorageError(f"Cannot write {path}: {reason}. Fix that, or write somewhere else.") from error


@contextmanager
def replacing(path: PathLike, temporary: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` only if the block succeeds.

    A caller that holds a lock can name `temporary`, so that what a killed process left there is reused.
    """
    with writing(path):
        if Path(path).is_dir():
            raise StorageError(f"{path} is a folder. Give the name of a file.")
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device, which a rename would remove
            yield Path(path)
            return
        final = Path(path).resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        temporary = temporary or beside(final, f"{secrets.token_hex(4)}.partial{final.suffix}")
        try:
            yield temporary
            if final.exists():
                temporary.chmod(final.stat().st_mode)
            flush(temporary)
            temporary.replace(final)
        finally:
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only writer of `path`, or fail at once. The system frees the lock of a killed process."""
    from filelock import FileLock, Timeout

    lock_file = beside(path, "lock")
    lock = FileLock(lock_file, timeout=0)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise StorageError(f"Another command is writing {path}. Wait for it, or write somewhere else.") from None
    try:
        yield
    finally:
        # Safe while the lock is held: filelock starts again when the file that it locked has lost its name.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
