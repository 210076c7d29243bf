"""The `positive` rule of graph.yaml, which tells a table's links from its known negatives."""

from dataclasses import dataclass
from math import inf, isfinite, nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.arrays import Mask
from dgl_hvgae.graph.ids import TEXT, as_ids
from dgl_hvgae.readers import values
from dgl_hvgae.readers.settings import Setting
from dgl_hvgae.readers.table import Table, as_mask, counted, distinct, listed

KEYS = ("column", "min", "max", "in", "unrated")


@dataclass(frozen=True)
class PositiveRule:
    """A row is a link if its cell in `column` is one of `among`, or else lies from `low` to `high`."""

    column: str
    among: tuple[str, ...] = ()
    low: float = -inf
    high: float = inf
    unrated: tuple[float, ...] = ()  # numbers that stand for no rating, as a blank cell does

    def negatives(self, table: Table, spelling: values.Spelling, notes: list[str]) -> Mask:
        """(rows,) which rows fail the rule. A row with no rating is an interaction with no verdict, so a link."""
        if self.among:
            return ~self._is_among(table, notes)
        numbers = values.numbers(table, self.column, spelling)
        if pa.types.is_float32(table.column(self.column).type):
            numbers = numbers.astype(np.float32)  # so that a stored 0.7 is not below `min: 0.7`
        is_rated = ~(np.isnan(numbers) | np.isin(numbers, self.unrated))
        if unrated := np.count_nonzero(~is_rated):
            notes.append(f"{table.label}: counted {counted(unrated, 'row')} with no {self.column!r} among the links.")
        return is_rated & ((numbers < self.low) | (numbers > self.high))

    def _is_among(self, table: Table, notes: list[str]) -> Mask:
        spellings, codes = distinct(table.text(self.column))
        found, wanted = as_labels(spellings), as_labels(pa.array(self.among, TEXT))
        if absent := [self.among[at] for at in np.flatnonzero(~as_mask(pc.is_in(wanted, found))) if self.among[at]]:
            notes.append(
                f"{table.label}: `positive` lists {listed(absent)}, which {self.column!r} never holds. "
                f"It holds {listed(spellings.drop_null()[:9].to_pylist())}."
            )
        return as_mask(pc.is_in(found, wanted))[codes]


def as_labels(text: pa.Array) -> pa.Array:
    """Labels in the form in which they are compared: without case, outer spaces, or the `.0` of a whole number."""
    tidy = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text.fill_null(""), "NFKD")))
    return pc.replace_substring_regex(tidy, r"^\+?(-?\d+)([.,]0{1,2})?$", r"\1")


def parse_positive(setting: Setting) -> PositiveRule:
    setting.entries(KEYS, ("column",))
    column, has_range = setting["column"].text(), bool(setting["min"] or setting["max"])
    if has_range == bool(setting["in"].each()) or (setting["unrated"] and not has_range):
        setting.fail("`positive` needs either `min` or `max` (and perhaps `unrated`), or else a list `in`.")
    if not has_range:
        return PositiveRule(column, tuple(map(scalar_text, setting["in"].each())))
    low, high = (_number(setting[key]) if setting[key] else bound for key, bound in (("min", -inf), ("max", inf)))
    if low > high:
        setting["min"].fail(f"`min` is {low:g} and `max` is {high:g}, so no row could be a link.")
    return PositiveRule(column, (), low, high, tuple(map(_number, setting["unrated"].each())))


def scalar_text(setting: Setting) -> str:
    """A cell's value as a setting gives it, which may be text, empty text, or any kind of number."""
    if setting.is_mapping or np.ndim(setting.value):
        return setting.text()
    return as_ids(setting.value)[0].as_py() or ""


def _number(setting: Setting) -> float:
    text = scalar_text(setting)
    try:
        number = float(text)
    except ValueError:
        number = nan
    if not isfinite(number):
        setting.fail(f"{setting.key} must be a number like 3.5, not {text!r}.")
    return number
