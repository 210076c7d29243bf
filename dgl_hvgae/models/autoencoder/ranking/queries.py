"""A fold's hidden links as queries, and the batches that training draws from them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, key_pairs, pair_keys
from dgl_hvgae.graph.folds import Fold
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.negatives import Pairs
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.autoencoder.ranking.graph import Degrees, GraphReader
from dgl_hvgae.nn.csr import CSRIndex

TypePair = tuple[str, str]  # of the queries and of their answers


class QueryBatch(NamedTuple):
    """Q queries of one node type whose answers are of one node type."""

    types: TypePair
    roles: Ints  # (Q,)
    nodes: Ints  # (Q,)
    answers: Pairs  # (query, node) of each hidden link
    known: Pairs  # (query, node) of each pair that is no negative: links, hidden or not, and known negatives


class Candidates(NamedTuple):
    """The nodes of one type that a step's softmaxes range over."""

    nodes: Ints  # (C,) ascending
    log_weight: Floats  # (C,) minus the log of each one's chance to be drawn, which makes the sum unbiased


class _QueryGroup:
    def __init__(self, types: TypePair, hidden: list[Pairs], known: list[Pairs], candidates: int) -> None:
        """`hidden` and `known` have, for each role, `pair_keys` of the role and the query node, and the answers."""
        keys, answers = map(np.concatenate, zip(*hidden, strict=True))
        self.types, (self.keys, query) = types, np.unique(keys, return_inverse=True)
        self.answers, _ = CSRIndex.of_entries(query, answers, (len(self.keys), candidates))
        keys, answers = map(np.concatenate, zip(*known, *hidden, strict=True))
        query = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_asked = self.keys[query] == keys
        self.known, _ = CSRIndex.of_entries(query[is_asked], answers[is_asked], (len(self.keys), candidates))

    def batch(self, chosen: Ints) -> QueryBatch:
        (roles, nodes), answers, known = (
            key_pairs(self.keys[chosen]),
            *(csr.select(chosen)[0] for csr in (self.answers, self.known)),
        )
        known_pairs = known.rows, known.columns
        if self.types[0] == self.types[1]:  # a node is no candidate for itself
            known_pairs = np.append(known.rows, np.arange(len(nodes))), np.append(known.columns, nodes)
        return QueryBatch(self.types, roles, nodes, (answers.rows, answers.columns), known_pairs)


class FoldQueries:
    """Each source with a hidden link is a query. Within one type, so is each target."""

    def __init__(self, fold: Fold, reader: GraphReader) -> None:
        hidden: dict[TypePair, list[Pairs]] = {}
        known: dict[TypePair, list[Pairs]] = {}
        for relation, links in fold.hidden.items():
            if len(links):
                visible = fold.data.links[relation]
                hidden.setdefault(relation.ends(), []).extend(_keyed(reader, relation, links))
                for pairs in (visible, *([] if visible.negatives is None else [visible.negatives])):
                    known.setdefault(relation.ends(), []).extend(_keyed(reader, relation, pairs))
        self.groups = [
            _QueryGroup(types, hidden[types], known[types], len(fold.data.nodes[types[1]])) for types in hidden
        ]
        self.starts = np.cumsum([0, *(len(group.keys) for group in self.groups)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def batches(self, chosen: Ints) -> list[QueryBatch]:
        """The queries at the positions `chosen`, grouped by their types."""
        chosen = np.sort(chosen)
        parts = zip(
            self.groups, self.starts, np.split(chosen, np.searchsorted(chosen, self.starts[1:-1])), strict=False
        )
        return [group.batch(positions - start) for group, start, positions in parts if len(positions)]


def _keyed(reader: GraphReader, relation: Relation, links: Links) -> Iterator[Pairs]:
    for reverse in (False, True)[: 1 + relation.within_type]:
        nodes, answers = (links.target, links.source) if reverse else (links.source, links.target)
        yield pair_keys(np.full(len(nodes), reader.role(relation, reverse)), nodes), answers


def draw_candidates(
    batches: list[QueryBatch], degrees: Mapping[str, Degrees], count: int, most_cells: float, rng: np.random.Generator
) -> dict[str, Candidates]:
    """For each type that answers, about `count` of its nodes, or more while the scores number at most `most_cells`.

    A node's chance grows with the square root of its number of links.
    """
    queries = sum(len(batch.nodes) for batch in batches)
    drawn, count = {}, int(min(max(count, most_cells / max(queries, 1)), 2**31))
    for name in dict.fromkeys(batch.types[1] for batch in batches):
        appeal = np.sqrt(1 + degrees[name].total)
        chance = np.ones_like(appeal) if len(appeal) <= count else np.minimum(count * appeal / appeal.sum(), 1)
        is_drawn = rng.random(len(chance)) < chance
        is_drawn[chance.argmax()] |= not is_drawn.any()
        drawn[name] = Candidates(np.flatnonzero(is_drawn), -np.log(chance[is_drawn]))
    return drawn
