"""Which of a sheet's first rows is its header."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dgl_hvgae.readers.table import column_key

ROWS_SEARCHED = 50


class Header(NamedTuple):
    """Of two headers, the greater is the likelier."""

    wanted_found: int
    has_columns: bool
    rows_that_fit: float
    width: int
    position: int


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header | None:
    """The first row with the most `wanted` names, or else the first that is as full as the rows below it."""
    filled = {position: count for position, row in enumerate(rows) if (count := sum(bool(c.strip()) for c in row))}
    if not filled:
        return None
    keys = {column_key(name) for name in wanted}
    found = {position: len(keys.intersection(map(column_key, rows[position]))) for position in filled}
    position = max(found, key=found.__getitem__)
    if not found[position]:
        usual = Counter(reversed(filled.values())).most_common(1)[0][0]
        position = next(at for at, count in filled.items() if count >= min(usual, max(2, 0.6 * usual)))
    width = len(rows[position])
    below = [len(rows[at]) == width for at in filled if at >= position]
    return Header(found[position], width > 1, round(sum(below) / len(filled), 1), width, position)
