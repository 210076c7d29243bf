"""Products of one sparse vector with rows of a sparse matrix, in time that does not follow the number of rows."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel

HASH_FACTOR = 2654435761


@kernel
def column_sums(
    columns: Ints, weights: Floats, lengths: Ints, starts: Ints, rows: Ints, values: Floats
) -> tuple[Ints, Floats]:
    """The weighted sum of the first `lengths` entries of some columns of a CSC matrix, as rows and their sums."""
    total, bits = lengths.sum(), 1
    while 1 << bits < 2 * total:
        bits += 1
    slots = np.full(1 << bits, -1, np.int32)
    found, sums, count = np.empty(total, np.int32), np.zeros(total, np.float32), 0
    for at, column in enumerate(columns):
        for entry in range(starts[column], starts[column] + lengths[at]):
            row = rows[entry]
            slot = (row * HASH_FACTOR & 0xFFFFFFFF) >> (32 - bits)
            while slots[slot] >= 0 and found[slots[slot]] != row:
                slot = (slot + 1) & (len(slots) - 1)
            if slots[slot] < 0:
                slots[slot], found[count] = count, row
                count += 1
            sums[slots[slot]] += weights[at] * values[entry]
    return found[:count], sums[:count]


@kernel
def row_products(columns: Ints, weights: Floats, rows: Ints, starts: Ints, indices: Ints, values: Floats) -> Floats:
    """The product of a vector with some rows of a CSR matrix. `columns` and each row's indices are ascending."""
    products = np.zeros(len(rows), np.float32)
    for at, row in enumerate(rows):
        mine, theirs, end = 0, np.int64(starts[row]), np.int64(starts[row + 1])
        while mine < len(columns) and theirs < end:
            if indices[theirs] < columns[mine]:
                theirs = _gallop(indices, theirs, end, columns[mine])
            elif indices[theirs] > columns[mine]:
                mine = _gallop(columns, mine, len(columns), indices[theirs])
            else:
                products[at] += weights[mine] * values[theirs]
                mine, theirs = mine + 1, theirs + 1
    return products


@kernel(inline="always")
def _gallop(ascending: Ints, low: int, end: int, wanted: int) -> int:
    """The first position after `low` that holds `wanted` or more, or `end`."""
    step = 1
    while low + step < end and ascending[low + step] < wanted:
        low, step = low + step, 2 * step
    high = min(low + step, end)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if ascending[middle] < wanted else (low, middle)
    return high
