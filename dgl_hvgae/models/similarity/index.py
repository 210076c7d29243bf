"""The nodes whose profiles are nearest to one node's, for bounded work.

The nodes that share an entry with it, or a bucket of its embedding, are proposed. The best of those are then scored.
"""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, seeded
from dgl_hvgae.kernels.overlaps import column_sums, row_products
from dgl_hvgae.models.similarity.profiles import Profiles

MOST_ENTRIES = 2_048  # of the asking node. A hub's products are estimated from a sample of this size.
MOST_VISITS = 60_000  # to the nodes that share those entries
LONGEST_COLUMN = 2_000  # of the nodes that share one entry
SHORTLIST = 100  # beyond the number that is asked for
TABLES, BUCKET = 16, 128  # an embedding is compared with those of one bucket in each table
LEAST_SCORE = 1e-6  # below this, a product of embeddings is rounding


class SimilarityIndex:
    def __init__(self, profiles: Profiles) -> None:
        self.entries, self.vectors, self.chance = profiles.entries, profiles.vectors, profiles.chance
        # An entry weighs most in the shortest profiles. Each column lists those first, so a long one can be cut.
        order = np.argsort(profiles.lengths, kind="stable").astype(np.int32)
        by_column = self.entries[order].tocsc()
        self._columns = by_column.indptr, order[by_column.indices], by_column.data
        self._column_lengths = np.diff(by_column.indptr)
        self._buckets = Buckets(self.vectors) if self.vectors.shape[1] else None

    def nearest(self, node: int, k: int) -> tuple[Ints, Floats]:
        """Up to `k` other nodes that have something in common with `node`, and their similarities, best first."""
        entries = self.entries
        span = slice(entries.indptr[node], entries.indptr[node + 1])
        kept, weights = _sample(entries.data[span], entries.data[span] ** 2, np.ones(1), MOST_ENTRIES)
        columns, size = entries.indices[span][kept], k + SHORTLIST
        found = self._sharing(node, columns, weights, size)
        if self._buckets is not None and self.vectors[node].any():
            near = self._buckets.around(node, size)
            found = np.union1d(found, _best(near, self.vectors[near] @ self.vectors[node], size))
        found = found[found != node]
        scores = row_products(columns, weights, found, entries.indptr, entries.indices, entries.data)
        scores += self.vectors[found] @ self.vectors[node]
        is_related = scores > LEAST_SCORE
        found, scores = found[is_related], (scores - self._by_chance(node, found))[is_related]
        best = np.lexsort((found, -scores))[:k]
        return found[best], scores[best].clip(0, 1)

    def _sharing(self, node: int, columns: Ints, weights: Floats, size: int) -> Ints:
        lengths = np.minimum(self._column_lengths[columns], max(LONGEST_COLUMN, size)).astype(np.int64)
        kept, weights = _sample(weights, weights / np.sqrt(lengths), lengths, max(MOST_VISITS, 10 * size))
        found, sums = column_sums(columns[kept], weights, lengths[kept], *self._columns)
        return _best(found, sums - self._by_chance(node, found), size)

    def _by_chance(self, node: int, others: Ints) -> Floats:
        starts, facets, values = self.chance.indptr, self.chance.indices, self.chance.data
        span = slice(starts[node], starts[node + 1])
        return row_products(facets[span], values[span], others, starts, facets, values)


class Buckets:
    """Embeddings in the order of their sides of random planes (Charikar, 2002), so that near ones tend to be close."""

    def __init__(self, vectors: Floats) -> None:
        rng, bits = seeded(0, "similar"), len(vectors).bit_length()
        self.orders = np.empty((TABLES, len(vectors)), np.int32)
        self.places = np.empty_like(self.orders)
        for order, place in zip(self.orders, self.places, strict=True):
            sides = vectors @ rng.standard_normal((vectors.shape[1], bits), np.float32) > 0
            order[:] = np.argsort(sides @ (1 << np.arange(bits)), kind="stable")
            place[order] = np.arange(len(vectors))

    def around(self, node: int, least: int) -> Ints:
        count, width = self.orders.shape[1], max(BUCKET, least)
        if count <= TABLES * width:
            return np.arange(count, dtype=np.int32)
        starts = np.clip(self.places[:, node] - width // 2, 0, count - width)
        return np.unique(np.take_along_axis(self.orders, starts[:, None] + np.arange(width), axis=1))


def _sample(weights: Floats, importance: Floats, costs: Floats, budget: int) -> tuple[Ints, Floats]:
    """The positions of entries that cost about `budget`, and weights with which their sums estimate those of all.

    It is a systematic sample, so the same question always gets the same answer.
    """
    costs = np.broadcast_to(costs, weights.shape)
    if costs.sum() <= budget:
        return np.arange(len(weights)), weights
    chances = np.minimum(importance * (budget / (importance @ costs)), 1)
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return kept, (weights[kept] / chances[kept]).astype(np.float32)


def _best(nodes: Ints, scores: Floats, size: int) -> Ints:
    return nodes if len(nodes) <= size else nodes[np.argpartition(-scores, size)[:size]]
