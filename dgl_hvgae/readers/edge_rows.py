"""The rows of one relation, before their ids are numbered and their repeats merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers import values
from dgl_hvgae.readers.table import Table, as_mask, distinct, joined, shown

PART_NAMES = {
    **dict.fromkeys(("train", "training"), Part.TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), Part.VALIDATION),
    **dict.fromkeys(("test", "testing"), Part.TEST),
}
EXTRAS = ("weight", "time", "split")


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """One entry for each row in every column. NaN in `weight`, `time` or `split` is a blank cell."""

    source: pa.ChunkedArray
    target: pa.ChunkedArray
    table: Table  # row i of it gave row i here
    weight: Floats | None = None
    time: Floats | None = None
    split: Floats | None = None
    negative: Mask | None = None  # the rows that fail the `positive` rule
    directed: bool | None = None

    def __len__(self) -> int:
        return len(self.source)

    def taking(self, rows: Ints | slice) -> "EdgeRows":
        columns = {name: getattr(self, name) for name in ("source", "target", *EXTRAS, "negative")}
        taken = {
            name: column[rows] if isinstance(rows, slice) else column.take(rows)
            for name, column in columns.items()
            if column is not None
        }
        table = self.table
        origins = range(len(self))[rows] if isinstance(rows, slice) else rows
        return replace(self, table=replace(table, locate=lambda row: table.locate(int(origins[row]))), **taken)

    def complete(self, relation: Relation) -> "EdgeRows":
        """The rows without the columns that are blank throughout. A column that is blank in places is an error."""
        blank: dict[str, Any] = {}
        for name in EXTRAS:
            column = getattr(self, name)
            if column is not None and np.isnan(column).all():
                blank[name] = None
            elif column is not None:
                problem = f"the {name} is missing, though other rows of '{relation}' have one"
                self.table.refuse(np.isnan(column), lambda row, problem=problem: problem, "Fill it in.")  # type: ignore[misc]
        return replace(self, **blank)


def edge_rows(
    table: Table,
    source: pa.ChunkedArray,
    target: pa.ChunkedArray,
    columns: dict[str, str | None],
    spelling: values.Spelling,
) -> EdgeRows:
    """`columns` names the table's column for each of EXTRAS that it has, and for "negative", which holds flags."""
    weight, time, split, negative = (columns.get(name) for name in (*EXTRAS, "negative"))
    return EdgeRows(
        source,
        target,
        replace(table, cells=pa.table({})),
        values.numbers(table, weight, spelling) if weight else None,
        values.moments(table, time, spelling) if time else None,
        _parts(table, split) if split else None,
        as_mask(table.column(negative)) if negative else None,
    )


def _parts(table: Table, name: str) -> Floats:
    text = table.text(name).fill_null("")
    spellings, codes = distinct(text)
    known = {**PART_NAMES, "withheld": Part.WITHHELD, "": np.nan}
    parts = np.array([known.get(word.strip().lower(), -1) for word in spellings[:100].to_pylist()] + [-1], np.float32)
    parts = parts[np.minimum(codes, len(parts) - 1)]
    table.refuse(parts < 0, lambda row: f"{name!r} is {shown(text[row].as_py())}", "Write train, validation or test.")
    return parts


def in_part(rows: EdgeRows, part: Part | None) -> EdgeRows:
    return rows if part is None else replace(rows, split=np.full(len(rows), part, np.float32))


def concatenated(relation: Relation, pieces: Sequence[EdgeRows]) -> EdgeRows:
    """The rows of one relation from several tables. Where only some tables have a split, the others are training."""
    if len(pieces) == 1:
        return pieces[0]
    if any(piece.split is not None for piece in pieces):
        pieces = [in_part(piece, Part.TRAIN if piece.split is None else None) for piece in pieces]
    extras = {}
    for name in EXTRAS:
        lacking = [piece.table.label for piece in pieces if getattr(piece, name) is None]
        if not lacking:
            extras[name] = np.concatenate([getattr(piece, name) for piece in pieces])
        elif len(lacking) < len(pieces):
            raise InputError(f"{lacking[0]}: '{relation}' has a {name} elsewhere but not here. Give it in all or none.")
    if any(piece.negative is not None for piece in pieces):
        masks = [np.zeros(len(piece), bool) if piece.negative is None else piece.negative for piece in pieces]
        extras["negative"] = np.concatenate(masks)
    directions = {piece.directed for piece in pieces} - {None}
    if len(directions) > 1:
        raise InputError(f"'{relation}' is described as directed and as undirected. Choose one.")
    ends = joined(piece.source for piece in pieces), joined(piece.target for piece in pieces)
    return EdgeRows(*ends, pieces[0].table, directed=next(iter(directions), None), **extras)
