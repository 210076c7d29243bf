"""The entries of a sparse matrix, in the forms that Numba's kernels and DGL's operators want."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from dgl_hvgae.compat import dgl
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.kernels.sums import group_by


class CSRIndex:
    """Row i has the entries `indptr[i]` to `indptr[i + 1]`; entry e lies in column `columns[e]`."""

    def __init__(self, indptr: Ints, columns: Ints, num_columns: int) -> None:
        self.indptr = np.ascontiguousarray(indptr, np.int64)
        self.columns = np.ascontiguousarray(columns, np.int32)
        self.num_rows, self.num_columns = len(indptr) - 1, num_columns
        self._blocks: dict[torch.device, Any] = {}

    @classmethod
    def of_entries(cls, rows: Ints, columns: Ints, shape: tuple[int, int]) -> tuple["CSRIndex", Ints]:
        """The index, and for each of its entries the position that it was given at. Rows keep their order."""
        indptr, order = np.zeros(shape[0] + 1, np.int64), np.empty(len(rows), np.int64)
        group_by(np.ascontiguousarray(rows, np.int32), indptr, order)
        return cls(indptr, columns[order], shape[1]), order

    @cached_property
    def rows(self) -> Ints:
        return np.repeat(np.arange(self.num_rows, dtype=np.int32), np.diff(self.indptr))

    @cached_property
    def transposed(self) -> tuple["CSRIndex", Ints]:
        return CSRIndex.of_entries(self.columns, self.rows, (self.num_columns, self.num_rows))

    def select(self, rows: Ints) -> tuple["CSRIndex", Ints]:
        """The index of some rows, and where its entries lie in this one."""
        starts = self.indptr[rows]
        counts = self.indptr[rows + 1] - starts
        indptr = np.concatenate([[0], np.cumsum(counts)])
        entries = np.repeat(starts - indptr[:-1], counts) + np.arange(indptr[-1])
        return CSRIndex(indptr, self.columns[entries], self.num_columns), entries

    def block(self, device: torch.device) -> Any:
        """A DGL block with an edge from column to row for each entry, in order."""
        if device not in self._blocks:
            ends = torch.from_numpy(self.columns).long(), torch.from_numpy(self.rows).long()
            self._blocks[device] = dgl.create_block(ends, self.num_columns, self.num_rows).to(device)
        return self._blocks[device]
