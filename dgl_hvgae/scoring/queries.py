"""Held-out links as queries: for one node, which of all candidates are its missing links?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.choices import MOST_RANKED_SOURCES
from dgl_hvgae.graph.arrays import Ints, Mask, find_sorted, key_pairs, pair_keys, seeded
from dgl_hvgae.graph.candidates import excluded_pairs, is_return
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.folds import warm_links
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.paths import bundles
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task

SHARING_RELATIONS = 10  # more targets than this share the sources that this many would get
FEWEST_SOURCES = 20
BUNDLE_SHARE = 0.6  # of one relation's sources, for a whole bundle: it is asked from both ends
CLOSELY_STUDIED = 25
EVERY = slice(None)


@dataclass(frozen=True, eq=False)
class Queries:
    """Q query nodes and their L held-out answers. With `reverse`, targets ask and sources answer."""

    relation: Relation
    reverse: bool
    nodes: Ints  # (Q,) ascending
    exclude: sp.csr_matrix  # (Q, candidates)
    query: Ints  # (L,) each answer's position in `nodes`, ascending
    answer: Ints  # (L,)
    is_warm: Mask  # (L,) neither end is known only through held-out links
    is_return: Mask  # (L,) the link returns a known one
    in_headline: Mask  # (L,) the headline figures count it

    @cached_property
    def starts(self) -> Ints:
        """(Q + 1,) where each query's answers begin."""
        return np.searchsorted(self.query, np.arange(len(self.nodes) + 1))

    @cached_property
    def is_suggestible(self) -> Mask:
        """(L,) the answers that prediction could list: the warm ones, or all where a cold start leaves none."""
        return _or_all(self.is_warm)

    def is_answer(self, query: Ints, candidate: Ints, among: Mask | slice = EVERY) -> Mask:
        return find_sorted(pair_keys(self.query, self.answer)[among], pair_keys(query, candidate)) >= 0


class HeldOut:
    """The validation or the test side of a split.

    `evidence` is the graph that a scorer of this side has seen, and the pairs of `known` are no candidates.
    With `pooled`, the targets of a bundle share the queries of one relation, so that their number adds no cost.
    """

    def __init__(
        self, data: Dataset, part: Part, most_sources: int = MOST_RANKED_SOURCES, pooled: bool = False
    ) -> None:
        assert data.split is not None
        self.data, self.part, self.split = data, part, data.split
        self.evidence, self.known = (data.before_test, data.without_test) if part == Part.TEST else (data.training,) * 2
        self._most_sources, self._is_pooled = most_sources, pooled
        node_types = {node_type for relation in data.targets for node_type in relation.ends()}
        self.warm = {node_type: self.evidence.is_warm(node_type) for node_type in node_types}
        self._links: dict[Relation, Links] = {}

    def rng(self, *purpose: object) -> np.random.Generator:
        return seeded(self.split.config.seed, self.part.name, *purpose)

    def links(self, relation: Relation) -> Links:
        if relation not in self._links:
            self._links[relation] = self.data.held_out(relation, self.part)
        return self._links[relation]

    @cached_property
    def pools(self) -> list[list[Relation]]:
        """The bundles of targets that share their queries. Each is split in one way and has links on this side."""
        targets, by_time = self.data.targets if self._is_pooled else (), set(self.split.by_time)
        alike = ([each for each in targets if (each in by_time) == is_dated] for is_dated in (False, True))
        found = (members for relations in alike for members in bundles(relations).values())
        return [members for members in found if any(len(self.links(member)) for member in members)]

    def most_sources(self, relation: Relation) -> int:
        """How many query nodes of a target are ranked from one end."""
        return self._quotas[relation]

    @cached_property
    def _quotas(self) -> dict[Relation, int]:
        most, sizes = self._most_sources, {relation: len(self.links(relation)) for relation in self.data.targets}
        groups = len(sizes) - sum(len(members) - 1 for members in self.pools)
        share = max(most * SHARING_RELATIONS // max(groups, SHARING_RELATIONS), min(most, FEWEST_SOURCES))
        # A knowledge graph's own test set is ranked whole, as the literature does.
        is_whole = self.split.config.kind == "given" and is_triples(self.data) and not self._is_pooled
        quotas = {relation: min(most, max(share, 2 * size * is_whole)) for relation, size in sizes.items()}
        for members in self.pools:
            per_link = BUNDLE_SHARE * share / sum(sizes[member] for member in members)
            quotas |= {member: math.ceil(per_link * sizes[member]) for member in members}
        return quotas

    def relations(self) -> list[Relation]:
        """The targets that have links on this side."""
        return [relation for relation in self.data.targets if len(self.links(relation))]

    def is_warm(self, relation: Relation, source: Ints, target: Ints) -> Mask:
        return self.warm[relation.source_type][source] & self.warm[relation.target_type][target]

    def is_return(self, relation: Relation, source: Ints, target: Ints) -> Mask:
        return is_return(relation, self.evidence.links[relation], source, target)

    def without_returns(self, relation: Relation, source: Ints, target: Ints) -> Mask:
        """Return links are easy and would flatter the rest, so only a given split, which stays whole, counts them."""
        return _or_all(~self.is_return(relation, source, target) | (self.split.config.kind == "given"))

    def sources(self, relation: Relation, reverse: bool = False) -> Ints:
        """Every query node that has a held-out link to find."""
        return np.unique(self.links(relation).both_ways()[reverse])

    def sample(self, relation: Relation, nodes: Ints, count: int) -> Ints:
        """`nodes`, or a seeded sample of them that is the same for every model."""
        if len(nodes) <= count:
            return nodes
        return np.sort(self.rng("sources", relation).choice(nodes, count, replace=False))

    def queries(self, relation: Relation, nodes: Ints | None = None, reverse: bool = False) -> Queries:
        """The queries of the ascending `nodes`, by default a sample of those that have an answer."""
        if nodes is None:
            nodes = self.sample(relation, self.sources(relation, reverse), self.most_sources(relation))
        query, answer = _answers_of(self.links(relation), nodes, reverse)
        pairs = (answer, query) if reverse else (query, answer)
        is_warm, in_headline = self.is_warm(relation, *pairs), self.without_returns(relation, *pairs)
        # A new node is part of the future and of a user's own test set. Elsewhere, only hiding made it new.
        if relation not in self.split.by_time and self.split.config.kind != "given" and (in_headline & is_warm).any():
            in_headline &= is_warm
        exclude = excluded_pairs(self.known, relation, reverse)[nodes]
        flags = is_warm, self.is_return(relation, *pairs), in_headline
        return Queries(relation, reverse, nodes, exclude, np.searchsorted(nodes, query), answer, *flags)

    def queries_by_end(self, relation: Relation, both_ends: bool) -> list[Queries]:
        """The sources' queries, and with `both_ends` the targets'. An undirected link is asked from both anyway."""
        directions = (False, True) if both_ends and self.data.links[relation].directed else (False,)
        return [self.queries(relation, reverse=reverse) for reverse in directions]


def is_triples(data: Dataset) -> bool:
    """Whether the graph is a knowledge graph: several relations among nodes of a single type."""
    return len(data.nodes) == 1 and len(data.links) > 1


def validation_queries(task: Task, relation: Relation, most_sources: int) -> Queries:
    """Queries of a seeded sample of the sources with validation links, for a model that tunes itself as it trains."""
    links = task.validation[relation]
    warm = warm_links(task.data, {relation: links})[relation]
    links = warm if len(warm) else links
    nodes = np.sort(seeded(0, "tuning", relation).permutation(np.unique(links.both_ways()[0]))[:most_sources])
    source, target = _answers_of(links, nodes, False)
    returns, exclude = (
        is_return(relation, task.data.links[relation], source, target),
        excluded_pairs(task.data, relation),
    )
    flags = np.full(len(source), len(warm) > 0), returns, _or_all(~returns)
    return Queries(relation, False, nodes, exclude[nodes], np.searchsorted(nodes, source), target, *flags)


def largest_targets(data: Dataset, targets: Sequence[Relation]) -> list[Relation]:
    """The targets that get the costly steps: tuned baselines, the leak audit and posterior samples."""
    return sorted(targets, key=lambda relation: -len(data.links[relation]))[:CLOSELY_STUDIED]


def source_degrees(data: Dataset, relation: Relation, reverse: bool = False) -> Ints:
    """Each source's number of links in one relation, or with `reverse` each target's."""
    return np.bincount(data.links[relation].both_ways()[reverse], minlength=data.shape(relation)[reverse])


def _answers_of(links: Links, nodes: Ints, reverse: bool) -> tuple[Ints, Ints]:
    """The query node and the answer of each link that one of `nodes` asks for, sorted."""
    ends = links.both_ways()
    is_asked = np.isin(ends[reverse], nodes)
    return key_pairs(np.sort(pair_keys(ends[reverse][is_asked], ends[not reverse][is_asked])))


def _or_all(chosen: Mask) -> Mask:
    return chosen if chosen.any() else np.ones(len(chosen), bool)
