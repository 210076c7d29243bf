"""Array types, and the set operations on pairs that the package shares."""

import zlib
from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Ints = NDArray[Any]
Floats = NDArray[Any]
Mask = NDArray[np.bool_]
Features = Floats | sp.csr_matrix
Arrays = dict[str, np.ndarray]
Index = dict[str, Arrays]  # what a scorer has worked out from a graph, by name


def pair_keys(source: Ints, target: Ints, unordered: bool = False) -> Ints:
    """One int64 for each pair, which sorts by source and then by target."""
    if unordered:
        source, target = np.minimum(source, target), np.maximum(source, target)
    return (source.astype(np.int64) << 32) | target


def key_pairs(keys: Ints) -> tuple[Ints, Ints]:
    return (keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32)


def find_sorted(sorted_keys: Ints, keys: Ints) -> Ints:
    """The position of each key in `sorted_keys`, or -1."""
    if len(sorted_keys) == 0:
        return np.full(len(keys), -1)
    positions = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[positions] == keys, positions, -1)


def slices(count: int, step: int) -> Iterator[slice]:
    """Slices of `step` rows that cover `count` of them. There is always at least one."""
    return (slice(start, start + step) for start in range(0, max(count, 1), step))


def take_rows(matrix: sp.csr_matrix, rows: Ints) -> sp.csr_matrix:
    """`matrix[rows]`, without the checks that take most of SciPy's time for one row."""
    if len(rows) != 1:
        return matrix[rows]
    start, stop = matrix.indptr[rows[0]], matrix.indptr[rows[0] + 1]
    return one_row(matrix.indices[start:stop].copy(), matrix.data[start:stop].copy(), matrix.shape[1])


def one_row(indices: Ints, values: Floats, columns: int) -> sp.csr_matrix:
    """A matrix (1, columns) on these very arrays."""
    row = copy(_empty_row(columns))
    row.data, row.indices, row.indptr = values, indices, np.array([0, len(indices)], indices.dtype)
    return row


@lru_cache(maxsize=64)
def _empty_row(columns: int) -> sp.csr_matrix:
    return sp.csr_matrix((1, columns))


def seeded(seed: int, *purpose: object) -> np.random.Generator:
    """A random stream for one purpose, so that no draw shifts another. It does not depend on PYTHONHASHSEED."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])
