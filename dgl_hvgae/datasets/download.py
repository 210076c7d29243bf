"""The files behind a built-in dataset: pinned, checked and cached."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from importlib.resources import files
from pathlib import Path
from ssl import SSLError
from typing import NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote
from urllib.request import urlopen

from platformdirs import user_cache_path

from dgl_hvgae.errors import StorageError
from dgl_hvgae.inputs import record_input

MIRROR_VARIABLE = "HVGAE_DATA_MIRROR"
CACHE_VARIABLE = "HVGAE_CACHE"
TIMEOUT_SECONDS = 30
PARALLEL_DOWNLOADS = 8
RETRY_PAUSES = (1, 3, 9)  # seconds before each further attempt
TEMPORARY_STATUSES = (408, 429, 500, 502, 503, 504)
GIT_ID_LENGTH = 40


class Pin(NamedTuple):
    url: str
    checksum: str  # SHA-256; or, for a file of which only its repository's listing is known, its git blob id

    def matches(self, path: Path) -> bool:
        content = path.read_bytes()
        if len(self.checksum) == GIT_ID_LENGTH:
            return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == self.checksum
        return hashlib.sha256(content).hexdigest() == self.checksum


def read_manifest(source: str) -> dict[str, Pin]:
    """Each file of a source, by its path in the source's folder."""
    hosts = json.loads((files("hvgae_datasets") / "manifests" / f"{source}.json").read_text(encoding="utf-8"))
    return {
        name: Pin(host["url"] + quote(name), checksum) for host in hosts for name, checksum in host["files"].items()
    }


def fetch(source: str, names: Sequence[str] = ()) -> Path:
    """A folder that holds the named files of `source`, or all of them, each with its pinned checksum."""
    manifest = read_manifest(source)
    pins = {name: manifest[name] for name in names or manifest}
    if mirror := os.environ.get(MIRROR_VARIABLE):
        folder = Path(mirror).expanduser() / source
        for name, pin in pins.items():
            record_input(folder / name)
            _check_mirrored(folder / name, pin)
        return folder
    folder = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("hvgae")).expanduser() / source
    paths = {folder / name: pin for name, pin in pins.items()}
    for path in paths:
        record_input(path)
    missing = {path: pin for path, pin in paths.items() if not (path.is_file() and pin.matches(path))}
    if missing:
        _download_all(source, missing)
    return folder


def _check_mirrored(path: Path, pin: Pin) -> None:
    if not (path.is_file() and pin.matches(path)):
        problem = "is truncated or altered: its checksum differs" if path.is_file() else "is missing"
        raise StorageError(f"{path} {problem}. Put {pin.url} there, or unset {MIRROR_VARIABLE} to download it.")


def _download_all(source: str, missing: dict[Path, Pin]) -> None:
    from tqdm import tqdm

    # The first failure, or Ctrl-C, cancels the downloads that have not begun.
    pool = ThreadPoolExecutor(PARALLEL_DOWNLOADS)
    try:
        done = pool.map(_download, missing, missing.values())
        list(tqdm(done, f"Downloading {source}", len(missing), unit="file", leave=False, disable=None))
    finally:
        pool.shutdown(cancel_futures=True)


def _download(path: Path, pin: Pin) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
            partial = Path(scratch) / path.name
            if not _transfer_with_retries(pin, partial):
                raise StorageError(
                    f"The download of {pin.url} is truncated or altered: its checksum differs. Nothing was kept. "
                    f"Try again, or set {MIRROR_VARIABLE} to a folder with a good copy."
                )
            partial.replace(path)
    except (OSError, HTTPException) as error:
        raise StorageError(
            f"Could not download {pin.url} to {path} ({error}). Check the connection, set {CACHE_VARIABLE} to a "
            f"folder with room, or set {MIRROR_VARIABLE} to a folder that holds the data."
        ) from error


def _transfer_with_retries(pin: Pin, path: Path) -> bool:
    """Try again after a failure that may pass, and return whether the file arrived with its checksum."""
    for pause in RETRY_PAUSES:
        try:
            if _transfer(pin, path):
                return True
        except (URLError, HTTPException, ConnectionError, TimeoutError, SSLError) as error:
            if isinstance(error, HTTPError) and error.code not in TEMPORARY_STATUSES:
                raise
        time.sleep(pause)
    return _transfer(pin, path)


def _transfer(pin: Pin, path: Path) -> bool:
    with urlopen(pin.url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
        shutil.copyfileobj(response, file)
    return pin.matches(path)
