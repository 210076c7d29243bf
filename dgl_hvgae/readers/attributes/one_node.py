"""The features of one new node, from the values of some of its attributes."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dgl_hvgae.errors import HvgaeWarning, InputError, unknown
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.readers.attributes.column import AttributeColumn
from dgl_hvgae.readers.attributes.encoding import ENCODERS, saved_attributes
from dgl_hvgae.readers.table import Table, column_key, shown

MATRIX = "feat"  # the one attribute of a type whose features came as a matrix; DGL's name for them
LABEL = "The attributes"


def node_features(nodes: Nodes, node_type: str, attributes: Mapping[str, Any]) -> Floats | None:
    """(1, F), encoded as the attributes of `nodes` were, or None if they have none. What is left out is unknown."""
    if not isinstance(attributes, Mapping):
        raise InputError(f"attributes must map names to values; got {type(attributes).__name__}.")
    if nodes.features is None:
        if attributes:
            raise InputError(f"The model was trained with no attributes of {node_type!r}. Leave them out.")
        return None
    features = np.zeros((1, nodes.features.shape[1]), np.float32)
    columns = _columns(nodes.encoding or {}, features.shape[1])
    starts, seen = np.cumsum([0, *(column["width"] for column in columns)]), set()
    for name, value in attributes.items():
        if (at := _position(str(name), [column["column"] for column in columns])) in seen:
            raise InputError(f"The attribute {columns[at]['column']!r} is given twice. Give it once.")
        seen.add(at)
        features[:, starts[at] : starts[at + 1]] = _encoded(columns[at], value)
    return features


def _columns(encoding: Mapping[str, Any], width: int) -> list[dict[str, Any]]:
    if "columns" not in encoding:
        return [{"column": MATRIX, "kind": "vector", "width": width, "state": {"width": width}}]
    saved_attributes(encoding, ())  # refuses an encoding of a later release
    return encoding["columns"]


def _position(name: str, names: list[str]) -> int:
    alike = [each for each in names if column_key(each) == column_key(name)]
    if name not in names and len(alike) != 1:
        raise unknown("attribute", name, names)
    return names.index(name if name in names else alike[0])


def _encoded(column: Mapping[str, Any], value: Any) -> Floats:
    name, kind = column["column"], column["kind"]
    cell = value.tolist() if hasattr(value, "tolist") else value
    is_list = isinstance(cell, list | tuple | set)
    items = list(cell) if is_list else [cell]
    if (is_list and kind not in ("list", "vector")) or any(isinstance(x, Mapping | list | tuple | set) for x in items):
        raise InputError(f"The attribute {name!r} is of the kind {kind}; got {shown(value)}.")
    # As text, a value is read just as a cell of a table is.
    texts = pa.array([None if item is None else str(item) for item in items], pa.string())
    cells = pa.ListArray.from_arrays([0, len(texts)], texts) if is_list else texts
    table = Table(pa.table({name: cells}), LABEL, lambda _: repr(name))
    block, _ = ENCODERS[kind].encode(AttributeColumn(table, name), column["state"])
    if not sp.issparse(block):
        return block
    if not block.nnz and value is not None:
        message = f"The attribute {name!r} adds nothing, as training saw no word or value of {shown(value)}."
        warnings.warn(message, HvgaeWarning, stacklevel=2)
    return block.toarray()
