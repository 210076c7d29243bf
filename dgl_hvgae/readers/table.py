"""A table from any format, which can say where each of its rows came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.graph.arrays import Ints, Mask
from dgl_hvgae.graph.ids import TEXT as TEXT
from dgl_hvgae.graph.ids import as_text, is_rounded


def column_key(name: str) -> str:
    """What is left of a column's name without its case, spaces and punctuation."""
    return re.sub(r"^#(?=.)|[\s_.-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:56] + "...'"


def listed(values: Sequence[object], most: int = 8) -> str:
    return ", ".join(map(shown, values[:most])) + (" and others" if len(values) > most else "")


def distinct(column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """A column's distinct values, and each row's position among them. Nulls count as a value."""
    chunks = column.dictionary_encode(null_encoding="encode").chunks
    if not chunks:
        return pa.array([], column.type), np.empty(0, np.int32)
    return chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])


def joined(columns: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], TEXT)


def as_mask(flags: pa.Array | pa.ChunkedArray) -> Mask:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def is_blank(text: pa.Array | pa.ChunkedArray) -> Mask:
    return as_mask(pc.or_kleene(pc.equal(text, ""), pc.utf8_is_space(text)).fill_null(True))


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns and their origin. They hold text where the file is text; other sources keep their types."""

    cells: pa.Table
    label: str
    # Names a row in the user's terms, such as "line 12". It may read the file again, so it is for messages only.
    locate: Callable[[int], str] = numbered_row
    notes: tuple[str, ...] = ()
    # Whether the file seems to come from a place that writes 1,5 for one and a half, and so 1.234 for over a thousand.
    has_decimal_commas: bool = False
    # For a column that mixes text with typed numbers, how those were spelled. They have a decimal point in any locale.
    typed_numbers: Mapping[str, pa.Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.cells.num_rows

    @property
    def names(self) -> list[str]:
        return self.cells.column_names

    def find(self, name: str) -> str | None:
        """The column called `name`, exactly or else apart from case and punctuation."""
        matches = [column for column in self.names if column == name] or [
            column for column in self.names if column_key(column) == column_key(name)
        ]
        if len(matches) > 1:
            raise InputError(f"{self.label}: {len(matches)} columns are called {name!r}. Rename all but one.")
        return matches[0] if matches else None

    def column(self, name: str) -> pa.ChunkedArray:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.label}: a column is missing. {unknown('column', name, self.names)}")
        return self.cells[found]

    def text(self, name: str) -> pa.ChunkedArray:
        """A column as strings, with nulls where it is empty."""
        column = self.column(name)
        try:
            return as_text(column)
        except InputError as error:
            raise InputError(f"{self.label}: the column {name!r} holds {column.type}, not text or numbers.") from error

    def filled(self, name: str) -> pa.ChunkedArray:
        """A column of ids: strings, none of them blank or rounded."""
        text = self.text(name)
        self.refuse(
            is_rounded(self.column(name)),
            lambda row: f"{name!r} is a floating-point number too large to keep all its digits",
            "Export the ids as text or as integers.",
        )
        self.refuse(is_blank(text), lambda row: f"{name!r} is blank", "Fill it in or remove the row.")
        return text

    def where(self, row: int) -> str:
        return f"{self.label}, {self.locate(int(row))}"

    def refuse(self, faulty: Mask, problem: Callable[[int], str], remedy: str) -> None:
        """Raises for the first faulty row, if there is one."""
        count = int(np.count_nonzero(faulty))
        if count:
            row = int(faulty.argmax())
            others = f" ({counted(count - 1, 'more row')} like it)" if count > 1 else ""
            raise InputError(f"{self.where(row)}: {problem(row)}{others}. {remedy}")

    def taking(self, rows: Ints) -> "Table":
        return replace(self, cells=self.cells.take(rows), locate=lambda row: self.locate(int(rows[row])))

    def noting(self, note: str) -> "Table":
        return replace(self, notes=(*self.notes, f"{self.label}: {note}"))

    def unused_note(self, used: Iterable[str | None]) -> list[str]:
        taken = {self.find(name) for name in used if name}
        others = [name for name in self.names if name and name not in taken]
        return [f"{self.label}: did not use {counted(len(others), 'column')}: {listed(others)}."] if others else []
