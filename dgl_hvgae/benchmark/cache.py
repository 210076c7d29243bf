"""Finished runs, a file each, so that an interrupted benchmark goes on where it stopped."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dgl_hvgae import __version__
from dgl_hvgae.storage.atomic import replacing


@dataclass(frozen=True)
class ResultCache:
    """A `job` holds all that decides a run's figures. With no folder, nothing is kept."""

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
