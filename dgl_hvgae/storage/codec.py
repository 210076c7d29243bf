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
