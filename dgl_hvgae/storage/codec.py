"""JSON and arrays as bytes. Neither form can hold code."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from dgl_hvgae.graph.arrays import Floats


class State(NamedTuple):
    """A model as it is stored: JSON and arrays, never code."""

    settings: dict[str, Any]
    arrays: dict[str, Floats]

    @classmethod
    def joined(cls, settings: dict[str, Any], parts: Mapping[str, "State"]) -> "State":
        """A state that holds the arrays of `parts`, each under its prefix."""
        arrays = {f"{prefix}.{name}": array for prefix, part in parts.items() for name, array in part.arrays.items()}
        return cls(settings, arrays)

    def part(self, prefix: str, settings: dict[str, Any]) -> "State":
        """The arrays that `joined` put under `prefix`, with their `settings`."""
        names = (name for name in self.arrays if name.startswith(f"{prefix}."))
        return State(settings, {name.removeprefix(f"{prefix}."): self.arrays[name] for name in names})


def encode_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, default=_plain).encode() + b"\n"


def encode_arrays(arrays: Mapping[str, Floats]) -> bytes:
    # safetensors copies an array's buffer as it lies in memory, whatever its strides.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def decode_arrays(content: bytes) -> dict[str, Floats]:
    return dict(sorted(safetensors.numpy.load(content).items()))


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} cannot be stored as JSON.")
