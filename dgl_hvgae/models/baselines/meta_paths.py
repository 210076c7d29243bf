"""Meta-paths, and the graph that each makes among the nodes of one type."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import InputError, unknown
from dgl_hvgae.graph.dataset import Dataset

MetaPath = tuple[str, ...]  # node types, the last the same as the first


def joined_types(data: Dataset) -> list[tuple[str, str]]:
    return list(dict.fromkeys(relation.ends(reverse) for relation in data.links for reverse in (False, True)))


def choose_paths(data: Dataset, given: Sequence[Sequence[str]]) -> list[MetaPath]:
    """The given paths, checked; for a type that starts none of them, each shortest way back to it."""
    steps = joined_types(data)
    for path in given:
        if not isinstance(path, list | tuple) or len(path) < 2 or path[0] != path[-1]:
            raise InputError(f"A meta-path lists node types and ends with its first, as [a, b, a] does; got {path!r}.")
        for start, end in pairwise(path):
            if (start, end) not in steps:
                raise unknown("step of a meta-path", f"{start} to {end}", (f"{a} to {b}" for a, b in steps))
    paths = [tuple(path) for path in given]
    for name in data.nodes:
        if not any(path[0] == name for path in paths):
            trips = [(name, name) if end == name else (name, end, name) for start, end in steps if start == name]
            paths += trips or [(name,)]
    return paths


def path_neighbours(data: Dataset, path: MetaPath, most: int, rng: np.random.Generator) -> sp.csr_matrix:
    """Each node itself, and the `most` that the most paths reach. Every step is capped too, so hubs cost no more."""
    itself = sp.identity(len(data.nodes[path[0]]), np.float32, "csr")
    reached = itself
    for start, end in pairwise(path):
        reached = _strongest(reached @ _strongest(_step(data, start, end), most, rng), most, rng)
    return (reached + itself).sorted_indices()


def _step(data: Dataset, start: str, end: str) -> sp.csr_matrix:
    forward = [data.adjacency(relation) for relation in data.links if relation.ends() == (start, end)]
    backward = [data.adjacency(relation).T for relation in data.links if relation.ends() == (end, start)]
    return sp.csr_matrix(sum(forward + backward))


def _strongest(counts: sp.csr_matrix, most: int, rng: np.random.Generator) -> sp.csr_matrix:
    """The `most` largest entries of each row, with ties drawn at random."""
    entries = counts.tocoo()
    order = np.lexsort((-entries.data - rng.random(entries.nnz) / 2, entries.row))
    kept = order[np.arange(entries.nnz) - counts.indptr[entries.row] < most]
    return sp.csr_matrix((entries.data[kept], (entries.row[kept], entries.col[kept])), counts.shape)
