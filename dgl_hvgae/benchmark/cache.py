"""Finished runs, a file each, so that an interrupted benchmark goes on where it stopped."""

import hashlib
import inspect
import json
import marshal
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dgl_hvgae import __version__
from dgl_hvgae.storage.atomic import replacing


def code_checksum(*functions: Any) -> str:
    """A checksum of this library's source and of `functions`: their package, else their file, else their bytecode."""
    digest, files = hashlib.sha256(), set(Path(__file__).parents[1].rglob("*.py"))
    for function in functions:
        while isinstance(function, partial):
            function = function.func
        function = function if inspect.isroutine(function) or inspect.isclass(function) else type(function)
        module = inspect.getmodule(function)
        package = sys.modules.get(getattr(module, "__name__", "").partition(".")[0])
        files.update(file for folder in getattr(package, "__path__", ()) for file in Path(folder).rglob("*.py"))
        if (file := Path(getattr(module, "__file__", None) or "")).is_file():
            files.add(file)
        elif hasattr(function, "__code__"):  # defined in a notebook
            digest.update(
                marshal.dumps((function.__code__.co_code, function.__code__.co_consts, function.__code__.co_names), 2)
            )
    for file in sorted(files):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class ResultCache:
    """A `job` holds all that decides a run's figures, with the `code_checksum`. With no folder, nothing is kept."""

    folder: Path | None

    def find(self, job: dict[str, Any]) -> dict[str, Any] | None:
        path = self._path(job)
        if path is None or not path.is_file():
            return None
        try:
            return json.loads(path.read_bytes())["figures"]
        except (ValueError, KeyError, TypeError):  # damaged, so it is measured again
            return None

    def record(self, job: dict[str, Any], figures: dict[str, Any]) -> None:
        if path := self._path(job):
            with replacing(path) as temporary:
                temporary.write_text(json.dumps({"version": __version__, "job": job, "figures": figures}, indent=1))

    def _path(self, job: dict[str, Any]) -> Path | None:
        key = hashlib.sha256(json.dumps([__version__, job], sort_keys=True).encode()).hexdigest()
        return self.folder and self.folder / "runs" / f"{key[:24]}.json"
