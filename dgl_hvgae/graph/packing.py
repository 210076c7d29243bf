"""Nested values with arrays and sparse matrices in them, as the flat arrays of one entry of an `Index`."""

import json
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Arrays

LAYOUT = "layout"
SPARSE = {"csr": sp.csr_matrix, "csc": sp.csc_matrix}


def pack(value: Any) -> Arrays:
    """`value` is made of dicts with text keys, lists, tuples, JSON's scalars, arrays, and CSR or CSC matrices.

    Nothing is copied, and an array that occurs twice is kept once.
    """
    arrays: Arrays = {}
    names: dict[int, str] = {}

    def layout(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            is_turned = part.flags.f_contiguous and not part.flags.c_contiguous
            name = names.setdefault(id(part), str(len(names)))
            arrays[name] = part.T if is_turned else part
            return {"turned" if is_turned else "array": name}
        if sp.issparse(part):
            return {part.format: layout([(part.data, part.indices, part.indptr), tuple(map(int, part.shape))])}
        if isinstance(part, dict):
            return {"dict": {name: layout(each) for name, each in part.items()}}
        return list(map(layout, part)) if isinstance(part, list | tuple) else part

    text = json.dumps(layout(value))
    return {**arrays, LAYOUT: np.frombuffer(text.encode(), np.uint8)}


def unpack(arrays: Arrays) -> Any:
    """The value that `pack` was given, on these very arrays. Its lists and tuples are all plain tuples."""

    def value(layout: Any) -> Any:
        if not isinstance(layout, dict):
            return tuple(map(value, layout)) if isinstance(layout, list) else layout
        [(kind, content)] = layout.items()
        if kind == "dict":
            return {name: value(each) for name, each in content.items()}
        if kind in SPARSE:
            return SPARSE[kind](*value(content))
        return arrays[content].T if kind == "turned" else arrays[content]

    return value(json.loads(arrays[LAYOUT].tobytes()))
