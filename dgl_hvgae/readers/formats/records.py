"""The records of delimited text. Python's `csv` module alone decides where each one starts."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import limits

# Both parsers take a separator of one character, so a longer one is replaced by this, the unit separator.
STAND_IN = "\x1f"
COMMENT = re.compile(r"#+(\s|$)")


class QuoteError(InputError):
    """A quote that is not closed, or that would swallow other rows."""


class Record(NamedTuple):
    line: int
    cells: list[str]
    is_marked: bool  # whether it starts with an unquoted `#`, as a comment or a hashtag does


@dataclass(frozen=True)
class Layout:
    """How one file spells its rows, and where they start."""

    path: Path
    separator: str
    names: Sequence[str] = ()
    first_line: int = 1
    quoted: bool = True
    is_padded: bool = False  # whether spaces follow each separator
    encoding: str | None = None

    @property
    def delimiter(self) -> str:
        return self.separator if len(self.separator) == 1 else STAND_IN

    @property
    def width(self) -> int:
        """The number of columns, without the unnamed ones that separators at the end of the header make."""
        return max((at + 1 for at, name in enumerate(self.names) if name), default=len(self.names))

    def body(self, data: bytes) -> bytes | memoryview:
        """The bytes from `first_line` on, with `delimiter` between the cells."""
        if self.delimiter != self.separator:
            data = data.replace(self.separator.encode(), STAND_IN.encode())
        ends = re.finditer(rb"\r\n?|\n|\Z", data)
        start = max((end.end() for _, end in zip(range(self.first_line - 1), ends, strict=False)), default=0)
        return memoryview(data)[start:]

    def records(self, data: bytes, strict: bool = False) -> Iterator[Record]:
        """Each record from `first_line` on. An empty line is a record with no cells."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        start = number = self.first_line
        is_marked = False

        def lines() -> Iterator[str]:
            nonlocal number, is_marked
            file = io.TextIOWrapper(io.BytesIO(data), "utf-8", "ignore", newline="")
            for at, line in enumerate(iter(lambda: file.readline(limits.LINE_BYTES + 1), ""), 1):
                if len(line) > limits.LINE_BYTES:
                    where = f"{self.path}, line {at}"
                    limits.check_limit(where, len(line), limits.LINE_BYTES, "characters or more", "Shorten the line.")
                if at < self.first_line:
                    continue
                if at == start and (is_marked := line[0] == "#") and line.lstrip("#").startswith(" "):
                    line = line.replace('"', "")  # a comment's quotes open no cell
                number = at + 1
                if self.separator == " ":
                    line = line.rstrip("\r\n ") + "\n"
                yield line if len(self.separator) == 1 else line.replace(self.separator, STAND_IN)

        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        is_padded = self.separator == " " or self.is_padded
        try:
            for cells in csv.reader(
                lines(), delimiter=self.delimiter, quoting=quoting, strict=strict, skipinitialspace=is_padded
            ):
                yield Record(start, cells, is_marked)
                start = number
        except csv.Error as error:
            raise self.quote_error(start) from error

    def quote_error(self, line: int) -> QuoteError:
        return QuoteError(
            f"{self.path}, line {line}: a quote is not closed where its cell ends. "
            f'Put the whole cell inside quotes, and write its own quotes as "".'
        )

    def is_comment(self, record: Record) -> bool:
        """Whether a line that starts with `#` has too few or too many cells to be a row."""
        if not record.is_marked:
            return False
        if not COMMENT.match(record.cells[0]):  # such as a hashtag
            return len(record.cells) == 1 < self.width
        if self.separator == " " or not self.width <= len(record.cells) <= len(self.names):
            return True
        return bool(record.cells[0].strip("#")) and not "".join(record.cells[1:]).strip()  # `#` alone is an id

    def rows(self, data: bytes, strict: bool = False) -> Iterator[Record]:
        """The records that are neither empty lines nor comments."""
        return (record for record in self.records(data, strict) if record.cells and not self.is_comment(record))
