"""Writes that happen whole or not at all."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from mmap import mmap
from pathlib import Path

from dgl_hvgae.errors import HvgaeError, StorageError
from dgl_hvgae.inputs import PathLike, record_output

Buffer = bytes | bytearray | mmap

UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}
UNSUPPORTED_ON_FOLDERS = {*UNSUPPORTED, errno.EACCES, errno.EBADF, errno.EISDIR, errno.EPERM}  # Windows gives EACCES


def beside(path: Path, role: str) -> Path:
    """A hidden name in the same folder, and so on the same file system, as `path`."""
    return path.with_name(f".{path.name}.{role}")


def flush(path: Path) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk, if its file system offers that."""
    is_folder = path.is_dir()
    try:
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (UNSUPPORTED_ON_FOLDERS if is_folder else UNSUPPORTED):
            raise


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
        if _is_stream(path):
            yield Path(path)
            return
        final = Path(path).resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        temporary = temporary or beside(final, f"{secrets.token_hex(4)}.partial{final.suffix}")
        try:
            yield temporary
            flush(temporary)
            _move_over(temporary, final)
        finally:
            with suppress(OSError):
                temporary.unlink()


def check_writable(path: PathLike) -> None:
    """Refuse, before the work starts, a file that `replacing` would fail to write after it."""
    with writing(path):
        if _is_stream(path):
            return
        final = Path(path).resolve()
        tempfile.TemporaryFile(dir=next(folder for folder in final.parents if folder.exists())).close()


def _is_stream(path: PathLike) -> bool:
    """Whether an output is a pipe or a device, which a rename would remove. Refuses what may not be replaced."""
    file = Path(path)
    if file.is_dir():
        raise StorageError(f"{path} is a folder. Give the name of a file.")
    record_output(file)
    if file.exists() and not os.access(file, os.W_OK):
        raise PermissionError(errno.EACCES, "")
    return file.exists() and not file.is_file()


def _move_over(temporary: Path, final: Path) -> None:
    if final.exists():
        with suppress(OSError):  # some network drives have no modes
            shutil.copymode(final, temporary)
    try:
        temporary.replace(final)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(temporary, final)  # a file that is mounted into a container can only be written in place
        flush(final)


@contextmanager
def locked(path: Path, lock_file: Path) -> Iterator[None]:
    """Be the only writer of `path`, or fail at once. The system frees the lock of a killed process."""
    from filelock import FileLock, Timeout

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
