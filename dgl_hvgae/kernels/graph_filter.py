"""The sparse product behind a polynomial graph filter, for `LANES` signals at once."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel, prange
from dgl_hvgae.kernels.simd import FAST, LANES, VECTOR, address, intrinsic, load, spread, store
from dgl_hvgae.kernels.sums import RUN, SHARES


@intrinsic
def _gather(_: Any, out: Any, row: Any, scale: Any, table: Any, columns: Any, first: Any, last: Any) -> Any:
    """out[row] = scale * table[columns[first:last]].sum(0), with the sum held in registers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        index, total = args[1].type, cgutils.alloca_once_value(builder, VECTOR(None))
        target, rows = (address(context, builder, *array, index(0)) for array in ((out, args[0]), (table, args[3])))
        with cgutils.for_range_slice(builder, args[5], args[6], index(1)) as (entry, _):
            column = builder.load(address(context, builder, columns, args[4], entry))
            start = builder.mul(context.cast(builder, column, columns.dtype, types.intp), index(LANES))
            builder.store(builder.fadd(builder.load(total), load(builder, rows, start, VECTOR), flags=FAST), total)
        scaled = builder.fmul(builder.load(total), spread(builder, args[2]))
        store(builder, target, builder.mul(args[1], index(LANES)), scaled)

    return types.void(out, types.intp, types.float32, table, columns, types.intp, types.intp), emit


@kernel(parallel=True)
def sum_neighbours(indptr: Ints, columns: Ints, scales: Floats, table: Floats, out: Floats) -> None:
    """out[i] = scales[i] · Σ table[j], over the columns j of row i. Both are contiguous float32, `LANES` wide."""
    for share in prange(SHARES):
        for first in range(np.int64(share) * RUN, len(out), SHARES * RUN):
            for row in range(first, min(first + RUN, len(out))):
                _gather(out, row, scales[row], table, columns, indptr[row], indptr[row + 1])
