"""The user's `among` and `exclude` as a filter on lists.

A string is always an id. Only an `os.PathLike` names a file, so that a request made of JSON never can.
"""

import os
import re
import warnings
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dgl_hvgae.api.ids import ENDS, id_rows, is_text_file, pair_columns, remedy
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.arrays import Ints, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.ids import as_ids
from dgl_hvgae.graph.memo import remembered
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.lists import ListFilter

LONG_LIST, LISTS_KEPT = 1000, 4
NOTHING = np.empty(0, np.int64)
FILE_NAME = re.compile(r"\.[a-zA-Z]\w*$")  # by its spelling, as a look at the disk would tell a client what is there


class Found(NamedTuple):
    """What a graph knows of some ids, or of some pairs."""

    keys: Ints  # ascending and distinct: rows, or the `pair_keys` of sources and targets
    unknown: int  # how many were left out
    example: tuple[str, str] | None  # the node type and the first of those ids
    are_pairs: bool = False


def read_filter(data: Dataset, relation: Relation, reverse: bool, among: Any, exclude: Any) -> ListFilter | None:
    """`among` is ids of candidates. So is `exclude`, or else it is (source, target) pairs, whichever end asks."""
    if among is None and exclude is None:
        return None
    allowed = None if among is None else _read("among", data, relation, reverse, among).keys
    barred = Found(NOTHING, 0, None) if exclude is None else _read("exclude", data, relation, reverse, exclude)
    if barred.are_pairs:
        turned = pair_keys(barred.keys & 0xFFFFFFFF, barred.keys >> 32)
        if not data.links[relation].directed:
            return ListFilter(allowed, NOTHING, np.union1d(barred.keys, turned))
        return ListFilter(allowed, NOTHING, np.sort(turned) if reverse else barred.keys)
    candidates = data.shape(relation)[not reverse]
    if allowed is None and 2 * len(barred.keys) > candidates:  # what is left may be few enough to score
        return ListFilter(np.delete(np.arange(candidates), barred.keys), NOTHING, NOTHING)
    return ListFilter(allowed, barred.keys, NOTHING)


def _read(option: str, data: Dataset, relation: Relation, reverse: bool, given: Any) -> Found:
    """Ids that the graph lacks cannot be suggested anyway, so they only get a warning, unless they point to a slip."""
    found = _find(data, relation, reverse, given)
    if found.are_pairs and option == "among":
        raise InputError("among takes ids, and got pairs. To score pairs, use --pairs (predict_pairs in Python).")
    if found.example is None:
        return found
    node_type, value = found.example
    if not len(found.keys) and (option == "among" or isinstance(given, str | os.PathLike)):
        is_file = isinstance(given, str) and FILE_NAME.search(given)
        advice = (
            "Only Python reads a file here, given as a pathlib.Path." if is_file else remedy(data, node_type, value)
        )
        raise InputError(f"The run knows nothing in {option}: there is no {node_type} with the id {value!r}. {advice}")
    message = f"Ids in {option} that the run has never seen, and never suggests: {found.unknown:,}, such as {value!r}."
    warnings.warn(message, HvgaeWarning, stacklevel=5)
    return found


def _find(data: Dataset, relation: Relation, reverse: bool, given: Any) -> Found:
    node_type = relation.ends(reverse)[1]
    if isinstance(given, os.PathLike) or hasattr(given, "columns"):
        from dgl_hvgae.api.id_tables import id_columns

        columns = id_columns(given, data.nodes[node_type], relation, reverse)
        return _look_up(data, relation.ends() if len(columns) > 1 else [node_type], columns, is_text_file(given))
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | list) and not _is_array(given):
        given = list(given)
    if _are_pairs(given):
        return _look_up(data, relation.ends(), [as_ids(column) for column in pair_columns(given)])
    is_numbers = isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "iu"
    ids = given if isinstance(given, list) or is_numbers else as_ids(given)
    if len(ids) < LONG_LIST:
        return _look_up(data, [node_type], [as_ids(ids)])
    # A stock list comes again and again, and comparing it is far quicker than looking it up.
    content, recent = (ids.dtype.str, ids.tobytes()) if is_numbers else ids, _recent(data.nodes[node_type])
    for earlier, found in recent.copy():
        if type(earlier) is type(content) and earlier == content:
            return found
    found = _look_up(data, [node_type], [as_ids(ids)])
    recent.appendleft((content.copy() if isinstance(content, list) else content, found))  # the caller may change it
    return found


def _look_up(data: Dataset, types: Iterable[str], columns: list[Any], may_be_escaped: bool = False) -> Found:
    rows, example = [], None
    for node_type, ids in zip(types, columns, strict=True):
        if ids.null_count:
            raise InputError(f"{ids.null_count:,} of the {node_type} ids are missing (None or NaN). Leave them out.")
        rows.append(id_rows(data.nodes[node_type], ids, may_be_escaped))
        if example is None and (rows[-1] < 0).any():
            example = node_type, ids[int(rows[-1].argmin())].as_py()
    is_known = np.min(rows, axis=0) >= 0
    keys = pair_keys(rows[0], rows[1]) if len(rows) > 1 else rows[0].astype(np.int64)
    return Found(np.unique(keys[is_known]), int(np.count_nonzero(~is_known)), example, len(rows) > 1)


def _is_array(given: Any) -> bool:
    return hasattr(given, "shape") or isinstance(given, pa.Array | pa.ChunkedArray)


def _are_pairs(given: Any) -> bool:
    if isinstance(given, list):
        return bool(given) and isinstance(given[0], tuple | list)
    if isinstance(given, Mapping):
        return set(given) == set(ENDS)
    return tuple(getattr(given, "shape", ()))[1:] == (len(ENDS),)


@remembered
def _recent(nodes: Nodes) -> deque[tuple[Any, Found]]:
    return deque(maxlen=LISTS_KEPT)
