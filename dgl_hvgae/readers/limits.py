"""The largest input that is read. Each limit lies well above real use, and docs/data.md lists them."""

from dgl_hvgae.errors import InputError

TABLE_BYTES = 16 << 30
DOCUMENT_BYTES = 1 << 30  # xlsx and GraphML, which are parsed whole
DESCRIPTION_BYTES = 4 << 20
LINE_BYTES = 2_000_000
ROWS = 200_000_000
COLUMNS = 20_000
FEATURE_VALUES = 2_000_000_000
NODE_TYPES = 1_000
RELATIONS = 20_000


def check_limit(where: str, count: int, most: int, what: str, remedy: str) -> None:
    if count > most:
        raise InputError(f"{where}: {count:,} {what}, and the limit is {most:,}. {remedy}")
