"""What the encoder sees in each step: a graph without some links, and those links to find."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Ints, seeded
from dgl_hvgae.graph.folds import masked_folds, random_folds, warm_links
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.negatives import Pairs
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.nn import MessageSchema, record_degrees
from dgl_hvgae.nn.blocks import ALL_NEIGHBOURS, sample_block
from dgl_hvgae.nn.features import FeatureDict, take_rows
from dgl_hvgae.training.batches import LinkSampler, load_batches, revealing_edge_types
from dgl_hvgae.training.pairs import TrainingPairs
from dgl_hvgae.training.process_group import ProcessGroup

MASKED_SHARE = 0.25
STEP_LINKS = 2048  # for each pair of types
BLOCK_STEPS = 8  # in an epoch
FANOUT = 32

TypedPairs = Mapping[tuple[str, str], Pairs]


class TrainingStep(NamedTuple):
    graph: Any
    inputs: FeatureDict
    links: TypedPairs  # in random order, as rows of the graph's destinations


class FoldSteps:
    """An epoch takes one step on each masked copy of the whole graph."""

    def __init__(self, task: Task, schema: MessageSchema, inputs: FeatureDict, seed: int) -> None:
        self.inputs, self.seed = inputs, seed
        folds = masked_folds(task, MASKED_SHARE, seed, "encoder")
        self.folds = [(schema.graph(fold.data), _by_types(fold.hidden)) for fold in folds]
        if not any(hidden for _, hidden in self.folds):  # every period of the past brought only new nodes
            folds = random_folds(task, task.targets, MASKED_SHARE, seed, "encoder")
            self.folds = [(schema.graph(fold.data), _by_types(fold.hidden)) for fold in folds]
        self.validation = TrainingStep(schema.graph(task.data), inputs, _validation_links(task))

    def epoch(self, epoch: int) -> Iterator[TrainingStep]:
        rng = seeded(self.seed, "encoder", epoch)
        return (TrainingStep(graph, self.inputs, _some(hidden, rng)) for graph, hidden in self.folds)


class BlockSteps:
    """Each step is a sampled block around this process's share of a batch of links, without those links."""

    def __init__(self, task: Task, schema: MessageSchema, inputs: FeatureDict, seed: int, group: ProcessGroup) -> None:
        self.inputs, self.seed, self.group = inputs, seed, group
        self.graph, self.pairs = schema.graph(task.data), TrainingPairs(task.data, task.targets, typed=True)
        record_degrees(self.graph)
        self.revealing = revealing_edge_types(schema, task.targets, task.copies)
        self.batch_size = max(int(min(STEP_LINKS, MASKED_SHARE * len(self.pairs)) / group.size), 1)
        self.validation = self._around(_validation_links(task))

    def epoch(self, epoch: int) -> Iterator[TrainingStep]:
        group, count = self.group, BLOCK_STEPS * self.batch_size * self.group.size
        links = seeded(self.seed, "links", epoch).integers(len(self.pairs), size=count)[group.rank :: group.size]
        sampler = LinkSampler(self.pairs, self.revealing, [FANOUT], 0, seeded(self.seed, "batches", epoch, group.rank))
        for batch in load_batches(self.graph, links.copy(), sampler, self.batch_size):
            yield self._step(batch.blocks[0], batch.inputs, self._by_types(batch.blocks[0], *batch.links))

    def _step(self, block: Any, sources: Mapping[str, Ints], links: TypedPairs) -> TrainingStep:
        return TrainingStep(block, {name: take_rows(self.inputs[name], rows) for name, rows in sources.items()}, links)

    def _by_types(self, block: Any, source: Ints, target: Ints) -> TypedPairs:
        names = list(self.pairs.numbering.ranges)
        starts = np.cumsum([0, *map(block.num_dst_nodes, names)])
        types = np.searchsorted(starts, [source, target], side="right").T - 1
        return {
            (names[left], names[right]): (source[chosen] - starts[left], target[chosen] - starts[right])
            for left, right in np.unique(types, axis=0)
            for chosen in [(types == (left, right)).all(axis=1)]
        }

    def _around(self, links: TypedPairs) -> TrainingStep:
        ends: dict[str, list[Ints]] = defaultdict(list)
        for types, pairs in links.items():
            for name, rows in zip(types, pairs, strict=True):
                ends[name].append(rows)
        nodes = {name: np.unique(np.concatenate(rows)) for name, rows in ends.items()}
        local = {
            (left, right): (np.searchsorted(nodes[left], source), np.searchsorted(nodes[right], target))
            for (left, right), (source, target) in links.items()
        }
        return self._step(*sample_block(self.graph, nodes, ALL_NEIGHBOURS), local)


def _validation_links(task: Task) -> TypedPairs:
    return _some(_by_types(warm_links(task.data, task.validation)), seeded(0, "validation"))


def _by_types(links: Mapping[Relation, Links]) -> TypedPairs:
    grouped = defaultdict(list)
    for relation, pairs in links.items():
        if len(pairs):
            grouped[relation.ends()].append(np.stack(pairs.both_ways()[:2]))
    return {ends: tuple(np.hstack(parts)) for ends, parts in grouped.items()}


def _some(links: TypedPairs, rng: np.random.Generator) -> TypedPairs:
    chosen = {ends: rng.choice(len(pairs[0]), min(len(pairs[0]), STEP_LINKS), False) for ends, pairs in links.items()}
    return {ends: (source[chosen[ends]], target[chosen[ends]]) for ends, (source, target) in links.items()}
