"""Numbers, dates and ready vectors."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.readers import limits, values
from dgl_hvgae.readers.attributes.column import AttributeColumn, State
from dgl_hvgae.readers.table import Table, counted


def encode_number(column: AttributeColumn, state: State | None) -> tuple[Floats, State]:
    return _scaled(values.numbers(column.table, column.name, column.spelling), state)


def encode_date(column: AttributeColumn, state: State | None) -> tuple[Floats, State]:
    return _scaled(values.moments(column.table, column.name, column.spelling), state)


def _scaled(numbers: Floats, state: State | None) -> tuple[Floats, State]:
    present = ~np.isnan(numbers)
    if state is None:
        known = numbers[present] if present.any() else np.zeros(1)
        low, centre, high = np.quantile(known, [0.25, 0.5, 0.75])
        scale = high - low or np.abs(known - centre).max() or 1.0
        state = {"centre": float(centre), "scale": float(scale), "marks_presence": not present.all()}
    # asinh is linear near the median and logarithmic far from it, so that no outlier drowns the other features.
    with np.errstate(over="ignore"):
        scaled = np.arcsinh(np.nan_to_num((numbers - state["centre"]) / state["scale"]))
    return np.stack([scaled, present] if state["marks_presence"] else [scaled], axis=1), state


def encode_vector(column: AttributeColumn, state: State | None) -> tuple[Floats, State]:
    table, name = column.table, column.name
    lists = table.column(name)
    if not values.is_list(lists):
        bare = pc.utf8_trim(values.present_text(table, name, column.spelling), "[]() \n")
        lists = pc.split_pattern_regex(bare, r"\s*[,;]\s*|\s+")
    lists = lists.combine_chunks()
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    width = state["width"] if state else int(np.bincount(lengths[lengths > 0], minlength=1).argmax())
    table.refuse(
        (lengths > 0) & (lengths != width),
        lambda row: f"{name!r} has {counted(lengths[row], 'number')}, not {width}",
        "Give every vector the same length.",
    )
    limits.check_limit(table.label, len(table) * width, limits.FEATURE_VALUES, "vector entries", "Shorten the vectors.")
    entries = Table(
        pa.table({name: lists.flatten()}),
        table.label,
        lambda entry: table.locate(np.flatnonzero(lengths)[entry // width]),
    )
    vectors = np.zeros((len(table), width), np.float32)
    numbers = finite_features(values.numbers(entries, name, values.Spelling(".")), f"{table.label}, column {name!r}")
    vectors[lengths > 0] = numbers.reshape(np.count_nonzero(lengths), width)
    return vectors, {"width": width}


def finite_features(numbers: Floats, where: str) -> Floats:
    """float32, with 0 for NaN, which stands for a missing value."""
    with np.errstate(over="ignore"):
        numbers = numbers.astype(np.float32)
    if np.isinf(numbers).any():
        raise InputError(f"{where}: a value is infinite or beyond 3e38. Scale the values down.")
    return np.nan_to_num(numbers, copy=False)
