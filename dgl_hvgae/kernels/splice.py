"""A sparse matrix with some columns replaced, in one pass. Building it again from its transpose misses the cache."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import kernel

Rows = tuple[Ints, Ints, Floats]  # `indptr`, `indices` and `data` of a CSR matrix whose indices ascend in each row


@kernel
def spliced(old: Rows, rows: Ints, columns: Ints, added: Rows) -> Rows:
    """Row i holds row i of `added` and row `rows[i]` of `old`, whose column j becomes `columns[j]`. -1 leaves out."""
    (old_starts, old_indices, old_values), (new_starts, new_indices, new_values) = old, added
    most, count = len(old_indices) + len(new_indices), 0
    starts, indices, values = np.zeros(len(rows) + 1, np.int32), np.empty(most, np.int32), np.empty(most, np.float32)
    for row, earlier in enumerate(rows):
        at, end = (old_starts[earlier], old_starts[earlier + 1]) if earlier >= 0 else (0, 0)
        new, new_end = new_starts[row], new_starts[row + 1]
        while at < end or new < new_end:
            if at < end and (new == new_end or columns[old_indices[at]] < new_indices[new]):
                indices[count], values[count] = columns[old_indices[at]], old_values[at]
                count += indices[count] >= 0
                at += 1
            else:
                indices[count], values[count] = new_indices[new], new_values[new]
                count += 1
                new += 1
        starts[row + 1] = count
    return starts, indices[:count], values[:count]
