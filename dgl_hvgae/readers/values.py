"""Cells as numbers, dates and lists. A spelling with two meanings is refused, never guessed."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.readers import dates
from dgl_hvgae.readers.table import TEXT, Table, as_mask, column_key, distinct, shown

# What exports write for a missing value. Ids are never compared with these.
MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "<na>")
NUMBER = r"^[-+]?(([1-9]\d{{0,2}}([{group} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
NUMERAL = r"^[-+]?\d*[.,]?\d*([eE][-+]?\d+)?$"
SHORT_MONTHS = r"^((19|20)\d\d\.(0?[1-9]|1[0-2])|(0[1-9]|1[0-2])\.\d\d)$"
CELLS_SAMPLED = 10_000
# The values of `date_format` that are no format of strptime.
PLAIN_NUMBERS, EXCEL_SERIALS = "number", "excel"
DATE_REMEDY = "Write dates like 2024-01-31, or set `date_format` in graph.yaml, like '%d/%m/%Y' for the day first."


@dataclass(frozen=True)
class Spelling:
    """What graph.yaml says about one table's cells, and what its columns have shown."""

    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    # What each column proves to be, such as dates with the day first. Reading fills it in.
    found: dict[str, str] = field(default_factory=dict, compare=False)
    # The findings of the table that these rows are added to. A few rows may prove nothing by themselves.
    earlier: Mapping[str, str] = field(default_factory=dict, compare=False)

    def record(self, key: str, finding: str) -> None:
        """Two findings that differ leave none."""
        self.found[key] = finding if self.found.get(key, finding) == finding else ""


def is_list(column: pa.ChunkedArray) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_marker(text: pa.Array | pa.ChunkedArray) -> Mask:
    return as_mask(pc.is_in(pc.ascii_lower(pc.utf8_trim_whitespace(text)).fill_null(""), pa.array(MISSING, TEXT)))


def present_text(table: Table, name: str, spelling: Spelling) -> pa.ChunkedArray:
    """Trimmed text, with nulls for missing values."""
    text = pc.utf8_trim_whitespace(table.text(name))
    missing = is_marker(text) | as_mask(pc.is_in(text, pa.array(spelling.missing, TEXT)))
    return pc.if_else(missing, pa.scalar(None, TEXT), text)


def numbers(table: Table, name: str, spelling: Spelling) -> Floats:
    """float64, with NaN for missing values."""
    column, values, key = table.column(name), None, f"decimal mark of {column_key(name)}"
    has_commas = (spelling.decimal or spelling.earlier.get(key)) == "," or table.has_decimal_commas
    if not (spelling.missing or (column.type == TEXT and has_commas)):
        values = _plain_numbers(column)
    if values is not None and column.type == TEXT and np.any(np.modf(values[:CELLS_SAMPLED])[0] > 0):
        spelling.record(key, ".")
    if values is None:
        marks = (spelling.decimal or ".,") if column.type == TEXT else "."
        typed = table.typed_numbers.get(str(table.find(name)))
        values = _one_reading(
            table,
            present_text(table, name, spelling),
            lambda text: {mark: _read_numbers(_without_unit(text), mark, typed) for mark in marks},
            (spelling, key),
            f"a number in {name!r}",
            'Write it like 1234.5, or set the `decimal` mark ("," or ".") in graph.yaml.',
        )
    table.refuse(np.isinf(values), lambda row: f"{name!r} is infinite", "Write a finite number.")
    return values


def _plain_numbers(column: pa.ChunkedArray) -> Floats | None:
    try:
        column[:100].cast(pa.float64(), safe=False)  # a failed cast costs as much as the whole column
        return column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException:
        return None


def _one_reading(
    table: Table,
    text: pa.ChunkedArray,
    read: Callable[[pa.Array], Mapping[str, Floats]],
    record: tuple[Spelling, str],
    kind: str,
    remedy: str,
) -> Floats:
    """The values by the reading that understands every cell. Two that do must agree, unless one is on `record`."""
    (spellings, codes), (spelling, key) = distinct(text), record
    readings = read(spellings)
    gaps = {name: np.isnan(reading).sum() for name, reading in readings.items()}
    fitting = [name for name in readings if gaps[name] == min(gaps.values())]
    if spelling.earlier.get(key) in fitting:
        fitting = [spelling.earlier[key]]
    elif len(fitting) < len(readings):
        spelling.record(key, fitting[0])
    best = readings[fitting[0]]
    unread = np.isnan(best)[codes] & as_mask(text.is_valid())
    table.refuse(unread, lambda row: f"{shown(text[row].as_py())} cannot be read as {kind}", remedy)
    for other in map(readings.__getitem__, fitting):
        if np.array_equal(np.isnan(other), np.isnan(best)):
            differs = (np.nan_to_num(other) != np.nan_to_num(best))[codes]
            table.refuse(differs, lambda row: f"{shown(text[row].as_py())} has two meanings as {kind}", remedy)
    return best[codes]


def _without_unit(text: pa.Array) -> pa.Array:
    """The cells without their currency sign, if all that have one have the same."""
    signs = pc.extract_regex(text, r"(?P<sign>\p{Sc})").drop_null().field("sign").unique()
    if len(signs) != 1:
        return text
    return pc.replace_substring_regex(text, r"^([-+−]?)\p{Sc}\pZ*|\pZ*\p{Sc}$", r"\1")


def _read_numbers(text: pa.Array, mark: str, typed: pa.Array | None = None) -> Floats:
    """The cells with `mark` as the decimal mark, apart from those in `typed`, which have a point."""
    plain = pc.replace_substring(pc.utf8_normalize(text, "NFKD"), "−", "-")
    fits = pc.match_substring_regex(plain, NUMBER.format(mark=mark, group="," if mark == "." else "."))
    bare = pc.replace_substring(pc.replace_substring_regex(plain, rf"[^-+\deE{mark}]", ""), mark, ".")
    values = pc.if_else(fits, bare, pa.scalar(None, TEXT))
    if typed is not None:
        values = pc.if_else(pc.is_in(text, typed), text, values)
    return values.cast(pa.float64()).to_numpy(zero_copy_only=False)


def moments(table: Table, name: str, spelling: Spelling) -> Floats:
    """Dates as seconds since 1970, in UTC where they name no zone; plain numbers as they are; NaN if missing."""
    column, form = table.column(name), spelling.date_format
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        return dates.as_seconds(column)
    if form == PLAIN_NUMBERS:
        return numbers(table, name, spelling)
    if form is None and not spelling.missing:
        if column.type == TEXT and (seconds := dates.iso_seconds(column)) is not None:
            return seconds
        if _plain_numbers(column) is not None:
            return _number_moments(table, name, spelling)
    text = present_text(table, name, spelling)
    if form is None and all(_are_numerals(cells) for cells in (text[:CELLS_SAMPLED], text)):
        return _number_moments(table, name, spelling)
    record = spelling, f"date order of {column_key(name)}"
    return _one_reading(table, text, partial(_dates_by_order, form=form), record, f"a date in {name!r}", DATE_REMEDY)


def _are_numerals(text: pa.ChunkedArray) -> bool:
    return pc.all(pc.match_substring_regex(text, NUMERAL), min_count=0).as_py()


def _dates_by_order(text: pa.Array, form: str | None) -> dict[str, Floats]:
    return dict(zip(dates.NUMERIC_ORDERS, _date_readings(text, form), strict=False))


def _date_readings(text: pa.Array, form: str | None) -> list[Floats]:
    if form not in (None, EXCEL_SERIALS):
        # A workbook's date cells come as ISO 8601, whatever the format of the text cells beside them.
        stated = dates.formatted_seconds(text, str(form))
        is_typed = np.isnan(stated) & as_mask(pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d(T|$)"))
        if is_typed.any() and not str(form).startswith("%Y-%d"):
            return [np.where(is_typed, dates.formatted_seconds(text, "ISO8601"), stated)]
        return [stated]
    # A cell that has lost its date format shows its serial.
    serials = dates.serial_seconds(_read_numbers(pc.replace_substring(text, ",", "."), "."))
    if form is None and not dates.is_likely(serials):
        return dates.text_readings(text)
    return [np.where(np.isnan(serials), reading, serials) for reading in dates.text_readings(text)]


def _number_moments(table: Table, name: str, spelling: Spelling) -> Floats:
    """A column of numerals: dates where they can be nothing else, and otherwise the numbers as they are."""
    key = f"numerals of {column_key(name)}"
    if spelling.earlier.get(key) == PLAIN_NUMBERS:
        return numbers(table, name, spelling)
    first = pc.utf8_trim_whitespace(replace(table, cells=table.cells[:CELLS_SAMPLED]).text(name))
    first = first.filter(~is_marker(first))
    if len(first) and as_mask(pc.match_substring_regex(first, SHORT_MONTHS)).all():
        # As decimals, 2024.10 would come before 2024.9, and 01.24 before 12.23.
        cells = table.text(name)
        table.refuse(
            as_mask(pc.match_substring_regex(cells, r"^\s*0\d\.|\d{4}\.[01]\d\s*$")),
            lambda row: f"{shown(cells[row].as_py())} in {name!r} could be a month or a plain number",
            f"Write months like 2024-01, or set `date_format` in graph.yaml to '%Y.%m', '%m.%y' or '{PLAIN_NUMBERS}'.",
        )
    values = numbers(table, name, spelling)
    seconds = dates.number_seconds(values)
    # A counter can have the size of Excel's serials, and its order is the same, so only the name tells them apart.
    if seconds is None and re.search(r"(?i)(?<!up)date", name) and dates.is_likely(dates.serial_seconds(values)):
        seconds = dates.serial_seconds(values)
    if not np.isnan(values).all():
        spelling.record(key, PLAIN_NUMBERS if seconds is None else "dates")
    return values if seconds is None else seconds


def items(table: Table, name: str, separator: str | None) -> tuple[pa.Array, Ints]:
    """Every item of a column of lists, and the row that it came from. With no separator, a cell is one item."""
    column = table.column(name)
    if not is_list(column):
        column = table.text(name)
        if separator is None:
            return column.combine_chunks(), np.arange(len(table))
        lists = pc.split_pattern(column, separator).combine_chunks()
        return pc.utf8_trim_whitespace(lists.flatten()), parent_rows(lists)
    lists = column.combine_chunks()
    return Table(pa.table({name: lists.flatten()}), table.label).text(name).combine_chunks(), parent_rows(lists)


def parent_rows(lists: pa.Array) -> Ints:
    return np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
