"""A folder of ours: a manifest with the kind, the format version and a checksum for each file."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dgl_hvgae
from dgl_hvgae.errors import StorageError
from dgl_hvgae.storage.atomic import PathLike, beside, flush, locked, writing

FORMAT_VERSION = 2
MANIFEST = "hvgae.json"
KINDS = ("dataset", "run")

Files = Mapping[str, bytes]


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def check_version(version: Any, path: PathLike) -> None:
    if type(version) is not int or version < 1:
        raise StorageError(f"{path} is damaged: it has no format version. Restore it from a copy, or make it again.")
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path} has format version {version}, and hvgae {dgl_hvgae.__version__} reads up to "
            f"{FORMAT_VERSION}. Upgrade hvgae."
        )


def is_stored(path: PathLike) -> bool:
    return (Path(path) / MANIFEST).is_file()


def check_not_stored(path: PathLike) -> None:
    """Refuse to write over one of the files that make up a dataset or a run."""
    file = Path(path).resolve()
    if (manifest := _manifest(file.parent)) and file.name in (MANIFEST, *manifest["files"]):
        raise StorageError(f"{path} is part of a {manifest['kind']}. Choose another name.")


def read_folder(path: PathLike, kinds: tuple[str, ...] = KINDS) -> Files:
    """The content of every file in the manifest. The bytes that were checked are the bytes that get parsed."""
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
    return _Checked(folder, {name: _read(folder / name, wanted) for name, wanted in manifest["files"].items()})


@contextmanager
def claimed(path: PathLike, kind: str, force: bool = False) -> Iterator[Callable[[Files], None]]:
    """Reserve `path` before the work starts, and yield the function that publishes the files all at once."""
    folder = Path(path).resolve()
    if Path.cwd().is_relative_to(folder):
        raise StorageError(f"The {kind} needs a folder of its own, and {path} holds the current one. Name a new one.")
    with locked(folder):
        with writing(path):
            _settle(folder)
        _check_free(folder, path, kind, force)

        def publish(files: Files) -> None:
            with writing(path):
                try:
                    _stage(beside(folder, "partial"), kind, files)
                    _check_free(folder, path, kind, force)  # training takes long enough for a folder to appear
                    if folder.exists():
                        folder.rename(beside(folder, "replaced"))
                    beside(folder, "partial").rename(folder)
                    flush(folder.parent)
                finally:
                    _settle(folder)

        yield publish


class _Checked(dict[str, bytes]):
    def __init__(self, folder: Path, files: Files) -> None:
        super().__init__(files)
        self.folder = folder

    def __missing__(self, name: str) -> bytes:
        raise _damaged(self.folder / MANIFEST, f"it does not list {name}")


def _damaged(path: Path, reason: str) -> StorageError:
    return StorageError(f"{path} is damaged: {reason}. Restore {path.parent} from a copy, or make it again.")


def _manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    if not (isinstance(manifest, dict) and manifest.get("kind") in KINDS and isinstance(manifest.get("files"), dict)):
        return None
    return manifest if all(Path(name).name == name for name in manifest["files"]) else None


def _read(path: Path, wanted: str) -> bytes:
    if not path.is_file():
        raise _damaged(path, "it is missing")
    content = path.read_bytes()
    if checksum(content) != wanted:
        raise _damaged(path, "it was cut short or changed after it was written")
    return content


def _check_free(folder: Path, shown: PathLike, kind: str, force: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    manifest = _manifest(folder)
    if manifest is None or manifest["kind"] != kind:
        raise StorageError(f"{shown} exists and is not a {kind}, so not even --force replaces it. Choose another name.")
    if not force:
        raise StorageError(f"{shown} exists. Replace it with --force (force=True in Python), or choose another name.")


def _stage(staging: Path, kind: str, files: Files) -> None:
    manifest = {
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "written_by": dgl_hvgae.__version__,
        "files": {name: checksum(content) for name, content in files.items()},
    }
    staging.mkdir()
    for name, content in {**files, MANIFEST: json.dumps(manifest, indent=2).encode() + b"\n"}.items():
        (staging / name).write_bytes(content)
        flush(staging / name)
    flush(staging)


def _settle(folder: Path) -> None:
    """Finish or undo a replacement, even one that was killed. Files that the user put in the old folder stay."""
    staging, old = beside(folder, "partial"), beside(folder, "replaced")
    if staging.exists():
        shutil.rmtree(staging)
    if not old.exists():
        return
    if not folder.exists():
        old.rename(folder)
        return
    ours = {MANIFEST, *(_manifest(old) or {}).get("files", ())}
    # The manifest goes last: until then it tells our files from the user's.
    for entry in sorted(old.iterdir(), key=lambda entry: entry.name == MANIFEST):
        if entry.name in ours:
            entry.unlink()
        else:
            entry.rename(folder / entry.name)
    old.rmdir()
