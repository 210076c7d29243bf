"""The one file that unfinished training leaves beside its run."""

import hashlib
import json
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.errors import InputError, StorageError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.storage.atomic import PathLike, beside, replacing
from dgl_hvgae.storage.codec import State, decode_arrays, encode_arrays, encode_json
from dgl_hvgae.storage.dataset import dataset_arrays
from dgl_hvgae.storage.folder import FORMAT_VERSION, check_version, checksum, companion

DATA = "data"
OPENING = b'{"kind": "checkpoint"'


def job_of(data: Dataset, config: TrainConfig) -> dict[str, Any]:
    """All that decides the trained weights, by the name that a user knows it under. The device is free to change."""
    digest = hashlib.sha256(encode_json([list(data.links), {name: len(nodes) for name, nodes in data.nodes.items()}]))
    for name, array in dataset_arrays(data).items():
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(array).data)
    job = {
        **{name: value for name, value in asdict(config).items() if name not in ("device", "options")},
        **{f"option {name}": value for name, value in config.options.items()},
        **{f"split {name}": value for name, value in (asdict(data.split.config) if data.split else {}).items()},
        "targets": [str(relation) for relation in (data.targets if data.split else data.default_targets)],
        DATA: digest.hexdigest(),
    }
    return json.loads(encode_json(job))


class CheckpointFile:
    """`training.session.Checkpoints` for the run at `run`. The caller holds that run's lock."""

    def __init__(self, run: PathLike, data: Dataset, config: TrainConfig) -> None:
        self.path = checkpoint_path(run)
        self._temporary = beside(self.path, "partial")
        self._data, self._config = data, config

    @cached_property
    def _job(self) -> dict[str, Any]:
        return job_of(self._data, self._config)

    def load(self) -> State | None:
        if not self.path.exists():
            return None
        self.check_ours()
        seal, _, body = self.path.read_bytes().partition(b"\n")
        try:
            sealed = json.loads(seal)
            version, is_whole = sealed["format_version"], sealed["sha256"] == checksum(body)
        except (ValueError, KeyError, TypeError):
            version, is_whole = FORMAT_VERSION, False
        check_version(version, self.path)
        if not is_whole:
            raise StorageError(f"{self.path} was cut short or changed. Use --force without --resume to start again.")
        record = json.loads(body[: sealed["json_bytes"]])
        self._check_same(record["job"])
        return State(record["settings"], decode_arrays(body[sealed["json_bytes"] :]))

    def save(self, state: State) -> None:
        record = encode_json({"job": self._job, "settings": state.settings})
        body = record + encode_arrays(state.arrays)
        seal = {
            "kind": "checkpoint",
            "format_version": FORMAT_VERSION,
            "sha256": checksum(body),
            "json_bytes": len(record),
        }
        with replacing(self.path, self._temporary) as temporary, temporary.open("wb") as file:
            file.write(json.dumps(seal).encode() + b"\n")
            file.write(body)

    def check_ours(self) -> None:
        """A file that only shares the name is never replaced."""
        if self.path.is_file():
            with self.path.open("rb") as file:
                if OPENING.startswith(file.read(len(OPENING))):
                    return
        raise StorageError(f"{self.path} exists and is not a checkpoint. Move it, or choose another name for the run.")

    def remove(self) -> None:
        if self.path.exists():
            self.check_ours()
            self.path.unlink()
        self._temporary.unlink(missing_ok=True)

    def _check_same(self, earlier: dict[str, Any]) -> None:
        changed = [name for name in {**earlier, **self._job} if earlier.get(name) != self._job.get(name)]
        if not changed:
            return
        # Another split changes the data's checksum too, so the data is blamed only when nothing else differs.
        reasons = [
            f"{name} was {_shown(earlier.get(name))} and is now {_shown(self._job.get(name))}"
            for name in changed
            if name != DATA
        ] or ["the data has changed"]
        raise InputError(
            f"Cannot resume from {self.path}: {'; '.join(reasons)}. "
            "Repeat the first command, or use --force without --resume to start again."
        )


def checkpoint_path(run: PathLike) -> Path:
    return companion(run, "checkpoint")


def _shown(value: Any) -> str:
    return "not set" if value is None else repr(value)
