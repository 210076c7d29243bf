"""An inverted-file index, which finds vectors of large inner product among the few lists nearest to a query."""

import math

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.inverted_file import MOST_OF_A_LIST, Lists
from dgl_hvgae.scoring.scorer import blocks

SHORTEST_LIST = 128
SAMPLES_PER_LIST, ROUNDS = 32, 4  # of spherical k-means
LEVELS = 127


def index_vectors(vectors: Floats) -> Lists:
    """The index of (N, width) vectors, which it keeps to about two digits."""
    count = 1 if len(vectors) <= MOST_OF_A_LIST else min(len(vectors) // SHORTEST_LIST, 2 * math.isqrt(len(vectors)))
    centres = _centres(vectors, count)
    member, lengths = _nearest(vectors, centres), np.einsum("ij,ij->i", vectors, vectors)
    nodes = np.lexsort((-lengths, member)).astype(np.int32)
    codes, scales = quantised(vectors)
    directions = np.rint(centres.numpy() * (LEVELS / max(float(centres.abs().max()), 1e-30))).astype(np.int8)
    return _lists(directions, member, nodes, codes[nodes], scales[nodes])


def with_vectors(lists: Lists, earlier_rows: Ints, changed: Ints, vectors: Floats) -> Lists:
    """The index of nodes that had the `earlier_rows`, where the `changed` ones, and so all new ones, have `vectors`.

    The centres stay. A changed vector goes to the head of its list, so that a search of a long list meets it.
    """
    places = lists.places[earlier_rows]
    member, rank = np.repeat(np.arange(len(lists.centres)), np.diff(lists.starts))[places], places.copy()
    if len(changed):
        member[changed] = _nearest(vectors, torch.from_numpy(lists.centres.astype(np.float32)))
        rank[changed] = np.where(vectors.any(axis=1), -1, len(lists.nodes))
    nodes = np.lexsort((rank, member)).astype(np.int32)
    result = _lists(lists.centres, member, nodes, lists.codes[places[nodes]], lists.scales[places[nodes]])
    result.codes[result.places[changed]], result.scales[result.places[changed]] = quantised(vectors)
    return result


def _lists(centres: Ints, member: Ints, nodes: Ints, codes: Ints, scales: Floats) -> Lists:
    places = np.empty_like(nodes)
    places[nodes] = np.arange(len(nodes))
    return Lists(centres, np.searchsorted(member[nodes], np.arange(len(centres) + 1)), codes, scales, nodes, places)


def quantised(vectors: Floats) -> tuple[Ints, Floats]:
    """Bytes (N, width), and the scale (N,) by which each row is multiplied to give its vector."""
    values = torch.from_numpy(vectors)
    scales = torch.linalg.vector_norm(values, torch.inf, dim=1).div_(LEVELS).clamp_(min=1e-30)
    return (values / scales[:, None]).round_().to(torch.int8).numpy(), scales.numpy()


def _centres(vectors: Floats, count: int) -> torch.Tensor:
    chosen = np.random.default_rng(0).permutation(len(vectors))[: SAMPLES_PER_LIST * count]
    sample = torch.nn.functional.normalize(torch.from_numpy(vectors[chosen]))
    centres = sample[:count]
    for _ in range(ROUNDS):
        member = torch.from_numpy(_nearest(sample.numpy(), centres))
        centres = torch.nn.functional.normalize((1e-3 * centres).index_add_(0, member, sample))
    return centres


def _nearest(vectors: Floats, centres: torch.Tensor) -> Ints:
    parts = (torch.from_numpy(vectors[block]) @ centres.T for block in blocks(len(vectors), 16 * len(centres)))
    return np.concatenate([part.numpy().argmax(1) for part in parts])
