"""Cells as numbers, dates and lists. A spelling with two meanings is refused, never guessed."""

import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.readers.table import TEXT, Table, as_mask, distinct, shown

# What exports write for a missing value. Ids are never compared with these.
MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "<na>")
NUMBER = r"^[-+]?(([1-9]\d{{0,2}}([{group} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
SHORT_YEAR_FORMATS = [f"%{a}{mark}%{b}{mark}%y" for mark in "/.-" for a, b in ("dm", "md", "db")]


@dataclass(frozen=True)
class Spelling:
    """What graph.yaml says about one table's cells."""

    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()


def is_list(column: pa.ChunkedArray) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_marker(text: pa.Array | pa.ChunkedArray) -> Mask:
    return as_mask(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)).fill_null(""), pa.array(MISSING, TEXT)))


def present_text(table: Table, name: str, spelling: Spelling) -> pa.ChunkedArray:
    """Trimmed text, with nulls for missing values."""
    text = pc.utf8_trim_whitespace(table.text(name))
    missing = is_marker(text) | as_mask(pc.is_in(text, pa.array(spelling.missing, TEXT)))
    return pc.if_else(missing, pa.scalar(None, TEXT), text)


def numbers(table: Table, name: str, spelling: Spelling) -> Floats:
    """float64, with NaN for missing values."""
    column, values = table.column(name), None
    may_group_by_points = column.type == TEXT and (spelling.decimal == "," or table.has_semicolons)
    if not (spelling.missing or may_group_by_points):
        with suppress(pa.ArrowException):
            values = column.cast(pa.float64(), safe=False).to_numpy()
    if values is None:
        marks = (spelling.decimal or ".,") if column.type == TEXT else "."
        readers = [partial(_read_numbers, mark=mark) for mark in marks]
        remedy = 'Write it like 1234.5, or set the `decimal` mark ("," or ".") in graph.yaml.'
        values = _one_reading(table, present_text(table, name, spelling), readers, f"a number in {name!r}", remedy)
    table.refuse(np.isinf(values), lambda row: f"{name!r} is infinite", "Write a finite number.")
    return values


def _one_reading(
    table: Table, text: pa.ChunkedArray, readers: Iterable[Callable[[pa.Array], Floats]], kind: str, remedy: str
) -> Floats:
    """The values by the reader that understands every cell. Two that do must agree."""
    spellings, codes = distinct(text)
    readings = [read(spellings) for read in readers]
    best = min(readings, key=lambda reading: np.isnan(reading).sum())
    unread = np.isnan(best)[codes] & as_mask(text.is_valid())
    table.refuse(unread, lambda row: f"{shown(text[row].as_py())} cannot be read as {kind}", remedy)
    for other in readings:
        if np.array_equal(np.isnan(other), np.isnan(best)):
            differs = (np.nan_to_num(other) != np.nan_to_num(best))[codes]
            table.refuse(differs, lambda row: f"{shown(text[row].as_py())} has two meanings as {kind}", remedy)
    return best[codes]


def _read_numbers(text: pa.Array, mark: str) -> Floats:
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKD"), "−", "-")
    fits = pc.match_substring_regex(text, NUMBER.format(mark=mark, group="," if mark == "." else "."))
    bare = pc.replace_substring(pc.replace_substring_regex(text, rf"[^-+\deE{mark}]", ""), mark, ".")
    return pc.if_else(fits, bare, pa.scalar(None, TEXT)).cast(pa.float64()).to_numpy(zero_copy_only=False)


def moments(table: Table, name: str, spelling: Spelling) -> Floats:
    """Dates as seconds since 1970, in UTC where they name no zone; plain numbers as they are; NaN if missing."""
    column = table.column(name)
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        return _seconds(column)
    if spelling.date_format is None and not spelling.missing:
        with suppress(pa.ArrowException):
            return _seconds(column.cast(TEXT).cast(pa.timestamp("us")))
        with suppress(pa.ArrowException):
            column.cast(pa.float64(), safe=False)
            return numbers(table, name, spelling)
    text = present_text(table, name, spelling)
    example = next((cell.as_py() for cell in text.drop_null()[:1]), "")
    if spelling.date_format is None and re.fullmatch(r"[-+]?\d*[.,]?\d*([eE][-+]?\d+)?", example):
        return numbers(table, name, spelling)
    formats = [spelling.date_format] if spelling.date_format else _date_formats(example)
    remedy = "Write dates like 2024-01-31, or set `date_format` in graph.yaml, like '%d/%m/%Y' for the day first."
    return _one_reading(
        table, text, [partial(_read_dates, form=form) for form in formats], f"a date in {name!r}", remedy
    )


def _seconds(column: pa.ChunkedArray) -> Floats:
    return column.cast(pa.timestamp("us"), safe=False).cast(pa.int64()).to_numpy() / 1e6


def _date_formats(example: str) -> list[str]:
    from pandas.tseries.api import guess_datetime_format

    year_first = re.match(r"\d{4}", example)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when the example contradicts `dayfirst`
        guesses = {guess_datetime_format(example, dayfirst=first and not year_first) for first in (False, True)}
    # "May" is a month's name both in full and cut short.
    found = sorted({form for guess in guesses if guess for form in (guess, guess.replace("%B", "%b"))})
    return ["ISO8601", *(found or SHORT_YEAR_FORMATS)]


def _read_dates(text: pa.Array, form: str) -> Floats:
    import pandas as pd

    try:
        dates = pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=True)
    except (ValueError, re.error):  # the user's format is itself faulty
        return np.full(len(text), np.nan)
    return _seconds(pa.chunked_array([pa.array(dates)]))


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
