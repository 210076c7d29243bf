"""Blocks of rows as one DataFrame."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dgl_hvgae.graph.arrays import Ints

if TYPE_CHECKING:
    import pandas as pd

FEW_ROWS, FEW_COLUMNS = 1000, 20


def as_frame(blocks: Iterable[pa.Table]) -> "pd.DataFrame":
    """What Arrow's `to_pandas` gives. For one short list, that call would take as long as scoring does."""
    import pandas as pd
    from pandas.api.internals import create_dataframe_from_blocks

    tables = list(blocks)
    table = tables[0] if len(tables) == 1 else pa.concat_tables(tables)
    if len(table) > FEW_ROWS or table.num_columns > FEW_COLUMNS:
        return table.to_pandas()
    names, layout = _layout(table.schema)
    parts = [
        (column.to_numpy()[None].copy() if isinstance(dtype, np.dtype) else dtype.__from_arrow__(column), place)
        for column, (dtype, place) in zip(table.columns, layout, strict=True)
    ]
    return create_dataframe_from_blocks(parts, pd.RangeIndex.from_range(range(len(table))), names.view())


@lru_cache(maxsize=64)
def _layout(schema: pa.Schema) -> tuple["pd.Index", list[tuple[Any, Ints]]]:
    """The columns' names, and the type and the place of each."""
    empty = schema.empty_table().to_pandas()
    return empty.columns, [(dtype, np.array([place])) for place, dtype in enumerate(empty.dtypes)]
