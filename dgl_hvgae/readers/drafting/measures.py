"""The columns of a table of edges that give times and weights."""

import numpy as np

from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.profile import Profile
from dgl_hvgae.readers.time_units import PLAIN, TICKS_A_SECOND, YEARS, time_unit

MOST_MISSING = 0.2
LAST_SECOND = 4.2e9  # in the year 2103


def find_time(profile: Profile, columns: list[str]) -> str | None:
    """The column that dates the rows. Dates go before plain numbers, and names that say so before others."""
    found = {}
    for name in columns:
        if not (words.has_word(name, words.BIOGRAPHY_WORDS) or words.is_id_name(name)) and _is_filled(profile, name):
            is_named = words.has_word(name, words.TIME_WORDS)
            if is_time(profile, name) and (is_named or profile.kind(name) == "date"):
                found[name] = (True, is_named)
            elif is_named and _is_period(profile, name):
                found[name] = (False, is_named)
    return max(found, key=found.__getitem__, default=None)


def is_time(profile: Profile, name: str) -> bool:
    """Whether a column holds dates, or numbers that count from 1970."""
    if (numbers := profile.numbers(name)) is None:
        return profile.kind(name) == "date"
    numbers = numbers[numbers > 0]
    ticks = TICKS_A_SECOND.get(time_unit(numbers) or PLAIN)
    return (
        ticks is not None
        and time_unit(numbers.min(keepdims=True)) == time_unit(numbers)
        and numbers.max() < LAST_SECOND * ticks
    )


def _is_period(profile: Profile, name: str) -> bool:
    """Whether numbers tell when, as `day` or `order_date` does, and not how long, as `watch_time` does."""
    if (numbers := profile.numbers(name)) is None:
        return False
    is_plain = all(word in words.TIME_WORDS for word in words.words(name))
    return is_plain or words.ends_with(name, ("date", "timestamp")) or time_unit(numbers[numbers > 0]) == YEARS


def find_weight(profile: Profile, columns: list[str]) -> str | None:
    """A column of amounts. Most must be above 0, since a weight of 0 or less makes a known negative."""
    for name in columns:
        if words.has_word(name, words.WEIGHT_WORDS) and not words.is_id_name(name) and _is_filled(profile, name):
            numbers = profile.numbers(name)
            if numbers is not None and np.mean(numbers > 0) > 0.5:
                return name
    return None


def _is_filled(profile: Profile, name: str) -> bool:
    return bool(profile.is_missing(name).mean() <= MOST_MISSING)
