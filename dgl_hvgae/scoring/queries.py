"""Held-out links as questions: for a source, which of all candidates are its missing links?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.choices import MOST_RANKED_SOURCES
from dgl_hvgae.graph.arrays import Ints, Mask, find_sorted, key_pairs, pair_keys, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.negatives import linked_pairs
from dgl_hvgae.graph.schema import Relation

SHARING_RELATIONS = 10  # more targets than this share the sources that this many would get
FEWEST_SOURCES = 20
CLOSELY_STUDIED = 25
EVERY = slice(None)


@dataclass(frozen=True, eq=False)
class Queries:
    relation: Relation
    nodes: Ints  # (S,) the sources that ask, ascending
    exclude: sp.csr_matrix  # (S, candidates)
    asker: Ints  # (L,) each answer's position in `nodes`, ascending
    answer: Ints  # (L,) the held-out targets
    seen: Mask  # (L,) neither end is known only through held-out links

    @cached_property
    def starts(self) -> Ints:
        """(S + 1,) where each source's answers begin."""
        return np.searchsorted(self.asker, np.arange(len(self.nodes) + 1))

    @cached_property
    def counted(self) -> Mask:
        """The answers that figures rest on: the seen ones, or all where a cold-start split leaves none."""
        return self.seen if self.seen.any() else np.ones(len(self.seen), bool)

    def is_answer(self, asker: Ints, target: Ints, among: Mask | slice = EVERY) -> Mask:
        return find_sorted(pair_keys(self.asker, self.answer)[among], pair_keys(asker, target)) >= 0


class HeldOut:
    """One side of a split. The validation side knows training links only; the test side knows all but its own."""

    def __init__(self, data: Dataset, part: Part, most_sources: int = MOST_RANKED_SOURCES) -> None:
        self.data, self.part = data, part
        share = most_sources * SHARING_RELATIONS // max(len(data.targets), SHARING_RELATIONS)
        self.most_sources = max(share, min(most_sources, FEWEST_SOURCES))
        node_types = {node_type for relation in data.targets for node_type in relation.ends()}
        self.described = {node_type: data.training.is_described(node_type) for node_type in node_types}

    def rng(self, *purpose: object) -> np.random.Generator:
        assert self.data.split is not None
        return seeded(self.data.split.config.seed, self.part.name, *purpose)

    def links(self, relation: Relation) -> Links:
        return self.data.held_out(relation, self.part)

    def is_seen(self, relation: Relation, source: Ints, target: Ints) -> Mask:
        return self.described[relation.source_type][source] & self.described[relation.target_type][target]

    def sources(self, relation: Relation) -> Ints:
        """Every node that has a held-out link to find."""
        return np.unique(self.links(relation).both_ways()[0])

    def sample(self, relation: Relation, nodes: Ints, count: int) -> Ints:
        """`nodes`, or a seeded sample of them that is the same for every model."""
        if len(nodes) <= count:
            return nodes
        return np.sort(self.rng("sources", relation).choice(nodes, count, replace=False))

    def queries(self, relation: Relation, nodes: Ints | None = None) -> Queries:
        """The questions of the ascending `nodes`, by default a sample of the sources that have an answer."""
        assert self.data.split is not None
        if nodes is None:
            nodes = self.sample(relation, self.sources(relation), self.most_sources)
        source, target = key_pairs(np.sort(pair_keys(*self.links(relation).both_ways()[:2])))
        asks = np.isin(source, nodes)
        source, target = source[asks], target[asks]
        parts = self.data.split.parts[relation]
        known = self.data.links[relation].select(parts != Part.TEST if self.part == Part.TEST else parts == Part.TRAIN)
        exclude = linked_pairs(self.data, relation, known)[nodes]
        seen = self.is_seen(relation, source, target)
        return Queries(relation, nodes, exclude, np.searchsorted(nodes, source), target, seen)


def largest_targets(data: Dataset) -> list[Relation]:
    """The targets that get the costly steps: tuned baselines, the leak audit and posterior samples."""
    return sorted(data.targets, key=lambda relation: -len(data.links[relation]))[:CLOSELY_STUDIED]


def source_degrees(data: Dataset, relation: Relation) -> Ints:
    """Each source's number of links in one relation."""
    return np.bincount(data.links[relation].both_ways()[0], minlength=data.shape(relation)[0])
