"""One unit for the times of all relations, without which a split by time would cut them at different moments."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.strays import bulk
from dgl_hvgae.readers.dates import number_seconds
from dgl_hvgae.readers.edge_rows import EdgeRows

SECONDS, YEARS, PLAIN = "seconds since 1970", "years", "plain numbers"
SECOND_RANGE = (1e8, 1e10)  # from 1973 to 2286
YEAR_RANGE = (1000, 2200)

Pieces = Mapping[Relation, list[EdgeRows]]


def time_unit(times: Floats) -> str | None:
    """The unit that the size of the times shows, strays aside. None if all are 0, which comes first in any unit."""
    return _unit_by_size(bulk(times)) or _unit_by_size(times)


def _unit_by_size(times: Floats) -> str | None:
    largest = np.abs(times).max(initial=0)
    if SECOND_RANGE[0] <= largest <= SECOND_RANGE[1]:
        return SECONDS
    if not largest:
        return None
    return YEARS if YEAR_RANGE[0] <= times.min() <= largest <= YEAR_RANGE[1] and not (times % 1).any() else PLAIN


def in_one_unit(edges: Pieces, trained: Dataset | None, notes: list[str]) -> Pieces:
    """The rows with all times in seconds, if some count from 1970 and others have another unit."""
    units = {rows: time_unit(rows.time) for pieces in edges.values() for rows in pieces if rows.time is not None}
    earlier = [time_unit(links.time) for links in (trained.links.values() if trained else ()) if links.time is not None]
    used = {*units.values(), *earlier} - {None}
    if len(used) < 2 or SECONDS not in used:
        return edges
    return {
        relation: [_in_seconds(relation, rows, units.get(rows), notes) for rows in pieces]
        for relation, pieces in edges.items()
    }


def _in_seconds(relation: Relation, rows: EdgeRows, unit: str | None, notes: list[str]) -> EdgeRows:
    if rows.time is None or unit in (None, SECONDS):
        return rows
    if unit == PLAIN:
        # One column may hold milliseconds for this relation and seconds for another.
        if (seconds := number_seconds(rows.time)) is not None:
            return replace(rows, time=seconds)
        raise InputError(
            f"{rows.table.where(0)}: the times of '{relation}' are plain numbers, such as {rows.time[0]:.12g}, but "
            "other times are dates. Give all in one unit, or leave this time out. If the numbers are Excel's dates, "
            "set `date_format: excel` in graph.yaml."
        )
    notes.append(f"{relation}: read its times as the ends of those years, to compare them with the other dates.")
    # A year's last second, so that nothing is taken as known before it happened.
    next_years = (rows.time.clip(1, 9999).astype(int) - 1969).astype("datetime64[Y]")
    return replace(rows, time=next_years.astype("datetime64[s]").astype(float) - 1)
