"""The ways to read text and numbers as dates. Each gives seconds since 1970 in UTC, with NaN where it does not fit."""

import re
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.strays import bulk
from dgl_hvgae.readers.table import TEXT, as_mask

DAY = 86_400.0
YEAR = 365.25 * DAY
EPOCH = date(1970, 1, 1)
EXCEL_EPOCH = date(1899, 12, 30)
FIRST_SHORT_YEAR = 1950  # as in Windows, a year of two digits lies from 1950 to 2049
# Numbers are taken for dates only if the bulk of them would then lie in these years.
LIKELY_SECONDS = (10 * YEAR, 130 * YEAR)

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NUMBERS = {name[:size]: at for at, name in enumerate(MONTHS, 1) for size in range(3, 10)}
FILLERS = re.compile(r"\b(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b|(?<=\d)(st|nd|rd|th)\b|\b(of|at)\b")
DAY_AND_CLOCK = (
    r"(?i)^(?P<day>.*?)(?:[\s,_:]+|T)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?\s*(?:(?P<sign>[+-])(?P<zone>\d\d?):?(?P<zone_minute>\d\d)?)?"
    r"(?P<year>\s\d{4})?$"
)
# Rarer ways to write a time of day, and how DAY_AND_CLOCK takes each.
CLOCK_RESPELLINGS = {
    r"(?i)^(\d\d?:\d\d(?::\d\d)?(?:\s*[ap]m)?),?\s+(\d+[./-]\w+[./-]\d+)$": r"\2 \1",  # 21:05 31/01/2024
    r"^(\d{8})[ _-](\d\d)(\d\d)(\d\d)$": r"\1 \2:\3:\4",  # 20240131 210500
    r"(\d{4},? \d\d?)\.(\d\d)\.(\d\d)$": r"\1:\2:\3",  # 31.01.2024 21.05.00
    r"( \d\d?)h(\d\d)$": r"\1:\2",  # 21h05
    r"(?i)( \d\d?) ?([ap]m)$": r"\1:00 \2",  # 9 PM
    r"([+-]\d{4}) (?:[A-Z]{3,5}|\(.*\))$": r"\1",  # Go and JavaScript name the zone after its offset
}
CELLS_SAMPLED = 1000
# The fields of a day, by their kinds: Y is a year of four digits, M a month's name, and n one or two digits.
FIELD_ORDERS = {"Ynn": "ymd", "YMn": "ymd", "nMY": "dmy", "MnY": "mdy", "nMn": "dmy", "Mnn": "mdy"}
FIELD_ORDERS |= {"Yn": "ym", "YM": "ym", "nY": "my", "MY": "my"}
NUMERIC_ORDERS = ("dmy", "mdy", "ymd")


def as_seconds(column: pa.Array | pa.ChunkedArray) -> Floats:
    micros = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return micros.to_numpy(zero_copy_only=False) / 1e6


def iso_seconds(column: pa.ChunkedArray) -> Floats | None:
    """The fast path: a column of ISO 8601 in which all cells name a zone, or none does."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowException):
            column[:100].cast(kind)  # a failed cast costs as much as the whole column
            return as_seconds(column.cast(kind))
    return None


def text_readings(text: pa.Array) -> list[Floats]:
    """The cells with the day first, with the month first and, where it is plausible, with a short year first."""
    text = pc.utf8_normalize(text, "NFKC") if not pc.all(pc.string_is_ascii(text)).as_py() else text
    days, clock = _day_and_clock(text)
    encoded = days.fill_null("").dictionary_encode()
    spellings, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    fields = [_fields(spelling) for spelling in spellings]
    readings = [np.array([_day(*each, order) for each in fields], float)[codes] + clock for order in NUMERIC_ORDERS]
    unread = np.isnan(readings).all(axis=0) & as_mask(pc.match_substring_regex(text, r"^\d{4}-?\d\d-?\d\dT"))
    if unread.any():
        compact = formatted_seconds(text.filter(unread), "ISO8601")
        for reading in readings:
            reading[unread] = compact
    # 31.01.24 could be in 2031. That reading is dropped where it scatters the dates over far more years.
    spans = [np.ptp(known) if len(known := reading[~np.isnan(reading)]) else np.inf for reading in readings]
    return readings[:2] if spans[2] > max(10 * YEAR, 2 * min(spans[:2])) else readings


def formatted_seconds(text: pa.Array, form: str) -> Floats:
    """The cells by a format of `strptime`."""
    import pandas as pd

    try:
        dates = pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=True)
    except (ValueError, re.error):  # the user's format is itself faulty
        return np.full(len(text), np.nan)
    if "%y" in form:
        dates = dates.where(dates.dt.year < FIRST_SHORT_YEAR + 100, dates - pd.DateOffset(years=100))
    return as_seconds(pa.array(dates.dt.tz_localize(None)))


def serial_seconds(numbers: Floats) -> Floats:
    """Excel's date serials, which count days, rounded to the millisecond as Excel rounds them."""
    return np.round((numbers - (EPOCH - EXCEL_EPOCH).days) * DAY, 3)


def is_likely(seconds: Floats) -> bool:
    known = seconds[~np.isnan(seconds)]
    return bool(len(known) and LIKELY_SECONDS[0] <= known.min() and known.max() <= LIKELY_SECONDS[1])


def number_seconds(numbers: Floats) -> Floats | None:
    """Numbers that can only be dates: 20240131, 20240131090500, 12.2023, or thousandths of seconds since 1970.

    Their bulk decides. A placeholder far from it, such as 0 or 99991231, becomes a date that is as far from the rest.
    """
    known = ~np.isnan(numbers)
    values = numbers[known]
    if not len(values) or (seconds := _in_unit_of(bulk(values), values)) is None or np.isnan(seconds).any():
        return None
    # These are no placeholders: one column may hold milliseconds for this relation and seconds for another.
    if np.any((LIKELY_SECONDS[0] <= values) & (values <= LIKELY_SECONDS[1])):
        return None
    result = numbers.copy()
    result[known] = seconds
    return result


def _in_unit_of(usual: Floats, values: Floats) -> Floats | None:
    """The `values` in seconds, if the `usual` ones among them have the size of dates."""
    low, high = usual.min(), usual.max()
    if low >= 1900e4 and high < 2100e4:
        return _with_placeholders(_packed_days(values), values / 1e4)
    if padding := next((scale for scale in (1, 100) if 1900e10 <= low * scale <= high * scale < 2100e10), None):
        days, clock = np.divmod(values * padding, 1e6)
        hour, minute, second = clock // 1e4, clock // 100 % 100, clock % 100
        is_clock = (hour < 24) & (minute < 60) & (second < 61)
        seconds = _packed_days(days) + np.where(is_clock, (hour * 60 + minute) * 60 + second, np.nan)
        return _with_placeholders(seconds, days / 1e4)
    if low >= 0 and high < 13:
        years = np.round(values % 1 * 1e4, 6)
        if 1900 <= (most := bulk(years)).min() and most.max() < 2100 and (most % 100).any():  # noqa: SIM300
            seconds = _packed_days(years * 1e4 + values // 1 * 100 + 1) + np.where(years % 1, np.nan, 0)
            return _with_placeholders(seconds, years)
    scale = next((scale for scale in (1e3, 1e6, 1e9) if is_likely(np.array([low, high]) / scale)), None)
    return None if scale is None else values / scale


def _with_placeholders(seconds: Floats, years: Floats) -> Floats:
    """A number in a far year that names no day, such as 0 or 99999999, becomes the calendar's first or last."""
    is_unread = np.isnan(seconds)
    seconds[is_unread & (years < 1900)] = _seconds_of(1, 1, 1)
    seconds[is_unread & (years >= 2100)] = _seconds_of(9999, 12, 31)
    return seconds


def _packed_days(numbers: Floats) -> Floats:
    """Numbers like 20240131."""
    if (numbers % 1).any():
        return np.full(len(numbers), np.nan)
    encoded = pa.array(numbers.clip(0, 1e8).astype(np.int64)).dictionary_encode()
    days = [_seconds_of(n // 10_000, n // 100 % 100, n % 100) for n in encoded.dictionary.to_pylist()]
    return np.array(days)[encoded.indices.to_numpy()]


def _day_and_clock(text: pa.Array) -> tuple[pa.Array, Floats]:
    """Each cell's day as text, and its time of day in seconds, less the offset of its zone."""
    for pattern, replacement in CLOCK_RESPELLINGS.items():
        if as_mask(pc.match_substring_regex(text[:CELLS_SAMPLED], pattern)).any():
            text = pc.replace_substring_regex(text, pattern, replacement)
    parts = pc.extract_regex(text, DAY_AND_CLOCK)
    has_clock = parts.is_valid()

    def number(name: str) -> Floats:
        digits = pc.replace_substring(parts.field(name), ",", ".")
        return pc.if_else(pc.equal(digits, ""), "0", digits).fill_null("0").cast(pa.float64()).to_numpy()

    hour, minute, second = map(number, ("hour", "minute", "second"))
    half = pc.utf8_lower(parts.field("half"))
    is_am, is_pm = as_mask(pc.equal(half, "a")), as_mask(pc.equal(half, "p"))
    is_valid = (hour < np.where(is_am, 13, 24)) & (minute < 60) & (second < 61)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    offset = (number("zone") * 60 + number("zone_minute")) * np.where(
        as_mask(pc.equal(parts.field("sign"), "-")), -1, 1
    )
    clock = np.where(is_valid, (hour * 60 + minute - offset) * 60 + second, np.nan)
    day = pc.binary_join_element_wise(parts.field("day"), parts.field("year"), pa.scalar("", TEXT))
    return pc.if_else(has_clock, day, text), np.where(as_mask(has_clock), clock, 0)


def _fields(spelling: str) -> tuple[str, list[str]]:
    """The kinds of a day's fields, as in FIELD_ORDERS, and the fields."""
    if re.fullmatch(r"(19|20)\d{6}", spelling):
        return "Ynn", [spelling[:4], spelling[4:6], spelling[6:]]
    words = re.findall(r"[0-9]+|[a-z]+|[^\s,./_年月日-]", FILLERS.sub(" ", spelling[:60].lower()))
    kinds = (
        "M" if word in MONTH_NUMBERS else {1: "n", 2: "n", 4: "Y"}.get(len(word), "?") if word.isdecimal() else "?"
        for word in words
    )
    return "".join(kinds), words


def _day(kinds: str, words: list[str], numeric_order: str) -> float:
    order = numeric_order if kinds in ("nnY", "nnn") else FIELD_ORDERS.get(kinds)
    if order is None:
        return np.nan
    field = dict(zip(order, words, strict=True))
    if len(field["y"]) == 1 or len(field.get("d", "")) > 2:
        return np.nan
    year = int(field["y"])
    if len(field["y"]) == 2:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    return _seconds_of(year, MONTH_NUMBERS.get(field["m"]) or int(field["m"]), int(field.get("d", 1)))


def _seconds_of(year: int, month: int, day: int) -> float:
    try:
        return (date(year, month, day) - EPOCH).days * DAY
    except ValueError:
        return np.nan
