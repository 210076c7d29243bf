"""Known links and known negatives, scored as if they were hidden. A model that sees a link says nothing about it."""

import numpy as np

from dgl_hvgae.api.rebuilds import supervisor
from dgl_hvgae.api.scored_graph import ScoredGraph
from dgl_hvgae.graph.arrays import Ints, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.memo import remembered
from dgl_hvgae.graph.schema import Relation

FOLDS = 10
MOST_REDRAWS = 30
UNKNOWN = -1


class KnownPairs:
    """A relation's known pairs in fixed folds, so that a pair has one score however it is asked for."""

    def __init__(self, graph: ScoredGraph, relation: Relation) -> None:
        self.graph, self.relation, self.links = graph, relation, graph.data.links[relation]

    @property
    def link_folds(self) -> Ints:
        return _folds(self.graph.data, self.relation, False)

    @property
    def negative_folds(self) -> Ints:
        return _folds(self.graph.data, self.relation, True)

    def folds(self, source: Ints, target: Ints) -> Ints:
        """The fold of each pair, or `UNKNOWN`."""
        found = np.full(len(source), UNKNOWN)
        links, negatives = self.links.find(source, target), self.links.known_negatives().find(source, target)
        if (links >= 0).any():
            found[links >= 0] = self.link_folds[links[links >= 0]]
        if (negatives >= 0).any():
            found[negatives >= 0] = self.negative_folds[negatives[negatives >= 0]]
        return found

    def hiding(self, fold: int, keep: bool = False) -> ScoredGraph:
        """With `keep`, the graph and its scorer stay for later calls, as long as memory is plentiful."""
        if fold == UNKNOWN:
            return self.graph
        supervisor.get().begin()
        if kept := _kept(self.graph, self.relation, fold):
            return kept[0]
        hidden = self.graph.hiding(self.relation, self.link_folds == fold, self.negative_folds == fold)
        if supervisor.get().keeps(keep) and _has_room():
            kept.append(hidden)
        return kept[0] if kept else hidden


@remembered
def _folds(data: Dataset, relation: Relation, of_negatives: bool) -> Ints:
    supervisor.get().begin()  # on a large graph, the draw alone takes seconds
    links = data.links[relation]
    return draw_folds(data, relation, links.known_negatives() if of_negatives else links).astype(np.int8)


@remembered
def _kept(graph: ScoredGraph, relation: Relation, fold: int) -> list[ScoredGraph]:
    return []


def _has_room() -> bool:
    """Whether the process could double. One more graph with its scorer takes less than it holds already."""
    import psutil
    import torch

    from dgl_hvgae.training.memory import Memory

    return Memory.of(torch.device("cpu")).is_ample_for(psutil.Process().memory_info().rss)


def draw_folds(data: Dataset, relation: Relation, links: Links) -> Ints:
    """A fold for each link. A source's links are spread evenly, and no node with several has them all in one fold."""
    rng, sources = seeded(0, "doubtful", relation), data.shape(relation)[0]
    folds = np.empty(len(links), np.int64)
    folds[np.lexsort((rng.random(len(links)), links.source))] = np.arange(len(links))
    folds = (folds + rng.integers(FOLDS, size=sources)[links.source]) % FOLDS
    ends = np.stack([links.source, (0 if relation.within_type else sources) + links.target]).astype(np.int64)
    degrees = np.bincount(ends.ravel())[ends]
    for _ in range(MOST_REDRAWS):
        cells = ends * FOLDS + folds
        strips_an_end = ((np.bincount(cells.ravel())[cells] == degrees) & (degrees > 1)).any(axis=0)
        if not strips_an_end.any():
            break
        folds[strips_an_end] = rng.integers(FOLDS, size=strips_an_end.sum())
    return folds
