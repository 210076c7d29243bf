"""Tells head, relation and tail from other files of three columns without a header, such as user, item and rating."""

import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers.table import Table, as_mask, listed

WHOLE_NUMBER = r"^\s*-?\d+\s*$"
NUMBER_OR_DATE = r"^\s*-?\d[\d.,/: TZ+-]*$"
FEW_RELATIONS = 50
FEW_VERBS = 5  # too few to be the items that users rate or count
MOST_RATING_STEPS = 21


def refuse_other_than_triples(table: Table, is_part: bool) -> None:
    """Raises InputError unless the outer columns hold nodes of one kind and the middle one holds relations."""
    heads, relations, tails = (table.filled(name).unique() for name in table.names)
    problem = _evidence_against(heads, relations, tails, len(table), is_part)
    if problem is not None:
        first = [table.text(name)[0].as_py() for name in table.names]
        raise InputError(
            f"{table.label}: there is no header, and rows like {listed(first)} do not look like head, relation and "
            f"tail, since {problem}. Add a header such as `source target weight` or `head relation tail`, "
            "or list the `columns` in a graph.yaml."
        )


def _evidence_against(heads: pa.Array, relations: pa.Array, tails: pa.Array, rows: int, is_part: bool) -> str | None:
    """Each array holds a column's distinct values. A small part of a split shares few nodes between its ends."""
    shared = _share(pc.is_in(tails, heads)) * len(tails) / max(len(heads), len(tails))
    has_verbs = len(relations) <= FEW_VERBS and _are(relations, r"^\D+$")
    if has_verbs and MOST_RATING_STEPS < len(tails) < 0.8 * rows and _are(tails, WHOLE_NUMBER):
        return None  # numbered items, which unlike times come again
    has_numeric_tails = _are(tails, NUMBER_OR_DATE)
    if has_numeric_tails and not (_are(heads, WHOLE_NUMBER) and _are(tails, WHOLE_NUMBER)) and shared < 0.5:
        return "the third column holds numbers or dates"
    if _are(relations, WHOLE_NUMBER):
        is_few = len(relations) <= max(min(len(heads), len(tails)) / 2, 1)
        return None if is_few and (is_part or shared >= 0.5) else "the second column holds numbers like those of nodes"
    if shared >= 0.5:
        return None
    if has_numeric_tails and shared < 0.1 and _are(relations, r"\d"):
        return "the third column holds numbers"
    is_few = len(relations) <= FEW_RELATIONS or shared >= 0.05 or is_part
    is_fewer = len(relations) <= max(len(tails), 3) or (shared >= 0.1 and not has_numeric_tails)
    return None if is_few and is_fewer else f"the second column has {len(relations):,} different values"


def _are(values: pa.Array, pattern: str) -> bool:
    return _share(pc.match_substring_regex(values, pattern)) > 0.9


def _share(flags: pa.Array) -> float:
    return float(as_mask(flags).mean())
