"""Checks for typing errors that leave a graph readable, but not the graph that was meant."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.lookalikes import as_seen
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.readers.edge_rows import EdgeRows
from dgl_hvgae.readers.table import Table, counted, listed


def refuse_misspellings(node_types: Iterable[str], edges: Mapping[Relation, EdgeRows]) -> None:
    """Refuse `User` beside `user`, which would cut one type in two. The error points at the rarer spelling."""
    usual: dict[tuple[object, str], str] = {(None, _folded(name)): name for name in node_types}
    for relation in sorted(edges, key=lambda relation: -len(edges[relation])):
        for scope, word in (
            (None, relation.source_type),
            (None, relation.target_type),
            (relation.ends(), relation.name),
        ):
            _refuse_other_spelling(edges[relation].table, 0, word, usual.setdefault((scope, _folded(word)), word))


def refuse_misspelled_types(types: Sequence[str], table: Table, codes: Ints) -> None:
    """The same check for a column of types, where row i of `table` has the type `types[codes[i]]`."""
    usual: dict[str, str] = {}
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    for code in np.argsort(-counts, kind="stable"):
        word = types[code]
        _refuse_other_spelling(table, first_rows[code], word, usual.setdefault(_folded(word), word))


def _refuse_other_spelling(table: Table, row: int, word: str, usual: str) -> None:
    if word != usual:
        raise InputError(
            f"{table.where(row)}: {word!r} is also spelled {usual!r}. "
            f"Spell it one way, or give the two clearly different names."
        )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")


def twin_id_notes(nodes: Mapping[str, Nodes]) -> Iterator[str]:
    for node_type, members in nodes.items():
        tidy = as_seen(members.ids)
        if not tidy.equals(members.ids) and (count := len(tidy) - pc.count_distinct(tidy).as_py()):
            codes = tidy.dictionary_encode().indices.to_numpy()
            twins = members.ids.filter(np.bincount(codes)[codes] > 1)
            yield (
                f"{node_type}: kept apart {counted(count, 'id')} with a twin that differs only in spaces or in how an "
                f"accent is stored, such as {listed(twins[:4].to_pylist(), 3)}. If they are one node, spell them alike."
            )
