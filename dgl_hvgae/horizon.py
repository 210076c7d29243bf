"""The length of the period that a forecast is about. Cheap to import."""

import math
import re
from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple

from dgl_hvgae.errors import InputError
from dgl_hvgae.text import moment_text

HOUR, DAY, WEEK = 3600, 86_400, 604_800
UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": 60, "second": 1}  # in seconds
SYMBOLS = {"w": WEEK, "d": DAY, "h": HOUR, "min": 60, "s": 1}


class Horizon(NamedTuple):
    """A `length` in seconds if it `is_duration`, and otherwise in the plain numbers of the data's times."""

    length: float
    is_duration: bool

    @classmethod
    def parse(cls, value: Any) -> "Horizon":
        """From text such as `12h`, `30d` or `4 weeks`, a `timedelta`, or a plain number."""
        if isinstance(value, timedelta):
            value = f"{value.total_seconds()!r}s"
        text = str(value).strip().lower() if isinstance(value, str | Real) else ""
        found = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([a-z]*)", text)
        seconds = {"": 1, **SYMBOLS, **UNITS, **{f"{name}s": size for name, size in UNITS.items()}}
        if found and found[2] in seconds and 0 < (length := float(found[1]) * seconds[found[2]]) < math.inf:
            return cls(length, bool(found[2]))
        uneven = " Months and years differ in length, so give them in days." * bool(re.search(r"\d\s*[my]", text))
        raise InputError(
            "The horizon must be above 0, and a duration such as 45min, 12h, 30d or 4w, or a plain number where the "
            f"times are plain numbers; got {value!r}.{uneven}"
        )

    def __str__(self) -> str:
        """As `parse` takes it, with one spelling for each length."""
        if not self.is_duration:
            return f"{self.length:.15g}"
        symbol = next((symbol for symbol in ("d", "h", "min") if self.length % SYMBOLS[symbol] == 0), "s")
        return f"{self.length / SYMBOLS[symbol]:.15g}{symbol}"

    def in_words(self, length: float | None = None) -> str:
        """Such as "30 days": the horizon itself, or another `length` of the same times, rounded."""
        if not self.is_duration:
            return f"{self.length if length is None else length:.4g}"
        names = list(UNITS)[1:]
        if length is None:
            name = next((name for name in names if self.length % UNITS[name] == 0), "second")
            count = self.length / UNITS[name]
        else:
            name = next((name for name in names if length >= UNITS[name]), "second")
            count = round(length / UNITS[name])
        return f"{count:,.15g} {name}{'s' * (count != 1)}"

    def moment(self, time: float) -> str:
        """One of the data's times, as text."""
        if self.is_duration:
            return moment_text(time, is_date=True)
        # Digits far below the horizon's are only rounding.
        return f"{round(time, 6 - math.floor(math.log10(self.length))):.15g}"

    def rounded_down(self, length: float) -> "Horizon":
        """A horizon in the same times that is easy to write, and no longer than `length`."""
        if self.is_duration:
            unit: float = next((size for size in (DAY, HOUR, 60) if length >= size), 1)
        else:
            unit = 1 if length >= 1 else 10 ** math.floor(math.log10(length))
        return self._replace(length=length // unit * unit)
