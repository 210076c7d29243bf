"""Sampled negatives: candidate pairs that validation and test links are told apart from."""

from collections.abc import Callable

import numpy as np

from dgl_hvgae.graph.arrays import Ints, key_pairs, pair_keys, seeded
from dgl_hvgae.graph.candidates import is_candidate
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation

Pairs = tuple[Ints, Ints]
MOST_ROUNDS = 30


def draw_unlinked(data: Dataset, relation: Relation, count: int, propose: Callable[[int], Pairs]) -> Pairs:
    """Up to `count` distinct pairs from `propose(n)` that are candidates even with all of `data` known.

    Fewer come back only where the relation is so dense that there are no more to find.
    """
    links = data.links[relation]
    found = np.empty(0, np.int64)
    for _ in range(MOST_ROUNDS):
        source, target = propose(max(2 * (count - len(found)), count // 4, 256))
        found = np.concatenate([found, pair_keys(source, target)[is_candidate(relation, links, source, target)]])
        _, first = np.unique(pair_keys(*key_pairs(found), not links.directed), return_index=True)
        found = found[np.sort(first)[:count]]
        if len(found) == count:
            break
    return key_pairs(found)


def typed_negatives(data: Dataset, relation: Relation, part: Part) -> Pairs:
    """One uniform pair of the relation's types for each link of the validation or test side. The two share no pair."""
    split = data.split
    assert split is not None
    sources, targets = data.shape(relation)

    def draw(known: Dataset, count: int, *purpose: object) -> Pairs:
        rng = seeded(split.config.seed, "negatives", relation, *purpose)
        return draw_unlinked(
            known, relation, count, lambda n: (rng.integers(sources, size=n), rng.integers(targets, size=n))
        )

    validation, test = (len(data.held_out(relation, side)) for side in (Part.VALIDATION, Part.TEST))
    if relation not in split.by_time:
        source, target = draw(data, validation + test)
        cut = len(source) * validation // max(validation + test, 1)
        side = slice(cut) if part == Part.VALIDATION else slice(cut, None)
        return source[side], target[side]
    # Validation must not depend on what is linked after its period, so it cannot avoid the test links.
    earlier = draw(data.before_test, validation)
    if part == Part.VALIDATION:
        return earlier
    source, target = draw(data, test, part.name)
    unordered = not data.links[relation].directed
    is_new = ~np.isin(pair_keys(source, target, unordered), pair_keys(*earlier, unordered))
    return source[is_new], target[is_new]
