"""Whether a stored folder has changed, without reading its arrays."""

import json
from dataclasses import dataclass
from pathlib import Path

from dgl_hvgae.storage.folder import MANIFEST, _latest, _manifest, checksum


@dataclass(frozen=True)
class Stamp:
    """`version` is the same for folders of the same content. Files that the manifest does not list play no part."""

    version: str
    files: tuple[tuple[int, ...] | None, ...] = ()


def stamp(folder: Path) -> Stamp:
    """It never raises: what is wrong with a folder is for its reader to say."""
    try:
        checksums = (_manifest(folder) or {"files": {}})["files"]
    except (OSError, RecursionError):
        checksums = {}
    version = checksum(json.dumps(checksums, sort_keys=True).encode())[:12]
    return Stamp(version, tuple(_status(folder, name) for name in (MANIFEST, *checksums)))


def _status(folder: Path, name: str) -> tuple[int, ...] | None:
    try:
        status = _latest(folder, name).stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
