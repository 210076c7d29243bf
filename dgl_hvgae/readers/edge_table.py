"""A table whose rows name their own relation: the five-column edge table, and head/relation/tail triples."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.builder import GraphBuilder
from dgl_hvgae.readers.edge_rows import EXTRAS, EdgeRows, edge_rows, in_part
from dgl_hvgae.readers.formats.header import MissingHeaderError
from dgl_hvgae.readers.table import TEXT, Table, distinct, is_blank, shown
from dgl_hvgae.readers.tables import NoRowsError, read_table
from dgl_hvgae.readers.triples import refuse_other_than_triples
from dgl_hvgae.readers.values import Spelling

COLUMNS = ("source_type", "source", "relation", "target_type", "target")
# Other headers for a table without types, by the column that each stands for.
TRIPLES = (("source", "relation", "target"), ("head", "relation", "tail"), ("subject", "predicate", "object"))
HEADER_WORDS = (*COLUMNS, *(name for names in TRIPLES for name in names))
UNTYPED_NODE, UNNAMED_RELATION = "node", "links"


def read_edge_table(path: Path, sheet: str | None = None, is_part: bool = False, encoding: str | None = None) -> Table:
    """The table in a file. Three columns without a header are triples, if their values bear that out.

    `is_part` says that the file is one part of a split, whose first row need not be shown to be data.
    """
    try:
        table = read_table(path, likely_columns=HEADER_WORDS, sheet=sheet, encoding=encoding)
    except MissingHeaderError as error:
        if error.width != len(TRIPLES[0]):
            raise
    except NoRowsError:
        if not is_part:  # a small part may be a single triple
            raise
    else:
        if len(table.names) != len(TRIPLES[0]) or edge_columns(table) or not (is_part or _first_row_recurs(table)):
            return table
    table = read_table(path, TRIPLES[0], sheet=sheet, has_header=False, encoding=encoding)
    refuse_other_than_triples(table, is_part)
    return table.noting("has no header; read as head, relation and tail.")


def _first_row_recurs(table: Table) -> bool:
    """Whether a name of the supposed header comes again among the cells, as a header's words would not."""
    names = pa.array(table.names, TEXT)
    return any(pc.any(pc.is_in(column, names)).as_py() for column in table.cells.columns if column.type == TEXT)


def edge_columns(table: Table) -> dict[str, str] | None:
    """The table's column for each of COLUMNS that it needs, if it is an edge table at all."""
    if table.find("source_type") or table.find("target_type"):
        return dict(zip(COLUMNS, COLUMNS, strict=True))
    for names in (*TRIPLES, ("source", None, "target")):
        if all(table.find(name) for name in names if name):
            return {role: name for role, name in zip(TRIPLES[0], names, strict=True) if name}
    return None


def add_edge_table(builder: GraphBuilder, table: Table, part: Part | None = None, directed: bool | None = None) -> None:
    relations = list(relation_rows(table, builder.notes, builder.spelling()))
    # A small relation of a knowledge graph can be symmetric by chance, and the guess would rule out true triples.
    if directed is None and len(relations) > 1 and not table.find("source_type"):
        directed = True
    for relation, rows in relations:
        builder.add_edges(relation, replace(in_part(rows, part), directed=directed))


def relation_rows(
    table: Table, notes: list[str], spelling: Spelling | None = None, extras: Mapping[str, str] | None = None
) -> Iterator[tuple[Relation, EdgeRows]]:
    """Each relation's rows. `extras` names weight, time and split columns that are called otherwise."""
    names = edge_columns(table)
    if names is None:
        raise InputError(
            f"{table.label}: an edge table needs a header with {', '.join(COLUMNS)} (or head, relation, tail); "
            f"found {shown(', '.join(table.names))}. Add one, or describe the columns in a graph.yaml (hvgae init)."
        )
    for name in names.values():
        table.column(name)
    optional = {name: table.find(name) for name in EXTRAS} | dict(extras or {})
    notes += [*table.notes, *table.unused_note([*names.values(), *optional.values()])]
    rows = edge_rows(
        table, table.filled(names["source"]), table.filled(names["target"]), optional, spelling or Spelling()
    )
    relations, codes = _relations(table, names)
    if len(relations) > 1:
        rows = rows.taking(np.argsort(codes, kind="stable"))
    ends = np.cumsum(np.bincount(codes))
    for relation, start, end in zip(relations, [0, *ends], ends, strict=False):
        yield relation, rows.taking(slice(start, end))


def _relations(table: Table, names: Mapping[str, str]) -> tuple[list[Relation], Ints]:
    """The distinct relations, and the one that each row belongs to."""
    triples: list[tuple[str, ...]] = [()]
    codes = np.zeros(len(table), np.int32)
    for role, default in (("source_type", UNTYPED_NODE), ("relation", UNNAMED_RELATION), ("target_type", UNTYPED_NODE)):
        if role not in names:
            triples = [(*triple, default) for triple in triples]
            continue
        words, word_codes = _words(table, names[role])
        pairs, codes = distinct(pa.chunked_array([codes * len(words) + word_codes]))
        limits.check_limit(table.label, len(pairs), limits.RELATIONS, "relations", "Check the columns' names.")
        triples = [(*triples[pair // len(words)], words[pair % len(words)]) for pair in pairs.to_pylist()]
    return [Relation(*triple) for triple in triples], codes.astype(np.uint16)  # NumPy sorts 16 bits by radix


def _words(table: Table, name: str) -> tuple[list[str], Ints]:
    spellings, codes = distinct(table.text(name))
    if is_blank(spellings).any():
        table.filled(name)
    limits.check_limit(
        table.label, len(spellings), limits.RELATIONS, f"values of {name!r}", "Check that it holds no ids."
    )
    words: dict[str, int] = {}
    tidy = [words.setdefault(unicodedata.normalize("NFC", word.strip()), len(words)) for word in spellings.to_pylist()]
    return list(words), codes if len(words) == len(tidy) else np.array(tidy, np.int32)[codes]
