"""The largest input that is read. Each limit lies well above real use, and docs/files.md lists them."""

from dgl_hvgae.errors import InputError

TABLE_BYTES = 16 << 30
DOCUMENT_BYTES = 1 << 30  # xlsx and GraphML, which are parsed whole
DESCRIPTION_BYTES = 4 << 20
LINE_BYTES = 2_000_000
ROWS = 200_000_000
COLUMNS = 20_000
CELLS = 2_000_000_000  # of a table whose rows leave off cells, which take memory though they take no bytes
SHEET_CELLS = 100_000_000
SPARSE_SHEET_CELLS = 5_000_000
SHEET_SPARSITY = 50  # the most cells that a larger sheet may span for each filled one
FREELY_UNPACKED_BYTES = 1 << 30
COMPRESSION_RATIO = 200  # past FREELY_UNPACKED_BYTES
FEATURE_VALUES = 2_000_000_000
NODE_TYPES = 1_000
RELATIONS = 20_000


def most_unpacked(file_bytes: int, most: int) -> int:
    """The most bytes that a compressed file of this size may unpack to."""
    return min(most, max(FREELY_UNPACKED_BYTES, COMPRESSION_RATIO * file_bytes))


def check_limit(where: str, count: int, most: int, what: str, remedy: str) -> None:
    if count > most:
        raise InputError(f"{where}: {count:,} {what}, and the limit is {most:,}. {remedy}")
