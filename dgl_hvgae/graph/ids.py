"""The one conversion from numbers, text and containers of them to node ids.

An id is text, and text stays exactly as written. Any other value has one spelling, whatever type holds it: 7, 7.0,
`Decimal("7.00")` and `tensor(7)` are all "7", and a UUID is its usual 36 characters.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError

TEXT = pa.large_string()  # a column may pass the 2 GB of pa.string()
UUID_STORAGE = pa.binary(16)

Column = TypeVar("Column", pa.Array, pa.ChunkedArray)


def as_ids(values: Any) -> pa.Array:
    """(N,) ids of the type `TEXT`, with a null for each missing value.

    `values` is one value, any iterable of values, an array, a tensor, a Series, or a table with one column.
    Raises InputError for values that are no ids, and for floats so large that they have lost digits.
    """
    column = _column_of(values)
    if column is None:
        column = _objects_as_ids(list(values) if _is_container(values) else [values])
    elif pa.types.is_floating(column.type) and (rounded := is_rounded(column)).any():
        raise InputError(
            f"The id {column[int(rounded.argmax())].as_py()!r} is a floating-point number too large to keep all its "
            "digits. Give the ids as text or as integers."
        )
    text = as_text(column)
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def as_text(column: Column) -> Column:
    """An Arrow column of any flat type, spelled as ids are. It keeps its chunks, and nulls and NaN become nulls."""
    if column.type == TEXT:
        return column
    if isinstance(column, pa.ChunkedArray):
        return pa.chunked_array([as_text(chunk) for chunk in column.chunks], TEXT)
    if isinstance(column, pa.DictionaryArray):
        return as_text(column.dictionary).take(column.indices)
    if isinstance(column, pa.ExtensionArray):
        return as_text(column.storage)
    if column.type == UUID_STORAGE:
        return _uuids_as_text(column)
    if pa.types.is_floating(column.type):
        return _floats_as_text(column)
    try:
        text = column.cast(TEXT)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise InputError(f"Values of the type {column.type} cannot be ids. Give text or numbers.") from error
    if pa.types.is_decimal(column.type) and column.type.scale:
        return pc.replace_substring_regex(text, r"^(0)E.*$|^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2\3")
    return text


def is_rounded(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """(N,) whether a value is a float so large that neighbouring whole numbers round to it too."""
    if not pa.types.is_floating(column.type):
        return np.zeros(len(column), bool)
    numbers = column.to_numpy(zero_copy_only=False)
    return np.abs(numbers) >= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)


def _floats_as_text(column: pa.Array) -> pa.Array:
    numbers = column.to_numpy(zero_copy_only=False)
    numbers = numbers.astype(np.promote_types(numbers.dtype, np.float32), copy=False)
    is_whole, is_missing = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 2.0**63), np.isnan(numbers)
    whole = pa.array(np.where(is_whole, numbers, 0).astype(np.int64), mask=is_missing).cast(TEXT)
    is_whole |= is_missing
    return whole if is_whole.all() else pc.if_else(is_whole, whole, pa.array(numbers).cast(TEXT))


def _uuids_as_text(column: pa.Array) -> pa.Array:
    encoded = column.dictionary_encode()
    return pa.array([str(uuid.UUID(bytes=raw)) for raw in encoded.dictionary.to_pylist()], TEXT).take(encoded.indices)


def _column_of(values: Any) -> pa.Array | pa.ChunkedArray | None:
    """A typed container as an Arrow column, or None for Python objects."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "detach"):
        values = values.detach().cpu().numpy()
    if hasattr(values, "columns"):
        if len(values.columns) != 1:
            raise InputError(f"The ids are a table of {len(values.columns)} columns. Give one column.")
        return as_ids(values.iloc[:, 0] if hasattr(values, "iloc") else pa.table(values).column(0))
    if isinstance(values, np.ndarray | np.generic):
        if values.size != max(values.shape, default=1) and values.size:
            raise InputError(f"The ids have the shape {values.shape}. Give them in one dimension.")
        # Arrow would cut NumPy's text at a zero byte.
        return _objects_as_ids(values.ravel().tolist()) if values.dtype.kind in "OSUT" else pa.array(values.ravel())
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    if hasattr(values, "dtype") and hasattr(values, "isna") and values.dtype != object:
        try:
            return pa.array(values, from_pandas=True)
        except pa.ArrowException:  # categories of several types
            return None
    return None


def _is_container(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str | bytes | pa.Scalar)


def _objects_as_ids(values: list[Any]) -> pa.Array:
    """Objects of one type are converted together, so that a value's spelling never depends on its neighbours."""
    if len(set(map(type, values))) == 1:
        return _alike_as_ids(values)
    positions = defaultdict(list)
    for position, value in enumerate(values):
        positions[type(value)].append(position)
    if not positions:
        return pa.array([], TEXT)
    pieces = [_alike_as_ids([values[position] for position in group]) for group in positions.values()]
    return pa.concat_arrays(pieces).take(np.argsort(np.concatenate(list(positions.values()))))


def _alike_as_ids(values: list[Any]) -> pa.Array:
    first = values[0]
    if isinstance(first, str):
        return pa.array(values, TEXT)
    if isinstance(first, int | uuid.UUID) and not isinstance(first, bool):
        return pa.array(map(str, values), TEXT)
    if isinstance(first, Decimal):
        digits = [f"{value:f}" if value.is_finite() else None for value in values]
        return pa.array([text.rstrip("0").rstrip(".") if text and "." in text else text for text in digits], TEXT)
    if isinstance(first, pa.Scalar):
        return _objects_as_ids([value.as_py() for value in values])
    if hasattr(first, "shape") and all(np.prod(value.shape) == 1 for value in values):
        return as_ids(np.array([value.item() for value in values] if hasattr(first, "detach") else values))
    if _is_container(first):  # networkx names a grid's nodes by tuples
        return pa.array(map(str, values), TEXT)
    try:
        column = pa.array(values, from_pandas=True)
    except pa.ArrowException:
        return pa.array(map(str, values), TEXT)
    return as_ids(column)
