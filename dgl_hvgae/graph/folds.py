"""Masked copies of the training graph. A model that sees the link it scores learns only to read it back."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dgl_hvgae.config import COLD_STARTS
from dgl_hvgae.graph.arrays import Ints, Mask, seeded
from dgl_hvgae.graph.candidates import can_be_missing, missing_together
from dgl_hvgae.graph.copies import copied_values, without_links
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.paths import bundles, unnamed
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task

NEW_NODE_SHARE = 0.1  # of the links that a fold hides
MOST_WINDOWS = 0.5  # the share of the past that a fold may cut off


class Fold(NamedTuple):
    data: Dataset
    hidden: Mapping[Relation, Links]  # the links to find, for some of the targets; both ends of each are still warm


def masked_folds(
    task: Task, share: float, seed: int, purpose: str, relations: Collection[Relation] | None = None
) -> Iterator[Fold]:
    """Folds that each hide another `share` of the targets' links, in the way that the task's split holds links out.

    Only the folds that hide links of `relations`, by default all targets, are made.
    """
    wanted = set(task.targets if relations is None else relations)
    if wanted.intersection(task.by_time):
        yield from time_folds(task, share)
    if wanted.difference(task.by_time):
        undated = [relation for relation in task.targets if relation not in task.by_time]
        yield from random_folds(task, undated, share, seed, purpose)


def random_folds(task: Task, targets: Collection[Relation], share: float, seed: int, purpose: str) -> Iterator[Fold]:
    """Folds that hide links and known negatives of `targets` at random, or by node under a cold start."""
    data, count, bundled = task.data, _fold_count(share), bundles(task.data.links)
    numbers, negative_numbers = fold_numbers(task, targets, count, seeded(seed, purpose))
    for fold in range(count):
        hidden = {relation: (folds == fold).any(axis=0) for relation, folds in numbers.items()}
        for relation in targets:
            if relation.within_type and unnamed(relation) in bundled:
                hidden[relation] |= _new_entities(task, relation, count, seeded(seed, purpose, fold, unnamed(relation)))
            else:
                hidden[relation] |= _new_nodes(task, relation, hidden[relation], seeded(seed, purpose, fold, relation))
            hidden[relation] &= can_be_missing(relation, data.links[relation], *data.links[relation].ends())
        hidden_negatives = {relation: (folds == fold).any(axis=0) for relation, folds in negative_numbers.items()}
        masked = without_links(data, hidden, task.copies, hidden_negatives)
        yield Fold(masked, warm_links(masked, {one: data.links[one].select(hidden[one]) for one in targets}))


def time_folds(task: Task, share: float) -> Iterator[Fold]:
    """Periods from the latest backwards. Each fold is the graph as it stood when its period began."""
    data, count = task.data, _fold_count(share)
    times = {relation: time for relation in task.by_time if (time := data.links[relation].time) is not None}
    past = np.concatenate(list(times.values()))
    if past.min() == past.max():
        return
    starts = np.quantile(past, 1 - np.arange(1, max(2, round(MOST_WINDOWS * count))) / count, method="higher")
    later = data
    for start in np.unique(np.maximum(starts, past[past > past.min()].min()))[::-1]:
        new = {relation: later.links[relation].since(start, relation.within_type) for relation in times}
        is_new = {relation: new[relation].find(*later.links[relation].ends()) >= 0 for relation in times}
        earlier = without_links(later, is_new, task.copies).before(start)
        yield Fold(earlier, warm_links(earlier, new))
        later = earlier


def warm_links(data: Dataset, links: Mapping[Relation, Links]) -> dict[Relation, Links]:
    """The links whose two ends are warm in `data`. A cold node would give its hidden link away by its degree of 0."""
    is_warm = {node_type: data.is_warm(node_type) for node_type in {end for one in links for end in one.ends()}}
    return {
        relation: pairs.select(
            is_warm[relation.source_type][pairs.source] & is_warm[relation.target_type][pairs.target]
        )
        for relation, pairs in links.items()
    }


def _fold_count(share: float) -> int:
    return max(2, round(1 / share))


def fold_numbers(
    task: Task, targets: Collection[Relation], count: int, rng: np.random.Generator
) -> tuple[dict[Relation, Ints], dict[Relation, Ints]]:
    """The folds that hide each link, and each known negative, as (1, E). A link shares its fold with its copies.

    Under a cold start within one type they are (2, E), as a link is hidden with either of its ends.
    """
    data, is_cold = task.data, task.split.kind in COLD_STARTS
    by_node = {node_type: rng.integers(count, size=len(nodes)) for node_type, nodes in data.nodes.items()}

    def draw(relation: Relation, links: Links) -> Ints:
        if not is_cold:
            groups, size = missing_together(relation, links)
            return rng.permutation(size)[None, groups] % count
        sides = (0, 1) if relation.within_type else (int(task.split.kind == "cold-target"),)
        return np.stack([by_node[relation.ends()[side]][links.ends()[side]] for side in sides])

    numbers = {relation: draw(relation, data.links[relation]) for relation in targets}
    for copy in () if is_cold else task.copies:
        if copy.target in numbers and copy.other in numbers:
            shared = copied_values(copy, data.links[copy.target], numbers[copy.target][0], data.links[copy.other])
            numbers[copy.other] = np.where(shared >= 0, shared, numbers[copy.other])
    negatives = {relation: known for relation in targets if (known := data.links[relation].negatives) is not None}
    return numbers, {relation: draw(relation, known) for relation, known in negatives.items()}


def _new_entities(task: Task, relation: Relation, folds: int, rng: np.random.Generator) -> Mask:
    """All links of a few nodes that have attributes. `rng` picks the same nodes for every relation of a bundle.

    A node that lost just one end of one relation would look like no real node, and give its links away.
    """
    nodes, links = task.data.nodes[relation.source_type], task.data.links[relation]
    if nodes.features is None or task.split.kind in COLD_STARTS:
        return np.zeros(len(links), bool)
    is_new = rng.random(len(nodes)) < NEW_NODE_SHARE / folds
    return is_new[links.source] | is_new[links.target]


def _new_nodes(task: Task, relation: Relation, hidden: Mask, rng: np.random.Generator) -> Mask:
    """All links of a few nodes, at an end where masking leaves hardly any node without links, as a new node is.

    Only a type with attributes or other relations can teach anything that way.
    """
    data, chosen = task.data, np.zeros(len(hidden), bool)
    copies = {copy.other for copy in task.copies if copy.target == relation}
    others = () if task.split.kind in COLD_STARTS else data.links.keys() - {relation, *copies}
    for node_type, end in zip(relation.ends(), data.links[relation].ends(), strict=True):
        nodes = data.nodes[node_type]
        is_bare = np.bincount(end[~hidden], minlength=len(nodes)) == 0
        is_described = nodes.features is not None or any(node_type in other.ends() for other in others)
        if is_described and is_bare[end[hidden]].sum() < 0.01 * hidden.sum():
            chosen |= (rng.random(len(nodes)) < NEW_NODE_SHARE * hidden.mean())[end]
    return chosen
