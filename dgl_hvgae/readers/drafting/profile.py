"""One table of the folder, with the statistics of its columns from which the draft is guessed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.lookalikes import as_seen
from dgl_hvgae.readers import values
from dgl_hvgae.readers.attributes.encoding import Attribute
from dgl_hvgae.readers.attributes.guess import guess_attribute
from dgl_hvgae.readers.drafting import words
from dgl_hvgae.readers.table import Table, as_mask, distinct, is_blank
from dgl_hvgae.readers.typed_headers import typed_header

Entry = dict[str, Any]
Method = TypeVar("Method", bound=Callable[..., Any])

LEAST_DISTINCT_BY_NAME = 0.95
MOST_DISTINCT_OF_REPEATED = 0.95
ROWS_COMPARED = 300_000
ROWS_SAMPLED = 20_000
MANY_VALUES = 1000


def _remembered(method: Method) -> Method:
    """Keeps a method's results in its profile, since each takes a pass over a column and many guesses ask for it."""

    @wraps(method)
    def recall(profile: "Profile", *arguments: object) -> Any:
        key = (method, *arguments)
        if key not in profile._memo:
            profile._memo[key] = method(profile, *arguments)
        return profile._memo[key]

    return cast(Method, recall)


@dataclass(frozen=True)
class Reference:
    """The node tables that list a column's values."""

    tables: tuple["Profile", ...]
    share: float  # of the column's distinct values that they list
    separator: str | None = None


@dataclass(eq=False)
class Profile:
    """A table, which may be several files with the same columns, and what is known of it so far."""

    label: str
    stem: str  # the name of its file or sheet, without what numbers a piece or names a part of a split
    table: Table
    locations: list[Entry]  # the keys of graph.yaml that lead to it; several for several sheets
    remarks: list[str] = field(default_factory=list)
    node_type: str | None = None  # if it lists nodes
    references: dict[str, Reference] = field(default_factory=dict)
    _memo: dict[tuple[object, ...], Any] = field(default_factory=dict, init=False)

    @cached_property
    def columns(self) -> list[str]:
        """The named columns that could hold ids or attributes."""
        return [
            name
            for name, kind in zip(self.table.names, self.table.cells.schema.types, strict=True)
            if name and typed_header(name).kind != "ignore" and _is_readable(kind)
        ]

    @cached_property
    def flat_columns(self) -> list[str]:
        return [name for name in self.columns if not values.is_list(self.table.column(name))]

    def where(self, kept: Mask) -> "Profile":
        """The profile of some of the rows."""
        if kept.all() or not kept.any():
            return self
        return replace(self, table=self.table.taking(np.flatnonzero(kept)))

    @property
    def subject(self) -> str:
        return words.subject(self.stem) or self.stem

    def typed_column(self, kind: str) -> str | None:
        """The first column whose header has this type suffix, such as "start_id"."""
        return next((name for name in self.columns if typed_header(name).kind == kind), None)

    @cached_property
    def key(self) -> str | None:
        """A column that tells the rows apart: one named as the table's id, or else the first.

        A named one may have a few blanks and repeats, so that reading merges or refuses them by line.
        """
        if typed := self.typed_column("id"):
            return typed
        named = [name for name in self.flat_columns if self.is_id_of_rows(name)]
        named.sort(key=lambda name: not words.has_word(name, ("id",)))
        first = [name for name in self.flat_columns[:1] if not words.is_measure_name(name)]
        for name in (*named, *first):
            text = self.table.text(name)
            if name not in named and len(text[:ROWS_SAMPLED].unique()) < len(text[:ROWS_SAMPLED]):
                continue
            share = pc.count_distinct(text.filter(~is_blank(text))).as_py() / len(text)
            if share >= (LEAST_DISTINCT_BY_NAME if name in named else 1):
                return name
        return None

    def is_id_of_rows(self, name: str) -> bool:
        """Whether a column is called `id`, or is named after the table, as `movieId` is in movies.csv."""
        return words.is_id_name(name) and words.subject(name) in ("", self.subject)

    @cached_property
    def ids(self) -> pa.Array:
        return as_seen(self.table.text(str(self.key)).combine_chunks())

    @_remembered
    def guess(self, name: str) -> Attribute | None:
        return guess_attribute(self.table, name)

    def kind(self, name: str) -> str | None:
        """The kind of attribute that a column would be."""
        return guess.kind if (guess := self.guess(name)) else None

    @_remembered
    def numbers(self, name: str) -> Floats | None:
        """(rows,) a flat column's numbers, or None if it has few or all are the same.

        Missing values are NaN. So are stray cells, so that the draft keeps the column and reading it names their line.
        """
        seen = self.examples(name)
        if len(seen) < 2 or share_matching(seen, r"^\PL*\d\PL*$|\de-?\d") < 0.5:
            return None
        with suppress(InputError):
            return values.numbers(self.table, name, values.Spelling())
        text = pc.replace_substring(pc.utf8_trim_whitespace(self.table.text(name)), ",", ".")
        is_number = as_mask(pc.match_substring_regex(text, r"^-?\d+(\.\d+)?$"))
        is_enough = is_number.sum() >= 0.6 * np.count_nonzero(~self.is_missing(name))
        return pc.if_else(is_number, text, None).cast(pa.float64()).to_numpy() if is_enough else None

    @_remembered
    def distinct_values(self, name: str, separator: str | None = None) -> pa.Array:
        seen = values.items(self.table, name, separator)[0].unique()
        return seen.filter(~values.is_marker(seen))

    @_remembered
    def examples(self, name: str) -> pa.Array:
        """A column's distinct values, or those of its first rows if these are many already."""
        if name in self.flat_columns and len(first := self.table.text(name)[:ROWS_SAMPLED].unique()) > MANY_VALUES:
            return first.filter(~values.is_marker(first))
        return self.distinct_values(name)

    @_remembered
    def _first_codes(self, name: str) -> Ints:
        """For the first rows of a flat column, a number for each distinct value, and -1 where it is missing."""
        spellings, codes = distinct(self.table.text(name)[:ROWS_COMPARED])
        return np.where(values.is_marker(spellings)[codes], -1, codes)

    @_remembered
    def is_missing(self, name: str) -> Mask:
        return values.is_marker(self.table.text(name))

    def cardinality(self, name: str) -> int:
        return len(self.distinct_values(name))

    def repeats(self, name: str) -> bool:
        if name not in self.flat_columns:
            return True
        return self.cardinality(name) < MOST_DISTINCT_OF_REPEATED * int((~self.is_missing(name)).sum())

    def determines(self, name: str, other: str, least_share: float = 0.95, least_rows: int = 10) -> bool:
        """Whether rows that agree in `name` agree in `other` too, as rows with one product have one category."""
        if name not in self.flat_columns or other not in self.flat_columns:
            return False
        causes, effects = self._first_codes(name), self._first_codes(other)
        # Shuffled, because neighbouring rows of a sorted file agree in much.
        rows = np.random.default_rng(0).permutation(np.flatnonzero((causes >= 0) & (effects >= 0)))
        rows = rows[np.argsort(causes[rows], kind="stable")]
        agrees = (np.diff(effects[rows]) == 0)[np.diff(causes[rows]) == 0]
        return len(agrees) >= least_rows and bool(agrees.mean() >= least_share)


def _is_readable(kind: pa.DataType) -> bool:
    while isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        if pa.types.is_nested(kind := kind.value_type):
            return False
    return not (pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def share_matching(text: pa.Array, pattern: str) -> float:
    return float(as_mask(pc.match_substring_regex(text, pattern)).mean()) if len(text) else 0.0


def are_numbers(text: pa.Array) -> bool:
    return share_matching(text, r"^\s*-?[\d.]+\s*$") == 1
