"""Masked copies of the training graph. A model that sees the link it scores learns only to read it back."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Ints, Mask, seeded
from dgl_hvgae.graph.copies import copied_values
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.split import link_groups
from dgl_hvgae.graph.task import Task

NEW_NODE_SHARE = 0.1  # of the links that a fold hides
MOST_WINDOWS = 0.5  # the share of the past that a fold may cut off


class Fold(NamedTuple):
    data: Dataset
    hidden: Mapping[Relation, Links]  # to be found; both ends of each are still described


def masked_folds(task: Task, share: float, seed: int, purpose: str) -> Iterator[Fold]:
    """Folds that each hide another `share` of the targets, in the way that the validation links were held out."""
    count = max(2, round(1 / share))
    if _is_by_time(task):
        yield from _time_folds(task, count)
        return
    data, numbers = task.data, _fold_numbers(task, count, seeded(seed, purpose))
    for fold in range(count):
        hidden = {relation: own == fold for relation, own in numbers.items()}
        for relation in task.targets:
            hidden[relation] |= _new_nodes(data, relation, hidden[relation], seeded(seed, purpose, fold, relation))
        yield _fold(task, hidden, hidden)


def described_links(data: Dataset, links: Mapping[Relation, Links]) -> dict[Relation, Links]:
    """A node known only through a hidden link would give itself away by its degree of 0, so its links do not count."""
    is_described = {node_type: data.is_described(node_type) for node_type in data.nodes}
    return {
        relation: own.select(
            is_described[relation.source_type][own.source] & is_described[relation.target_type][own.target]
        )
        for relation, own in links.items()
    }


def _fold(task: Task, hidden: Mapping[Relation, Mask], removed: Mapping[Relation, Mask]) -> Fold:
    data, removed = task.data, dict(removed)
    for target, other, _ in task.copies:
        is_copy = copied_values(data, target, hidden[target].astype(np.int8), other) == 1
        removed[other] = removed.get(other, False) | is_copy
    masked = data.keeping({relation: ~own for relation, own in removed.items()})
    return Fold(masked, described_links(masked, {one: data.links[one].select(hidden[one]) for one in task.targets}))


def _fold_numbers(task: Task, count: int, rng: np.random.Generator) -> dict[Relation, Ints]:
    data, numbers = task.data, {}
    by_node = {node_type: rng.integers(count, size=len(nodes)) for node_type, nodes in data.nodes.items()}
    copied = {relation for copy in task.copies for relation in copy[:2]}
    for relation in task.targets:
        links, held = data.links[relation], task.validation[relation]
        if _is_cold(links.source, held.source):
            numbers[relation] = by_node[relation.source_type][links.source]
        elif _is_cold(links.target, held.target):
            numbers[relation] = by_node[relation.target_type][links.target]
        else:  # a→b and b→a are hidden apart, so that reciprocity can be learned, unless a copy would mix them up
            groups, size = link_groups(relation, links) if relation in copied else (np.arange(len(links)), len(links))
            numbers[relation] = np.append(rng.permutation(size) % count, -1)[groups]
    for target, other, _ in task.copies:
        if other in numbers:
            shared = copied_values(data, target, numbers[target], other)
            numbers[other] = np.where(shared >= 0, shared, numbers[other])
    for relation, own in numbers.items():
        if relation.within_type:
            own[data.links[relation].source == data.links[relation].target] = -1
    return numbers


def _is_cold(trained: Ints, held: Ints) -> bool:
    """Whether validation holds out whole nodes of this end, which then have several links and none in training."""
    return len(np.unique(held)) < len(held) and not np.isin(held, trained).any()


def _new_nodes(data: Dataset, relation: Relation, hidden: Mask, rng: np.random.Generator) -> Mask:
    """All links of a few nodes, at an end where masking leaves hardly any node without links, as a new node is."""
    links, chosen = data.links[relation], np.zeros(len(hidden), bool)
    for node_type, end in ((relation.source_type, links.source), (relation.target_type, links.target)):
        nodes = data.nodes[node_type]
        is_bare = np.bincount(end[~hidden], minlength=len(nodes)) == 0
        if nodes.features is not None and is_bare[end[hidden]].sum() < 0.01 * hidden.sum():
            chosen |= (rng.random(len(nodes)) < NEW_NODE_SHARE * hidden.mean())[end]
    return chosen


def _is_by_time(task: Task) -> bool:
    times = [(task.data.links[relation].time, task.validation[relation].time) for relation in task.targets]
    return all(
        past is not None and next_ is not None and past.min() < past.max() < next_.min() for past, next_ in times
    )


def _time_folds(task: Task, count: int) -> Iterator[Fold]:
    """Windows from the latest backwards, each with everything after it removed."""
    times = {relation: links.time for relation, links in task.data.links.items() if links.time is not None}
    past = np.concatenate([times[relation] for relation in task.targets])
    starts = np.quantile(past, 1 - np.arange(1, max(2, round(MOST_WINDOWS * count))) / count, method="higher")
    end = np.inf
    for start in np.unique(np.maximum(starts, past[past > past.min()].min()))[::-1]:
        removed = {relation: own >= start for relation, own in times.items()}
        yield _fold(task, {one: removed[one] & (times[one] < end) for one in task.targets}, removed)
        end = start
