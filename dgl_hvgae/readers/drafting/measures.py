"""The columns of a table of edges that give times and weights."""

import numpy as np

from dgl_hvgae.readers.dates import number_seconds
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.drafting.profile import Profile, share_matching
from dgl_hvgae.readers.time_units import SECONDS, YEARS, time_unit

MOST_MISSING = 0.2
DATE = r"\d{1,4}[/.-]\w{1,9}[/.-]\d{1,4}"


def find_time(profile: Profile, columns: list[str], may_be_sparse: bool = False) -> str | None:
    """The column that dates the rows. Dates go before plain numbers, and names that say so before others.

    It must be filled in most rows, unless it `may_be_sparse`, as where only some relations of a table have times.
    """
    found = {}
    for name in columns:
        is_about_node = words.has_word(name, words.BIOGRAPHY_WORDS) or words.is_id_name(name)
        if is_about_node or not (may_be_sparse or _is_filled(profile, name)):
            continue
        is_named = words.has_word(name, words.TIME_WORDS)
        if profile.kind(name) == "date" or (is_named and is_time(profile, name)):
            found[name] = (True, is_named)
        elif is_named and _is_period(profile, name):
            found[name] = (False, is_named)
    return max(found, key=found.__getitem__, default=None)


def is_time(profile: Profile, name: str) -> bool:
    """Whether a column holds dates, or numbers that count from 1970."""
    if (numbers := profile.numbers(name)) is None:  # a few stray cells are left for reading to name
        return profile.kind(name) == "date" or share_matching(profile.distinct_values(name), DATE) > 0.7
    numbers = numbers[numbers > 0]
    if not len(numbers):
        return False
    is_seconds = time_unit(numbers.min(keepdims=True)) == time_unit(numbers) == SECONDS
    return is_seconds or number_seconds(numbers) is not None


def _is_period(profile: Profile, name: str) -> bool:
    """Whether numbers tell when, as `day` or `order_date` does, and not how long, as `watch_time` does."""
    if (numbers := profile.numbers(name)) is None:
        return False
    is_plain = all(word in words.TIME_WORDS for word in words.words(name))
    return is_plain or words.ends_with(name, ("date", "timestamp")) or time_unit(numbers[numbers > 0]) == YEARS


def find_weight(profile: Profile, columns: list[str], may_be_sparse: bool = False) -> str | None:
    """A column of amounts. Most must be above 0, since a weight of 0 or less makes a known negative."""
    for name in columns:
        if (
            words.has_word(name, words.WEIGHT_WORDS)
            and not words.is_id_name(name)
            and (may_be_sparse or _is_filled(profile, name))
        ):
            numbers = profile.numbers(name)
            if numbers is not None and np.sum(numbers > 0) > np.sum(numbers <= 0):
                return name
    return None


def _is_filled(profile: Profile, name: str) -> bool:
    return bool(profile.is_missing(name).mean() <= MOST_MISSING)
