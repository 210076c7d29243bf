"""The likely kind of a column that no one has described."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import values
from dgl_hvgae.readers.attributes.encoding import Attribute
from dgl_hvgae.readers.table import Table, as_mask

LIST_SEPARATORS = "|;"
VECTOR = r"^\[\s*[-+.\deE]+([,\s]+[-+.\deE]+)+\s*\]$"
SAMPLE_CELLS = 2000
ENCODED_BYTES = r"^[[:graph:]]{100}"


def guess_attribute(table: Table, name: str) -> Attribute | None:
    """None for a column that tells nothing: one that is empty or constant, or holds codes that do not repeat."""
    column = table.column(name)
    if values.is_list(column):
        entry = column.type.value_type
        return Attribute(name, "vector" if pa.types.is_floating(entry) or pa.types.is_integer(entry) else "list")
    if pa.types.is_temporal(column.type):
        return (
            Attribute(name, "date")
            if isinstance(column.type, pa.TimestampType) or pa.types.is_date(column.type)
            else None
        )
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return None
    text = values.present_text(table, name, values.Spelling()).drop_null()
    if not len(text) or pc.all(pc.equal(text, text[0])).as_py():
        return None
    if _share(text, r"^0\d+$") == 0 and (kind := _scalar_kind(_sample(text))):
        return Attribute(name, kind)
    if _share(text, VECTOR) == 1:
        return Attribute(name, "vector")
    for separator in LIST_SEPARATORS:
        if _share(text, f"[{separator}]") < 0.25:
            continue
        items = pc.utf8_trim_whitespace(pc.list_flatten(pc.split_pattern(text, separator)))
        if pc.count_distinct(items).as_py() <= 0.7 * len(items):
            return Attribute(name, "list", {"separator": separator})
    kinds = pc.count_distinct(text).as_py()
    has_words = _share(text, r"\pL.*\s|\s.*\pL|\p{Han}") >= 0.3
    if kinds <= (0.5 if has_words else 0.8) * len(text) and _share(text, ENCODED_BYTES) < 0.5:
        return Attribute(name, "category")
    return Attribute(name, "text") if has_words else None


def _scalar_kind(text: pa.ChunkedArray) -> str | None:
    if _share(text, r"\d") < 1:
        return None
    for kind, read in (("number", values.numbers), ("date", values.moments)):
        with suppress(InputError):
            read(Table(pa.table({kind: text}), "A sample"), kind, values.Spelling())
            return kind
    # A spelling with two meanings keeps its kind, so that reading it asks the user which is meant.
    if _share(text, r"^\d{1,2}[/.-]\d{1,2}[/.-](\d\d|\d{4})\b") == 1:
        return "date"
    return "number" if _share(text, r"^-?\d{1,3}([.,]\d{3})?$") == 1 else None


def _share(text: pa.ChunkedArray, pattern: str) -> float:
    return float(as_mask(pc.match_substring_regex(_sample(text), pattern)).mean())


def _sample(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return text.take(np.arange(0, len(text), -(-len(text) // SAMPLE_CELLS)))
