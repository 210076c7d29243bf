"""A file or a DataFrame that lists ids of one node type, or pairs."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from dgl_hvgae.api.ids import ENDS, id_rows, is_text_file
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.ids import TEXT, as_ids
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers.formats.header import MissingHeaderError, below_title
from dgl_hvgae.readers.table import column_key, listed
from dgl_hvgae.readers.tables import NoRowsError, format_of, frame_table, read_table

ID = "id"
HEADER_IS_A_ROW = "delimited", "workbook"


def id_columns(source: Any, nodes: Nodes, relation: Relation, reverse: bool) -> list[pa.ChunkedArray]:
    """The columns `source` and `target`, or else the one column with ids of the candidates, `nodes`.

    Among several columns, that one is named after their end or their type, or `id`. A table may have no rows.
    """
    (asking_type, node_type), is_file = relation.ends(reverse), isinstance(source, os.PathLike)
    names = _names(ENDS[not reverse], node_type)
    others = () if relation.within_type else set(_names(ENDS[reverse], asking_type)) - {ID}
    try:
        table = read_table(source, likely_columns=[*ENDS, *names]) if is_file else frame_table(source, "The ids")
    except MissingHeaderError as error:
        if error.width > 1:
            raise InputError(f"{source}: the first row looks like data. Add a line of column names.") from error
        return [read_table(source, [ID], has_header=False).filled(ID)]
    except NoRowsError:
        return [pa.chunked_array(_lone_id(Path(source), nodes, names) if is_file else [], TEXT)]
    if all(map(table.find, ENDS)):
        return [table.filled(name) for name in ENDS]
    if is_file:
        table = below_title(table, lambda cell: _is_among(cell, [*names, *others]) and nodes.rows(cell)[0] < 0)
    if len(named := [name for name in table.names if name]) == 1:
        # Users and films may both be numbered, and then the wrong ids would all be found.
        if _is_among(named[0], others) and nodes.rows(named[0])[0] < 0:
            raise InputError(
                f"{table.label}: the column {named[0]!r} holds ids of {asking_type!r}, and the lists are of "
                f"{node_type!r}. Give those ids, or for pairs the two columns {ENDS[0]!r} and {ENDS[1]!r}."
            )
        first = _ids_in(Path(source), named[0], nodes, names) if is_file else []
        return [pa.chunked_array([*first, *table.filled(named[0]).chunks], TEXT)]
    if (name := next(filter(table.find, names), None)) is None:
        raise InputError(
            f"{table.label}: cannot tell which of the columns {listed(table.names)} holds the ids. "
            f"Name it {ID!r}, or for pairs name two of them {ENDS[0]!r} and {ENDS[1]!r}."
        )
    return [table.filled(name)]


def _names(end: str, node_type: str) -> tuple[str, ...]:
    return end, f"{node_type}_{ID}", ID, node_type


def _is_among(name: str, names: Iterable[str]) -> bool:
    return column_key(name) in map(column_key, names)


def _ids_in(path: Path, header: str, nodes: Nodes, names: Sequence[str]) -> list[pa.Array]:
    """A single column often comes without a header, and then what was taken for one is the first id."""
    if format_of(path) not in HEADER_IS_A_ROW or _is_among(header, names):
        return []
    return [as_ids(header)] if id_rows(nodes, as_ids(header), is_text_file(path))[0] >= 0 else []


def _lone_id(path: Path, nodes: Nodes, names: Sequence[str]) -> list[pa.Array]:
    """What a file with a single row holds: one id, or only a header."""
    try:
        return _ids_in(path, read_table(path, [ID], has_header=False).filled(ID)[0].as_py(), nodes, names)
    except InputError:  # the header of several columns
        return []
