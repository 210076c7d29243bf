"""JSON and arrays as bytes. Neither form can hold code."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from dgl_hvgae.graph.arrays import Floats, Index
from dgl_hvgae.storage.atomic import Buffer

HEADER_START = 8
KINDS = {"F": "f", "I": "i", "U": "u"}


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


def decode_arrays(content: Buffer) -> dict[str, Floats]:
    """The arrays are views of `content`, where the library's reader would copy each. Only `bytes` are copied, once."""
    content = bytearray(content) if isinstance(content, bytes) else content  # Numba and torch want writable arrays
    start = HEADER_START + int.from_bytes(content[:HEADER_START], "little")
    header, arrays = json.loads(content[HEADER_START:start]), {}
    header.pop("__metadata__", None)
    for name, entry in sorted(header.items()):
        kind, (first, last) = entry["dtype"], entry["data_offsets"]
        dtype = np.dtype(bool if kind == "BOOL" else f"<{KINDS[kind[0]]}{int(kind[1:]) // 8}")
        arrays[name] = np.frombuffer(content, np.uint8, last - first, start + first).view(dtype).reshape(entry["shape"])
    return arrays


def encode_index(index: Index) -> bytes:
    """A key is a JSON pair, as both names may hold a user's text."""
    return encode_arrays({json.dumps([name, part]): array for name in index for part, array in index[name].items()})


def decode_index(content: Buffer) -> Index:
    index: Index = {}
    for key, array in decode_arrays(content).items():
        name, part = json.loads(key)
        index.setdefault(name, {})[part] = array
    return index


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} cannot be stored as JSON.")
