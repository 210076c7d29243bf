"""The three shapes that a block's evidence takes: of one node, of a pair, and a product of two factors."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Features, Floats, Ints, take_rows
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.products import add_asinh_of_product, product_entries
from dgl_hvgae.models.forecast.occasions import TARGET
from dgl_hvgae.models.forecast.past import Past


class NodeSignal(NamedTuple):
    """Columns with a value for each source, or for each target. `reason` is their line in an explanation."""

    reason: str
    end: int
    columns: Mapping[str, Floats]


class PairSignal(NamedTuple):
    """Columns that one of `MEASURES` gives for any pairs, from its `arguments`.

    `along` names the relation whose links between the two ends they tell of, and whether it runs from the target.
    Such pairs are always scored, so they need no retrieving.
    """

    reason: str
    measure: str
    arguments: dict[str, Any]
    along: tuple[Relation, bool] | None = None


class Via(NamedTuple):
    """What a product's inner dimension holds, so that a reason can name the node that adds most."""

    end: int  # sources or targets
    phrase: str  # with {name} for that node, and {source} for the sources' type


@dataclass(eq=False)
class ProductSignal:
    """One column, asinh(2 z), where z is an entry of `left @ right` over the typical size of its row's entries.

    `left` is sources by anything, and `right` that by the targets, or if it is dense perhaps by some `targets`. Either
    end can ask for all its candidates at once, so these columns also retrieve.
    """

    reason: str
    name: str
    left: Features  # signals share it, so it is scaled only as it is read
    scale: Floats  # of each row of `left`
    right: Features
    width: int
    targets: Ints | None
    via: tuple[int, str] | None  # a `Via`

    @classmethod
    def of(
        cls,
        past: Past,
        reason: str,
        name: str,
        factors: tuple[Features, Features],
        targets: Ints | None = None,
        via: Via | None = None,
    ) -> "ProductSignal":
        left, right = factors
        right = np.ascontiguousarray(right, np.float32) if isinstance(right, np.ndarray) else right.tocsr()
        is_seen = past.seen[TARGET] if targets is None else past.seen[TARGET][targets]
        energy = _squared(right) @ is_seen.astype(np.float32) / max(past.seen[TARGET].sum(), 1)
        scale = 2 / np.sqrt(_squared(left) @ energy + 1e-30)
        return cls(reason, name, left, scale, right, past.shape[TARGET], targets, via)

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def entries(self, nodes: Ints, starts: Ints, target: Ints) -> Floats:
        """The column for the targets `target[starts[i]:starts[i + 1]]` of each source `nodes[i]`."""
        columns = target if self.targets is None else self._columns[target]
        if not self.right.shape[1]:
            return np.zeros(len(target), np.float32)
        values = product_entries(_sparse(self._rows(nodes)), self.right, starts, np.maximum(columns, 0))
        return _asinh(values * (columns >= 0))

    def add_rows(self, nodes: Ints, reverse: bool, weight: float, rows: Floats) -> None:
        """Add the weighted column to `rows`: for all targets of some sources, or with `reverse` the other way round."""
        if not (reverse or isinstance(self.right, np.ndarray)):
            add_asinh_of_product(_sparse(self._rows(nodes)), self.right, weight, rows)
            return
        if reverse:
            chosen = sp.identity(self.width, np.float32, "csr")[nodes]
            chosen = chosen if self.targets is None else chosen[:, self.targets]
            product = (self._scaled @ (chosen @ self._turned).T).T
        else:
            product = self._rows(nodes) @ self.right
        if not isinstance(product, np.ndarray):
            entries = product.tocoo()
            rows[entries.row, entries.col] += weight * _asinh(entries.data)
        elif reverse or self.targets is None:
            rows += weight * _asinh(product)
        else:
            rows[:, self.targets] += weight * _asinh(product)

    def largest_terms(self, source: Ints, target: Ints) -> Ints:
        """For each pair, the inner position that adds most to its entry, or -1. Both factors must be sparse."""
        terms = _sparse(self._rows(source)).multiply(self._turned[target]).tocsr()
        return np.where(terms.getnnz(axis=1) > 0, np.ravel(terms.argmax(axis=1)), -1)

    def _rows(self, nodes: Ints) -> Features:
        if isinstance(self.left, np.ndarray):
            return scaled(self.left[nodes], rows=self.scale[nodes])
        rows = take_rows(self.left, nodes)
        rows.data = rows.data.astype(np.float32) * self.scale[nodes].astype(np.float32).repeat(np.diff(rows.indptr))
        return rows

    @cached_property
    def _scaled(self) -> Features:
        return scaled(self.left, rows=self.scale)

    @cached_property
    def _turned(self) -> Features:
        return np.ascontiguousarray(self.right.T) if isinstance(self.right, np.ndarray) else self.right.T.tocsr()

    @cached_property
    def _columns(self) -> Ints:
        assert self.targets is not None
        columns = np.full(self.width, -1)
        columns[self.targets] = np.arange(len(self.targets))
        return columns


Signal = NodeSignal | PairSignal | ProductSignal


def scaled(matrix: Features, rows: Floats | None = None, columns: Floats | None = None) -> Features:
    """A float32 copy with each row and each column multiplied by its factor."""
    if isinstance(matrix, np.ndarray):
        return (matrix * (1 if rows is None else rows[:, None]) * (1 if columns is None else columns)).astype(
            np.float32
        )
    matrix = matrix.astype(np.float32)
    if rows is not None:
        matrix.data *= rows.astype(np.float32).repeat(np.diff(matrix.indptr))
    if columns is not None:
        matrix.data *= columns.astype(np.float32)[matrix.indices]
    return matrix


def sums(matrix: sp.csr_matrix, axis: int) -> Floats:
    return np.asarray(matrix.sum(axis=axis)).ravel()


def damped(matrix: sp.csr_matrix, power: float) -> sp.csr_matrix:
    """Each row over (its sum + 5) to a `power`, since a node that has everything says little about any one thing."""
    return scaled(matrix, rows=(sums(matrix, 1) + 5) ** -power)


def unit_length(matrix: sp.csr_matrix) -> sp.csr_matrix:
    return scaled(matrix, rows=(sums(matrix.power(2), 1) + 1e-20) ** -0.5)


def _sparse(rows: Features) -> sp.csr_matrix:
    """Dense rows keep their zeros, as SciPy is slow to look for them."""
    if not isinstance(rows, np.ndarray):
        return rows
    count, width = rows.shape
    columns = np.tile(np.arange(width, dtype=np.int32), count)
    return sp.csr_matrix((rows.ravel(), columns, np.arange(count + 1) * width), rows.shape)


def _squared(matrix: Features) -> Features:
    return np.square(matrix) if isinstance(matrix, np.ndarray) else matrix.power(2)


def _asinh(values: Floats) -> Floats:
    """NumPy's own is several times slower, as it has no vector form."""
    return np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values)
