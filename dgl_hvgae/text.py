"""Users' text on a terminal. Cheap to import."""

import re


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, so that an id cannot move the cursor or recolour the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: found[0] if found[0] in keep else repr(found[0])[1:-1], text)
