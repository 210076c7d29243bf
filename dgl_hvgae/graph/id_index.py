"""Where ids stand in a column of them, at a cost that follows the number asked for."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgl_hvgae.graph.arrays import Ints, slices
from dgl_hvgae.graph.memo import remembered

if TYPE_CHECKING:
    from dgl_hvgae.graph.nodes import Nodes

FEW = 1 / 16  # of the ids; for more, hashing them all in Arrow is quicker
SCANS = 3  # a command looks ids up no more often than this, and so never waits for an index
HASHED_AT_ONCE = 1 << 16


class IdIndex:
    """It scans the column for the first few look-ups, and then keeps the ids' sorted hashes."""

    def __init__(self, ids: pa.Array) -> None:
        self.ids, self._scans = ids, 0

    def rows(self, wanted: pa.Array | pa.ChunkedArray) -> Ints:
        """The first row of each id, or -1."""
        wanted = wanted if wanted.type == self.ids.type else wanted.cast(self.ids.type)
        if len(wanted) > FEW * len(self.ids) or not len(wanted):
            return _positions(wanted, self.ids)
        if self._scans < SCANS:
            self._scans += 1
            return self._scan(wanted)
        (hashes, order), texts = self._hashed, wanted.to_pylist()
        keys = _hashes(texts)
        at = hashes[:-1].searchsorted(keys)
        rows = order[at]
        is_same = np.array([found == text for found, text in zip(self.ids.take(rows).to_pylist(), texts, strict=True)])
        if is_same.all():
            return rows
        shares_a_hash = ~is_same & (hashes[at] == keys)
        return self._scan(wanted) if shares_a_hash.any() else np.where(is_same, rows, -1)

    def quick_row(self, text: str) -> int | None:
        """The row of one id with no array in between, or None where it takes `rows` to tell."""
        if self._scans < SCANS:
            return None
        hashes, order = self._hashed
        row = order.item(min(int(hashes.searchsorted(hash(text))), len(order) - 1))
        return row if self.ids[row].as_py() == text else None

    def _scan(self, wanted: pa.Array | pa.ChunkedArray) -> Ints:
        matches = np.flatnonzero(pc.is_in(self.ids, value_set=wanted).to_numpy(zero_copy_only=False))
        return np.append(matches, -1).astype(np.int32)[_positions(wanted, self.ids.take(matches))]

    @cached_property
    def _hashed(self) -> tuple[Ints, Ints]:
        hashes = np.concatenate([_hashes(self.ids[part].to_pylist()) for part in slices(len(self.ids), HASHED_AT_ONCE)])
        order = np.argsort(hashes, kind="stable")
        return hashes[order], order.astype(np.int32)


@remembered
def id_index(nodes: "Nodes") -> IdIndex:
    return IdIndex(nodes.ids)


def _hashes(texts: list[str]) -> Ints:
    return np.fromiter(map(hash, texts), np.int64, len(texts))


def _positions(wanted: pa.Array | pa.ChunkedArray, ids: pa.Array) -> Ints:
    return pc.index_in(wanted, value_set=ids).fill_null(-1).to_numpy(zero_copy_only=False)
