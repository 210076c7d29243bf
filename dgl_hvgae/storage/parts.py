"""A table as a folder of Parquet parts, written whole or not at all."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dgl_hvgae.errors import StorageError
from dgl_hvgae.inputs import PathLike, record_output
from dgl_hvgae.storage.atomic import beside, flush, locked, writing

LISTING = "_hvgae_parts.json"  # Arrow, pandas and Spark skip a name that starts with an underscore


def encode_part(blocks: Iterable[pa.Table]) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.concat_tables(blocks), buffer)
    return buffer.getvalue().to_pybytes()


def write_parts(parts: Iterable[bytes], path: PathLike) -> None:
    """The parts' names sort in their order. They replace an earlier folder of parts, and no other file.

    A folder that may not be replaced is refused before the first part is asked for.
    """
    folder = Path(path).resolve()
    with writing(path):
        _check_replaceable(folder, path)
    staging, old = beside(folder, "partial"), beside(folder, "old")
    with locked(folder, beside(folder, "lock")), writing(path):
        _settle(folder, staging, old)
        try:
            staging.mkdir()
            names = [_write(staging / f"part-{number:06}.parquet", part) for number, part in enumerate(parts)]
            _write(staging / LISTING, json.dumps(names).encode())
            flush(staging)
            _check_replaceable(folder, path)  # the work takes long enough for a file to appear
            if folder.exists():
                shutil.copymode(folder, staging)
                folder.rename(old)
            staging.rename(folder)
            flush(folder.parent)
        finally:
            _settle(folder, staging, old)


def _write(file: Path, content: bytes) -> str:
    file.write_bytes(content)
    flush(file)
    return file.name


def _settle(folder: Path, staging: Path, old: Path) -> None:
    """Drop what is left of a write, even a killed one. The earlier folder comes back if no new one is there."""
    if old.exists() and not folder.exists():
        old.rename(folder)
    for scratch in filter(Path.exists, (staging, old)):
        shutil.rmtree(scratch)


def _check_replaceable(folder: Path, shown: PathLike) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise StorageError(f"{shown} is a file, and the parts need a folder. Choose another name.")
    if folder.is_mount() or folder == Path.cwd():
        raise StorageError(f"{shown} cannot be replaced as a whole. Name a folder inside it.")
    listed = _listed(folder)
    for entry in sorted(folder.iterdir()):
        if entry.name not in listed or not entry.is_file():
            raise StorageError(
                f"{shown} holds {entry.name}, which predict did not write. The parts need a folder of their own."
            )
        record_output(entry)


def _listed(folder: Path) -> list[str]:
    try:
        return [LISTING, *json.loads((folder / LISTING).read_bytes())]
    except (FileNotFoundError, ValueError, TypeError):
        return []
