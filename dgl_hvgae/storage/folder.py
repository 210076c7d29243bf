"""A folder of ours: a manifest with the kind, the format version and a checksum for each file."""

import hashlib
import json
import mmap
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

import dgl_hvgae
from dgl_hvgae.errors import StorageError
from dgl_hvgae.inputs import record_input, record_output
from dgl_hvgae.storage.atomic import Buffer, PathLike, beside, check_writable, flush, locked, writing

FORMAT_VERSION = 4
MANIFEST = "hvgae.json"
KINDS = ("dataset", "run")
SCRATCH_PREFIX = ".hvgae."
INCOMING = f"{SCRATCH_PREFIX}new"  # holds a complete write whose files have not all been moved into place
SMALLEST_MAPPED = 1 << 25  # bytes; a smaller file is read at once
SHA256_DIGITS = 64

Files = Mapping[str, Buffer]


def checksum(content: Buffer) -> str:
    return hashlib.sha256(content).hexdigest()


def file_checksum(content: Buffer) -> str:
    """It guards against damage alone, and is several times quicker than the SHA-256 of formats 1 to 3."""
    return xxhash.xxh3_128_hexdigest(content)


def check_version(version: Any, path: PathLike) -> None:
    if type(version) is not int or version < 1:
        raise StorageError(f"{path} is damaged: it has no format version. Restore it from a copy, or make it again.")
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path} has format version {version}, and hvgae {dgl_hvgae.__version__} reads up to "
            f"{FORMAT_VERSION}. Upgrade hvgae."
        )


def is_stored(path: PathLike) -> bool:
    return _latest(Path(path), MANIFEST).is_file()


def check_output_file(path: PathLike) -> None:
    """Refuse a file that cannot be written, that the command reads, or that is part of a dataset or a run."""
    file = Path(path).resolve()
    if (manifest := _manifest(file.parent)) and file.name in (MANIFEST, *manifest["files"]):
        raise StorageError(f"{path} is part of a {manifest['kind']}. Choose another name.")
    check_writable(path)


def read_folder(path: PathLike, kinds: tuple[str, ...] = KINDS, mapped: bool = False) -> Files:
    """The content of every file in the manifest. The bytes that were checked are the bytes that get parsed.

    With `mapped`, large arrays stay on disk. Their files may then be replaced or removed, but not written over.
    """
    folder = Path(path)
    if not is_stored(folder):
        problem = f"has no {MANIFEST}" if folder.is_dir() else "is a file" if folder.exists() else "does not exist"
        raise StorageError(f"{folder} is not a {kinds[0]}: it {problem}. `hvgae train SOURCE -o RUN` makes a run.")
    manifest = _manifest(folder)
    if manifest is None:
        raise _damaged(folder / MANIFEST, "it is not the JSON that hvgae wrote")
    check_version(manifest.get("format_version"), folder)
    if manifest["kind"] not in kinds:
        raise StorageError(f"{folder} is a {manifest['kind']}, not a run. Train on it: hvgae train {folder} -o RUN")
    if "dataset" in kinds:  # as a source of data; `train --resume` also opens the run that it is about to write
        for name in (MANIFEST, *manifest["files"]):
            record_input(folder / name)
    files = {name: _read(_latest(folder, name), wanted, mapped) for name, wanted in manifest["files"].items()}
    return _Checked(folder, files)


@contextmanager
def claimed(path: PathLike, kind: str, force: bool = False) -> Iterator[Callable[[Files], None]]:
    """Reserve `path` before the work starts, and yield the function that publishes the files all at once.

    A new folder is written under a hidden name and renamed. One that exists may be a mount point, or lie in a folder
    that cannot be written, so it stays where it is and all the work happens inside it.
    """
    folder = Path(path).resolve()
    with writing(path):
        _check_free(folder, path, kind, force=True)  # before anything is put into a folder that is not ours
    with locked(folder, _scratch(folder, "lock")):
        with writing(path):
            _settle(folder)
            _check_free(folder, path, kind, force)
            _rehearse(folder, kind)

        def publish(files: Files) -> None:
            with writing(path):
                _check_free(folder, path, kind, force, files)  # training takes long enough for a folder to appear
                try:
                    _stage(staging := _scratch(folder, "partial"), kind, files)
                    staging.rename(folder / INCOMING if staging.parent == folder else folder)
                    flush(staging.parent)
                finally:
                    _settle(folder)

        yield publish


def companion(path: PathLike, suffix: str) -> Path:
    """The file NAME.suffix beside the folder NAME, or a hidden one inside it if only the folder is a place to write."""
    import psutil

    folder = Path(path).resolve()
    if folder.is_dir():
        # Path.is_mount misses a bind mount from the same file system.
        is_mount = any(Path(mount.mountpoint) == folder for mount in psutil.disk_partitions(all=True))
        if is_mount or not os.access(folder.parent, os.W_OK):
            return _scratch(folder, suffix)
    return Path(f"{folder}.{suffix}")


class _Checked(dict[str, Buffer]):
    def __init__(self, folder: Path, files: Files) -> None:
        super().__init__(files)
        self.folder = folder

    def __missing__(self, name: str) -> bytes:
        raise _damaged(self.folder / MANIFEST, f"it does not list {name}")


def _damaged(path: Path, reason: str) -> StorageError:
    return StorageError(f"{path} is damaged: {reason}. Restore {path.parent} from a copy, or make it again.")


def _latest(folder: Path, name: str) -> Path:
    """Where a file is, even if the writer was killed while it moved the files into place."""
    incoming = folder / INCOMING / name
    return incoming if incoming.exists() else folder / name


def _manifest(folder: Path) -> dict[str, Any] | None:
    return _read_manifest(_latest(folder, MANIFEST))


def _read_manifest(path: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    if not (isinstance(manifest, dict) and manifest.get("kind") in KINDS and isinstance(manifest.get("files"), dict)):
        return None
    return manifest if all(Path(name).name == name for name in manifest["files"]) else None


def _read(path: Path, wanted: str, mapped: bool) -> Buffer:
    if not path.is_file():
        raise _damaged(path, "it is missing")
    content = _arrays_in(path, mapped) if path.suffix == ".safetensors" else path.read_bytes()
    if (checksum if len(str(wanted)) == SHA256_DIGITS else file_checksum)(content) != wanted:
        raise _damaged(path, "it was cut short or changed after it was written")
    return content


def _arrays_in(path: Path, mapped: bool) -> Buffer:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if mapped and size >= SMALLEST_MAPPED and os.name != "nt":  # Windows cannot replace a file that is mapped
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        content = bytearray(size)
        file.readinto(content)
        return content


def _scratch(folder: Path, role: str) -> Path:
    return folder / f"{SCRATCH_PREFIX}{role}" if folder.is_dir() else beside(folder, role)


def _is_vacant(folder: Path) -> bool:
    """Whether it holds nothing but our scratch files, and what a newly formatted volume starts with."""
    return all(SCRATCH_PREFIX in entry.name or entry.name == "lost+found" for entry in folder.iterdir())


def _check_free(folder: Path, shown: PathLike, kind: str, force: bool, new_names: Iterable[str] = ()) -> None:
    manifest = _manifest(folder)
    if manifest is None and (not folder.exists() or (folder.is_dir() and _is_vacant(folder))):
        return
    if manifest is None or manifest["kind"] != kind:
        raise StorageError(
            f"{shown} exists and is not a {kind}, so not even --force replaces it. A {kind} needs a folder of its own."
        )
    for name in (MANIFEST, *manifest["files"]):
        record_output(Path(shown, name))
    if not force:
        raise StorageError(f"{shown} exists. Replace it with --force (force=True in Python), or choose another name.")
    for name in new_names:
        if name not in manifest["files"] and (folder / name).exists():
            raise StorageError(
                f"{Path(shown, name)} is not part of the old {kind}, and the new one needs its name. Move it."
            )


def _rehearse(folder: Path, kind: str) -> None:
    """Write, flush and rename as publishing will, so that a file system that cannot is found before the work."""
    staging = _scratch(folder, "partial")
    try:
        staging.mkdir()
        _stage(staging / "before", kind, {})
        (staging / "before").rename(staging / "after")
    finally:
        _settle(folder)


def _stage(staging: Path, kind: str, files: Files) -> None:
    manifest = {
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "written_by": dgl_hvgae.__version__,
        "files": {name: file_checksum(content) for name, content in files.items()},
    }
    staging.mkdir()
    for name, content in {**files, MANIFEST: json.dumps(manifest, indent=2).encode() + b"\n"}.items():
        (staging / name).write_bytes(content)
        flush(staging / name)
    flush(staging)


def _settle(folder: Path) -> None:
    """Drop a write that was not complete, and move a complete one into place, even after a kill."""
    staging, incoming = _scratch(folder, "partial"), folder / INCOMING
    if staging.exists():
        shutil.rmtree(staging)
    if not incoming.is_dir():
        return
    if new := _read_manifest(incoming / MANIFEST):
        old = _read_manifest(folder / MANIFEST) or {"files": {}}
        for name in old["files"].keys() - new["files"].keys():
            (folder / name).unlink(missing_ok=True)
        for name in (*new["files"], MANIFEST):  # the manifest goes last: until then, readers look in both places
            if (incoming / name).exists():
                (incoming / name).replace(folder / name)
        flush(folder)
    shutil.rmtree(incoming)
