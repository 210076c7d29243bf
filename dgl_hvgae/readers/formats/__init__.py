"""One module for each kind of table file, with a function `read(path, request)`. `readers.tables` chooses one."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    """What the caller knows about a file before it is read."""

    columns: Sequence[str] = ()  # names to look for in the header, or to give to a file that has none
    has_header: bool = True
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None  # one to try before the usual ones
