"""Which tables list nodes, and which columns refer to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.lookalikes import as_seen
from dgl_hvgae.readers import values
from dgl_hvgae.readers.attributes.guess import LIST_SEPARATORS
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.edge_rows import PART_NAMES
from dgl_hvgae.readers.table import Table, as_mask, is_blank

LEAST_MATCH = 0.8
LEAST_MATCH_BY_NAME = 0.3
LEAST_DISTINCT_BY_NAME = 0.95


@dataclass(frozen=True)
class Reference:
    node_type: str
    share: float | None = None  # of the column's distinct values that the type's table has; None with no table
    separator: str | None = None


@dataclass(eq=False)
class Found:
    """One table of the folder, and what is known of it so far."""

    path: Path
    sheet: str | None
    table: Table
    node_type: str | None = None
    references: dict[str, Reference] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        return self.sheet or self.path.name.split(".")[0]

    @cached_property
    def columns(self) -> list[str]:
        """The named columns that could hold ids."""
        types = zip(self.table.names, self.table.cells.schema.types, strict=True)
        return [name for name, own in types if name and not pa.types.is_struct(own) and not pa.types.is_binary(own)]

    @cached_property
    def key(self) -> str | None:
        """A column that tells the rows apart: one named as the table's own id, or else the first.

        A named one may have a few blanks and repeats, so that reading merges or refuses them by line.
        """
        named = [name for name in self.columns if words.is_id_name(name) and words.subject(name) in ("", self.subject)]
        named.sort(key=lambda name: words.ID_WORDS.index(words.words(name)[-1]))
        first = [name for name in self.columns[:1] if not words.is_measure_name(name)]
        for name in (*named, *first):
            if not values.is_list(self.table.column(name)):
                text = self.table.text(name)
                share = pc.count_distinct(text.filter(~is_blank(text))).as_py() / len(text)
                if share >= (LEAST_DISTINCT_BY_NAME if name in named else 1):
                    return name
        return None

    @cached_property
    def ids(self) -> pa.Array:
        return as_seen(self.table.text(str(self.key)).combine_chunks())

    @property
    def subject(self) -> str:
        return words.subject(self.stem) or self.stem

    @property
    def part(self) -> Part | None:
        """The side of a split that a name like likes_test.csv stands for."""
        return next((PART_NAMES[word] for word in words.words(self.stem)[-1:] if word in PART_NAMES), None)

    def distinct_values(self, name: str, separator: str | None = None) -> pa.Array:
        seen = values.items(self.table, name, separator)[0].unique()
        return seen.filter(~values.is_marker(seen))


def match_tables(tables: Sequence[Found]) -> None:
    """Sets each table's `node_type` and `references`."""
    keyed = [found for found in tables if found.key is not None and found.part is None]
    # Of two tables with the same ids, the one that is named after them, or else the longer, lists the nodes.
    keyed.sort(key=lambda found: (words.subject(str(found.key)) not in ("", found.subject), -len(found.table)))
    owners: list[Found] = []
    for found in keyed:
        key, named = str(found.key), words.subject(str(found.key))
        is_own = named in ("", found.subject) and words.is_id_name(key)
        if (is_own or not _reference(found, key, owners)) and not set(words.words(key)) & set(words.END_WORDS):
            found.node_type = _unused_name(named if words.is_id_name(key) and named else found.subject, owners)
            owners.append(found)
    for found in tables:
        for name in found.columns:
            if (found.node_type is None or name != found.key) and (reference := _reference(found, name, owners)):
                found.references[name] = reference
    referred = {reference.node_type for found in tables for reference in found.references.values()}
    for found in owners:
        ends = {*found.references, *(name for name in found.columns if words.is_id_name(name))} - {found.key}
        # A row number that nothing refers to, beside two references, belongs to a table of edges.
        if found.node_type not in referred and len(ends) == 2 and not any(map(is_display_name, found.columns)):
            found.node_type = None


def is_display_name(name: str) -> bool:
    return any(word in words.NAME_WORDS for word in words.words(name)[-1:])


def _unused_name(name: str, owners: Sequence[Found]) -> str:
    while any(owner.node_type == name for owner in owners):
        name += "_"
    return name


def _reference(found: Found, name: str, owners: Sequence[Found]) -> Reference | None:
    """The node table that has most of a column's values. Numbers match by chance, so their name must agree too."""
    seen, separator = found.distinct_values(name), None
    if not len(seen) or not owners:
        return None
    if not values.is_list(found.table.column(name)):
        separator = next(
            (mark for mark in LIST_SEPARATORS if as_mask(pc.match_substring(seen, mark)).mean() > 0.1), None
        )
        seen = found.distinct_values(name, separator) if separator else seen
    is_numeric = as_mask(pc.match_substring_regex(seen, r"^-?[\d.]+$")).all()
    matches = []
    for owner in owners:
        agreement = _name_agreement(name, owner, is_own_table=owner is found)
        if len(seen) and (agreement or not is_numeric):
            share = float(as_mask(pc.is_in(as_seen(seen), owner.ids)).mean())
            if share >= (LEAST_MATCH_BY_NAME if agreement == 2 else 1 if is_numeric else LEAST_MATCH):
                matches.append((agreement, share, -len(owner.ids), str(owner.node_type)))
    return Reference(max(matches)[3], max(matches)[1], separator) if matches else None


def _name_agreement(name: str, owner: Found, is_own_table: bool) -> int:
    """2 if the column is named after the type, 1 if it might be, and else 0."""
    own, node_type = words.words(name), str(owner.node_type)
    if words.bare_subject(name) in (node_type, owner.subject) or words.subject(name).endswith(f"_{node_type}"):
        return 2
    if is_own_table:
        return int(bool(set(own) & set(words.OWN_TYPE_WORDS)))
    is_end = bool(own) and not words.bare_subject(name) and not words.is_id_name(own[0])
    return int(is_end or any(len(word) >= 4 and node_type.startswith(word) and word != node_type for word in own))
