"""Batches of links, each with its negatives and the sampled blocks that encode their ends."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from dgl_hvgae.compat import dgl
from dgl_hvgae.graph.arrays import Ints, Mask, find_sorted, pair_keys
from dgl_hvgae.graph.dataset import Copy
from dgl_hvgae.graph.negatives import Pairs
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.nn import MessageSchema
from dgl_hvgae.nn.blocks import NodeRows, sample_block
from dgl_hvgae.nn.message_index import EdgeType
from dgl_hvgae.training.pairs import TrainingPairs

PAIRINGS = 16  # of each negative's ends: encoding a node costs far more than scoring a pair


@dataclass(frozen=True, eq=False)
class Batch:
    blocks: list[Any]
    inputs: NodeRows  # the first block's sources
    links: Pairs  # as rows of the last block's destinations, all types one after another
    negatives: Pairs

    def to(self, *_: Any, **__: Any) -> "Batch":
        """DGL's loader moves every batch to its device. Ours stay: the layers read a block's edges on the CPU."""
        return self


def revealing_edge_types(schema: MessageSchema, relations: Iterable[Relation], copies: Iterable[Copy]) -> set[EdgeType]:
    """Those that carry `relations`, either way, or a copy of them."""
    revealing = [*relations, *(copy.other for copy in copies)]
    return {schema.routes[relation, reverse][0] for relation in revealing for reverse in (False, True)}


class LinkSampler(dgl.dataloading.Sampler):
    """The blocks leave out the batch's links, both ways, from each of the `revealing` edge types."""

    def __init__(
        self,
        pairs: TrainingPairs,
        revealing: Collection[EdgeType],
        fanouts: list[int],
        negatives: int,
        rng: np.random.Generator,
    ) -> None:
        self.pairs, self.revealing, self.fanouts, self.negatives, self.rng = pairs, revealing, fanouts, negatives, rng

    def sample(self, graph: Any, indices: torch.Tensor) -> Batch:
        pairs, chosen = self.pairs, indices.numpy()
        links = pairs.source[chosen], pairs.target[chosen]
        negatives = pairs.negatives(np.repeat(chosen, self.negatives), self.rng)
        negatives = pairs.recombined(negatives, PAIRINGS, self.rng)
        nodes, rows = np.unique(np.concatenate([*links, *negatives]), return_inverse=True)
        ends = np.split(rows, np.cumsum([len(chosen), len(chosen), len(negatives[0])]))
        needed = {
            name: nodes[slice(*np.searchsorted(nodes, [span.start, span.stop]))] - span.start
            for name, span in pairs.numbering.ranges.items()
        }
        is_end = np.zeros(pairs.numbering.size, bool)
        is_end[np.concatenate(links)] = True
        keep, blocks = partial(self._keep, is_end, np.sort(pair_keys(*links))), []
        for fanout in reversed(self.fanouts):
            block, needed = sample_block(graph, needed, fanout, keep)
            blocks.append(block)
        return Batch(blocks[::-1], needed, (ends[0], ends[1]), (ends[2], ends[3]))

    def _keep(self, is_end: Mask, hidden: Ints, kind: EdgeType, source: Ints, target: Ints) -> Mask | slice:
        if kind not in self.revealing:
            return slice(None)
        ranges = self.pairs.numbering.ranges
        source, target = source + ranges[kind[0]].start, target + ranges[kind[2]].start
        kept = ~(is_end[source] & is_end[target])
        suspects = np.flatnonzero(~kept)
        kept[suspects] = find_sorted(hidden, pair_keys(source[suspects], target[suspects], unordered=True)) < 0
        return kept


def load_batches(graph: Any, links: Ints, sampler: LinkSampler, batch_size: int) -> Iterator[Batch]:
    """`links` are positions in the sampler's pairs, in the order to train on."""
    dgl.seed(int(sampler.rng.integers(2**31)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Dataloader CPU affinity")  # advice for worker processes, and there are none
        return iter(dgl.dataloading.DataLoader(graph, torch.from_numpy(links), sampler, batch_size=batch_size))
