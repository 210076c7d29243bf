"""Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dgl_hvgae.errors import InputError
from dgl_hvgae.readers import limits
from dgl_hvgae.readers.formats import Request
from dgl_hvgae.readers.table import Table


def read(path: Path, request: Request) -> Table:
    try:
        with pq.ParquetFile(path) as file:
            limits.check_limit(str(path), file.metadata.num_rows, limits.ROWS, "rows", "Export a part.")
            return Table(file.read(), str(path))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a whole Parquet file ({error}). Export it again.") from error
