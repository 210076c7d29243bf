"""The files that a command reads, which it must never write over. Cheap to import.

Readers call `record_input` and writers call `record_output`. Inside `protecting_inputs`, the second call that names
one file fails, whichever comes first. A command names its output before it starts, so the refusal comes as soon as
the file is opened. Outside, nothing is recorded: a program may read a file in one call and replace it in the next.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from dgl_hvgae.errors import StorageError

PathLike = str | os.PathLike[str]
FileId = tuple[int, int] | Path


@dataclass
class _Files:
    inputs: dict[FileId, PathLike] = field(default_factory=dict)
    outputs: dict[FileId, PathLike] = field(default_factory=dict)


_files: ContextVar[_Files | None] = ContextVar("files", default=None)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Treat the block as one command, which may not write over a file that it reads. Blocks may be nested."""
    token = _files.set(_files.get() or _Files())
    try:
        yield
    finally:
        _files.reset(token)


def record_input(path: PathLike) -> None:
    """Note that the current command reads this file. Call it before reading, on the thread that runs the command."""
    if (files := _files.get()) and (file_id := _file_id(path)):
        files.inputs[file_id] = path
        if _holds(files.outputs, file_id):
            raise _overwrite_error(files.outputs[file_id], path)


def record_output(path: PathLike) -> None:
    """Note that the current command will replace this file."""
    if (files := _files.get()) and (file_id := _file_id(path)):
        files.outputs[file_id] = path
        if _holds(files.inputs, file_id):
            raise _overwrite_error(path, files.inputs[file_id])


def _holds(recorded: dict[FileId, PathLike], file_id: FileId) -> bool:
    # Checked again, because a new file can take the id of one that was deleted since it was recorded.
    return file_id in recorded and _file_id(recorded[file_id]) == file_id


def _file_id(path: PathLike) -> FileId | None:
    """What all names of one file share, be they links or other letter cases. None for a folder, pipe or device."""
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        return Path(path).resolve()
    except (OSError, ValueError):  # the reader or the writer has the better message
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else Path(path).resolve()  # some network drives give 0


def _overwrite_error(output: PathLike, read: PathLike) -> StorageError:
    alias = "" if Path(output) == Path(read) else f" (as {read})"
    return StorageError(f"{output} is also an input{alias}, and would be lost. Write somewhere else.")
