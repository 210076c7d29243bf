"""Relations that repeat or mirror a target, and would give its held-out links away."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Ints, Mask, find_sorted, pair_keys
from dgl_hvgae.graph.dataset import Copy, Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation

# A relation is a copy when nearly all of its pairs are target links, so that one of its links is the answer.
# A wider relation (views, where purchases are the target) is honest evidence, and stays.
COPY_PRECISION = 0.8
# Below this share of the target's links, a full overlap is chance and reveals next to nothing.
COPY_COVERAGE = 0.02


def oriented_keys(relation: Relation, links: Links) -> Ints:
    """Keys that agree for two nodes, whichever relation joins them and from whichever end."""
    if relation.source_type > relation.target_type:
        return pair_keys(links.target, links.source)
    return pair_keys(links.source, links.target, unordered=relation.within_type)


def find_copies(data: Dataset, targets: Sequence[Relation]) -> tuple[Copy, ...]:
    by_ends: dict[frozenset[str], list[Relation]] = defaultdict(list)
    for relation in data.links:
        by_ends[frozenset(relation.ends())].append(relation)
    wanted = set(targets)
    return tuple(
        copy
        for relations in by_ends.values()
        if len(relations) > 1 and wanted.intersection(relations)
        for copy in _copies_among(data, relations)
        if copy.target in wanted
    )


def _copies_among(data: Dataset, relations: list[Relation]) -> list[Copy]:
    keys = [np.unique(oriented_keys(relation, data.links[relation])) for relation in relations]
    sizes = np.array([len(own) for own in keys])
    pairs, columns = np.unique(np.concatenate(keys), return_inverse=True)
    has_pair = sp.csr_matrix(
        (np.ones(len(columns), np.int32), columns, np.concatenate([[0], np.cumsum(sizes)])),
        shape=(len(relations), len(pairs)),
    )
    shared = (has_pair @ has_pair.T).tocoo()
    is_copy = (
        (shared.row != shared.col)
        & (shared.data >= COPY_PRECISION * sizes[shared.col])
        & (shared.data >= COPY_COVERAGE * sizes[shared.row])
    )
    found = sorted(zip(shared.row[is_copy], shared.col[is_copy], strict=True))
    return [Copy(relations[i], relations[j], relations[i].source_type != relations[j].source_type) for i, j in found]


def copied_values(data: Dataset, source: Relation, values: Ints, other: Relation) -> Ints:
    """For each link of `other`, the value of the same pair in `source`, or -1. Values are not negative."""
    keys = oriented_keys(source, data.links[source])
    order = np.argsort(keys)
    positions = find_sorted(keys[order], oriented_keys(other, data.links[other]))
    return np.append(values[order], -1)[positions]


def without_links(data: Dataset, relation: Relation, hidden: Mask, copies: Sequence[Copy]) -> Dataset:
    """`data` without the `hidden` links of `relation`, and without the same pairs in the relations that copy it."""
    keys = oriented_keys(relation, data.links[relation].select(hidden))
    others = (copy.other for copy in copies if copy.target == relation)
    kept = {other: ~np.isin(oriented_keys(other, data.links[other]), keys) for other in others}
    return data.keeping({**kept, relation: ~hidden})
