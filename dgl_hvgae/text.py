"""Users' text and times on a terminal. Cheap to import."""

import re
from datetime import datetime, timedelta

DATES = 1e8, 1e10  # times in this range are taken for seconds since 1970, from 1973 on
SPELLED = -62_135_596_800, 253_402_300_800  # the seconds of the years 1 to 9999


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, so that an id cannot move the cursor or recolour the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: found[0] if found[0] in keep else repr(found[0])[1:-1], text)


def moment_text(moment: float, is_date: bool = False) -> str:
    """A time as a date in UTC if it `is_date` or has the size of one, and otherwise as a number."""
    low, high = SPELLED if is_date else DATES
    if low <= moment < high:
        date = datetime(1970, 1, 1) + timedelta(seconds=float(moment))
        return date.isoformat(" ", "minutes").removesuffix(" 00:00")
    return f"{moment:.15g}"
