"""Column names with a type suffix, as Neo4j and RecBole write them: `userId:ID(User)`, `tags:string[]`, `age:token`."""

import re
from typing import NamedTuple

from dgl_hvgae.readers.table import Table, column_key

NEO4J_TYPES = (
    "id|start_id|end_id|label|type|ignore|string|char|boolean|int|long|short|byte|float|double|point|duration"
    "|date|datetime|localdatetime|time|localtime"
)
RECBOLE_TYPES = "token|token_seq|float_seq"
TYPED_HEADER = re.compile(rf"(?i)(.*):({NEO4J_TYPES}|{RECBOLE_TYPES})(\[\])?(?:\(([^)]*)\))?(?:\{{.*\}})?")


class TypedHeader(NamedTuple):
    name: str
    kind: str = ""  # in lower case; empty if there is no suffix
    is_list: bool = False
    id_space: str | None = None  # the group of nodes within which an id is unique


def typed_header(name: str) -> TypedHeader:
    found = TYPED_HEADER.fullmatch(name)
    return TypedHeader(found[1], found[2].lower(), bool(found[3]), found[4]) if found else TypedHeader(name)


def find_column(table: Table, name: str) -> str | None:
    """The column called `name`, or else the only one that is called so apart from its type suffix."""
    if found := table.find(name):
        return found
    matches = [column for column in table.names if column_key(typed_header(column).name) == column_key(name)]
    return matches[0] if len(matches) == 1 else None
