"""Relations that repeat or mirror a target, and would give its held-out links away."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Ints, Mask, pair_keys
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
    sizes = np.array([len(distinct) for distinct in keys])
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
    return [Copy(relations[i], relations[j], is_mirrored(data, relations[i], relations[j])) for i, j in found]


def is_mirrored(data: Dataset, target: Relation, other: Relation) -> bool:
    """Whether `other` lists the links of `target` from their other end."""
    if not target.within_type:
        return target.source_type != other.source_type
    links, copied = data.links[target], data.links[other]
    same, turned = links.find(copied.source, copied.target), links.find(copied.target, copied.source)
    return bool(np.count_nonzero(turned >= 0) > np.count_nonzero(same >= 0))


def copied_values(copy: Copy, links: Links, values: Ints, copied: Links) -> Ints:
    """For each of the `copied` links of `copy.other`, the value of the same link among `links`, or -1.

    `links` are those of `copy.target`, and their `values` are not negative. An undirected link that copies two
    directed ones gets the larger value.
    """
    ends = (copied.target, copied.source) if copy.mirrored else (copied.source, copied.target)
    padded = np.append(values, -1)
    found = padded[links.find(*ends)]
    return found if copied.directed else np.maximum(found, padded[links.find(*ends[::-1])])


def without_links(
    data: Dataset,
    hidden: Mapping[Relation, Mask],
    copies: Sequence[Copy],
    hidden_negatives: Mapping[Relation, Mask] | None = None,
) -> Dataset:
    """`data` without the `hidden` links and known negatives, and without the links that copy those links."""
    removed = dict(hidden)
    for copy in copies:
        if copy.target in hidden:
            values = hidden[copy.target].astype(np.int8)
            is_copy = copied_values(copy, data.links[copy.target], values, data.links[copy.other]) == 1
            removed[copy.other] = removed.get(copy.other, False) | is_copy
    kept = [{relation: ~mask for relation, mask in masks.items()} for masks in (removed, hidden_negatives or {})]
    return data.keeping(*kept)
