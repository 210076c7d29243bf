"""What every encoder is given, and what it offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dgl_hvgae.graph.arrays import Features
from dgl_hvgae.readers.table import Table
from dgl_hvgae.readers.values import Spelling

State = dict[str, Any]


@dataclass(frozen=True)
class AttributeColumn:
    table: Table
    name: str
    spelling: Spelling = field(default_factory=Spelling)
    options: Mapping[str, str] = field(default_factory=dict)


class AttributeEncoder(NamedTuple):
    """`encode(column, state)` gives the features and the state, which it fits when it is given none.

    A row of zeros always means that nothing is known.
    """

    encode: Callable[[AttributeColumn, State | None], tuple[Features, State]]
    options: tuple[str, ...] = ()
