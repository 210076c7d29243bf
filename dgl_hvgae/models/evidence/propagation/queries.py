"""Training queries: a node, a kind of edge, and the answers that are masked in the graph that it sees."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints, Mask, find_sorted, pair_keys
from dgl_hvgae.graph.folds import fold_numbers
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.multigraph import Adjacency
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.backend import map_threads
from dgl_hvgae.models.evidence.blocks.base import FitInputs
from dgl_hvgae.models.evidence.propagation.plan import Plan, reserved_folds
from dgl_hvgae.models.evidence.propagation.subgraphs import Neighbourhoods, Subgraphs
from dgl_hvgae.models.evidence.rules import PathRules, match_rules

FOLDS = 30  # so few links are masked at once that the graph is nearly the one that is asked later
BATCHES_AT_ONCE = 8
MOST_ANSWERS = 4  # a query weighs as many as it has masked answers, up to this
# Answers outside the subgraph teach only how likely that is. They weigh less, and are often skipped.
OUTSIDE_WEIGHT, OUTSIDE_KEPT = 0.1, 0.15


class Batch(NamedTuple):
    subgraphs: Subgraphs
    weights: torch.Tensor  # (networks, Q, M): how much each node counts as an answer


class Answers(NamedTuple):
    """Links to find, as edges of the multigraph."""

    nodes: Ints
    kinds: Ints
    answers: Ints
    is_taught: Mask  # (n, networks)


class QuerySampler:
    def __init__(self, inputs: FitInputs, plan: Plan, rules: PathRules) -> None:
        self.task, self.plan, self.rules, self.graph = inputs.task, plan, rules, inputs.graph.multigraph
        self.nodes, links = self.graph.adjacency.nodes(), self.task.data.links
        is_asked = self._by_edge({relation: np.ones(len(links[relation]), bool) for relation in plan.relations}, False)
        self.is_asked = is_asked & (self.nodes != self.graph.adjacency.neighbours)
        self.is_taught = np.ones((len(self.nodes), plan.networks), bool)
        for by_time in (False, True):
            relations = [each for each in inputs.propagated if (each in self.task.by_time) == by_time]
            for number, fold in enumerate(reserved_folds(inputs, relations)):
                hidden = {each: fold.hidden[each].find(*links[each].ends()) >= 0 for each in relations}
                self.is_taught[:, number] &= ~self._by_edge(hidden, False)

    def batches(self, size: int, per_fold: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Batches of about `size` queries, without end unless no link can be asked."""
        whole, found = self.graph.adjacency, True
        masked = {*self.plan.relations, *(copy.other for copy in self.task.copies)}
        while found:
            numbers = fold_numbers(self.task, [each for each in self.graph.relations if each in masked], FOLDS, rng)[0]
            folds, found = self._by_edge({relation: each[0] for relation, each in numbers.items()}, -1), False
            for fold in range(FOLDS):
                graph, asked = whole.keeping(folds != fold), (folds == fold) & self.is_asked
                answers = Answers(self.nodes[asked], whole.kinds[asked], whole.neighbours[asked], self.is_taught[asked])
                for batch in self._batches(graph, answers, size, per_fold, rng):
                    found = True
                    yield batch

    def held_out(self, links: Mapping[Relation, Links], size: int, most: int, rng: np.random.Generator) -> list[Batch]:
        """Queries on the whole training graph, for links that it lacks."""
        graph, edges = self.graph, []
        for relation, pairs in links.items():
            source, target = (rows + graph.first[end] for rows, end in zip(pairs.ends(), relation.ends(), strict=True))
            edges.append(np.stack([source, np.full(len(pairs), graph.kind(relation)), target]))
            edges.append(np.stack([target, np.full(len(pairs), graph.kind(relation, True)), source]))
        nodes, kinds, answers = np.hstack(edges)
        is_taught = np.repeat((nodes != answers)[:, None], self.plan.networks, axis=1)
        return list(self._batches(graph.adjacency, Answers(nodes, kinds, answers, is_taught), size, most, rng))

    def _by_edge(self, values: Mapping[Relation, Ints], default: int) -> Ints:
        links = self.task.data.links
        by_link = [values.get(each, np.full(len(links[each]), default)) for each in self.graph.relations]
        return np.concatenate(by_link).astype(type(default))[self.graph.links]

    def _batches(
        self, graph: Adjacency, answers: Answers, size: int, most: int, rng: np.random.Generator
    ) -> Iterator[Batch]:
        is_warm = np.diff(graph.node_edges) > 0
        answers = Answers(*(column[is_warm[answers.nodes] & is_warm[answers.answers]] for column in answers))
        queries, query = np.unique(pair_keys(answers.nodes, answers.kinds), return_inverse=True)
        keys = pair_keys(query, answers.answers)
        order = np.argsort(keys)
        keys, is_taught = keys[order], np.vstack([answers.is_taught[order], np.zeros(self.plan.networks, bool)])
        totals = np.stack([np.bincount(query, column, len(queries)) for column in answers.is_taught.T])
        is_kept = rng.random(len(queries)) < OUTSIDE_KEPT

        def batch(chosen: Ints) -> Batch | None:
            nodes, kinds = queries[chosen] >> 32, queries[chosen] & 0xFFFFFFFF
            matches = match_rules(graph, self.rules, nodes, kinds)
            near = Neighbourhoods.around(graph, self.plan.training_shape, nodes, kinds, matches)
            places = find_sorted(keys, pair_keys(chosen[:, None], near.members).ravel()).reshape(near.members.shape)
            is_reached = places.max(axis=1) >= 0
            if not (used := is_reached | is_kept[chosen]).any():
                return None
            weights = _weights(is_taught[places].transpose(2, 0, 1), totals[:, chosen], is_reached)[:, used]
            return Batch(Subgraphs.of(graph, self.graph.answer_spans, near.take(used)), torch.from_numpy(weights))

        chosen = rng.permutation(len(queries))[:most]
        parts = np.array_split(chosen, max(1, round(len(chosen) / size)))
        for first in range(0, len(parts), BATCHES_AT_ONCE):
            yield from filter(None, map_threads(batch, parts[first : first + BATCHES_AT_ONCE]))


def _weights(is_answer: Mask, totals: Floats, is_reached: Mask) -> Floats:
    weights = is_answer.astype(np.float32, order="C")
    weights[..., 0] = (totals - weights.sum(-1)) * OUTSIDE_WEIGHT / np.where(is_reached, 1, OUTSIDE_KEPT)
    weights *= (MOST_ANSWERS / np.maximum(totals, MOST_ANSWERS))[..., None]
    return weights
