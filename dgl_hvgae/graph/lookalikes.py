"""Ids that differ as text, but not to the eye or to a spreadsheet."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.memo import remembered
from dgl_hvgae.graph.nodes import Nodes

Text: TypeAlias = pa.Array | pa.ChunkedArray


def as_seen(ids: Text) -> Text:
    """The same for ids that only outer spaces, a no-break space or the encoding of an accent tell apart."""
    if not pc.all(pc.string_is_ascii(ids)).as_py():
        # NFD, because pyarrow's NFC does not compose up to release 25.
        ids = pc.replace_substring(pc.utf8_normalize(ids, "NFD"), "\xa0", " ")
    return pc.utf8_trim_whitespace(ids)


def rows_as_seen(nodes: Nodes, ids: Text, rows: Ints) -> Ints:
    """`rows`, where an id with none (-1) that looks the same as exactly one node's now has that node's."""
    unknown = np.flatnonzero(rows < 0)
    if len(unknown):
        rows = rows.copy()
        rows[unknown] = only_rows(as_seen, nodes, as_seen(ids.take(unknown)))
    return rows


def near_miss(nodes: Nodes, value: str) -> str | None:
    """A hint, if one node's id is `value` but for what a spreadsheet or a typist changes."""
    row = only_rows(_loosely, nodes, _loosely(pa.array([value])))[0]
    return None if row < 0 else f"Did you mean {nodes.ids[row].as_py()!r}? Ids are compared as text."


def same_numbers(nodes: Nodes, ids: pa.Array) -> Ints:
    """For each id that is a whole number, the row of the one node with that number, as in 007, 7 and 7.0. Or -1."""
    rows = np.full(len(ids), -1)
    numbers = np.flatnonzero(pc.match_substring_regex(ids, r"^\d+(\.0)?$").to_numpy(zero_copy_only=False))
    if len(numbers):
        rows[numbers] = only_rows(_loosely, nodes, _loosely(ids.take(numbers)))
    return rows


def only_rows(respell: Callable[[Text], Text], nodes: Nodes, wanted: Text) -> Ints:
    """The row whose respelled id is each of `wanted`, or -1 where there is none or more than one."""
    forwards, backwards = _respelled(nodes, respell)
    first, last = forwards.rows(wanted), len(nodes) - 1 - backwards.rows(wanted)
    return np.where(first == last, first, -1)


@remembered
def _respelled(nodes: Nodes, respell: Callable[[Text], Text]) -> tuple[Nodes, Nodes]:
    keys = respell(nodes.ids)
    return Nodes(keys), Nodes(keys[::-1])


def _loosely(ids: Text) -> Text:
    """Without case, leading zeros and a last ".0". A regular expression would take ten times as long."""
    ids = pc.utf8_lower(as_seen(ids))
    return pc.utf8_ltrim(pc.if_else(pc.ends_with(ids, ".0"), pc.utf8_slice_codeunits(ids, 0, -2), ids), "0")
