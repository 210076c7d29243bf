"""Pairs that are not links, for validation and test."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Ints, Mask, find_sorted, key_pairs, pair_keys, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.schema import Relation

Pairs = tuple[Ints, Ints]
MOST_ROUNDS = 30


def linked_pairs(data: Dataset, relation: Relation, known: Links | None = None) -> sp.csr_matrix:
    """Sources by targets, true where a pair is no candidate: a link, and within one type its reverse or a loop.

    The links are `known`, by default all of `data`'s.
    """
    links = data.links[relation] if known is None else known
    source, target = links.source, links.target
    if relation.within_type:
        loops = np.arange(data.shape(relation)[0], dtype=source.dtype)
        source, target = np.concatenate([source, target, loops]), np.concatenate([target, source, loops])
    return sp.csr_matrix((np.ones(len(source), bool), (source, target)), shape=data.shape(relation))


def unlinked_test(data: Dataset, relation: Relation) -> Callable[[Ints, Ints], Mask]:
    """A test that is true for pairs that are no link of `data`; within one type, nor its reverse or a loop."""
    links, unordered = data.links[relation], relation.within_type
    real = np.sort(pair_keys(links.source, links.target, unordered))

    def is_unlinked(source: Ints, target: Ints) -> Mask:
        is_free = find_sorted(real, pair_keys(source, target, unordered)) < 0
        return is_free & (source != target) if unordered else is_free

    return is_unlinked


def draw_unlinked(data: Dataset, relation: Relation, count: int, propose: Callable[[int], Pairs]) -> Pairs:
    """Up to `count` distinct pairs from `propose(n)` that are no link of `data`, in either direction.

    Fewer come back only where the relation is so dense that there are no more to find.
    """
    is_unlinked, unordered = unlinked_test(data, relation), relation.within_type
    found = np.empty(0, np.int64)
    for _ in range(MOST_ROUNDS):
        source, target = propose(max(2 * (count - len(found)), count // 4, 256))
        found = np.concatenate([found, pair_keys(source, target)[is_unlinked(source, target)]])
        _, first = np.unique(pair_keys(*key_pairs(found), unordered), return_index=True)
        found = found[np.sort(first)[:count]]
        if len(found) == count:
            break
    return key_pairs(found)


def typed_negatives(data: Dataset, relation: Relation) -> dict[Part, Pairs]:
    """One uniform pair of the relation's types for each validation and test link. The two sets share no pair."""
    assert data.split is not None
    rng = seeded(data.split.config.seed, "negatives", relation)
    sources, targets = data.shape(relation)
    validation, test = (int(np.sum(data.split.parts[relation] == part)) for part in (Part.VALIDATION, Part.TEST))
    source, target = draw_unlinked(
        data, relation, validation + test, lambda n: (rng.integers(sources, size=n), rng.integers(targets, size=n))
    )
    cut = len(source) * validation // (validation + test)
    return {Part.VALIDATION: (source[:cut], target[:cut]), Part.TEST: (source[cut:], target[cut:])}
