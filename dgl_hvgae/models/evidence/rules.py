"""Learning the rules that are paths, and matching all rules against queries."""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, seeded
from dgl_hvgae.graph.multigraph import Adjacency
from dgl_hvgae.kernels import rules as kernels
from dgl_hvgae.kernels.rules import PathRules
from dgl_hvgae.kernels.scratch import borrowed

MEASURES = (
    "best constant of the query",
    "all constants of the query",
    "votes of similar nodes",
    "best constant of the candidate",
    "all constants of the candidate",
    "best path",
    "all paths",
)
MOST_MATCHES = 256
MOST_CASES = 200  # nodes whose paths are counted, for each asked kind
MOST_SECOND_STEPS = 24  # for each asked kind and first step


class Matches(NamedTuple):
    """For Q queries, the candidates for which the strongest rules fire."""

    nodes: Ints  # (Q, MOST_MATCHES), padded with -1
    measures: Floats  # (Q, MOST_MATCHES, MEASURES): square roots of confidences, and of their sums of squares

    def strengths(self) -> Floats:
        """(Q, MOST_MATCHES): the sum of the best confidences and the votes."""
        return np.square(self.measures[..., list(kernels.STRENGTH)]).sum(-1)

    def strongest(self, count: int) -> Ints:
        return np.take_along_axis(self.nodes, np.argsort(-self.strengths(), axis=1, kind="stable")[:, :count], 1)


def match_rules(graph: Adjacency, rules: PathRules, nodes: Ints, kinds: Ints) -> Matches:
    best = np.full((len(nodes), min(MOST_MATCHES, len(graph.node_edges))), -1, np.int32)
    measures = np.zeros((*best.shape, len(MEASURES)), np.float32)
    with borrowed(kernels.empty_tally, len(graph.node_edges), len(graph.group_kinds)) as tally:
        kernels.apply_rules(graph, rules, tally, nodes, kinds, best, measures)
    return Matches(best, np.sqrt(np.minimum(measures, 4, out=measures), out=measures))


def count_path_rules(graph: Adjacency, seed: int) -> PathRules:
    """The paths of one or two steps that often lead to an answer, with their confidences."""
    rng, size, found = seeded(seed, "path rules"), len(graph.inverse), []
    groups = rng.permutation(len(graph.group_kinds))
    groups = groups[np.argsort(graph.group_kinds[groups], kind="stable")]
    owners = np.searchsorted(graph.group_starts, groups, side="right") - 1
    hits, cases = np.zeros((2, size, size + 1), np.float32)
    for kind, nodes in enumerate(np.split(owners, np.searchsorted(graph.group_kinds[groups], np.arange(1, size)))):
        kernels.count_paths(graph, kind, nodes[:MOST_CASES], hits, cases)
        spans = (
            graph.group_kinds[graph.group_starts[node] : graph.group_starts[node + 1]] for node in nodes[:MOST_CASES]
        )
        firsts = np.unique(np.concatenate([graph.group_kinds[:0], *spans]))
        # One hit is taken off, because in training it may be the very link that is asked for.
        confidence = np.minimum((hits[firsts] - 1) / (cases[firsts] + kernels.UNSEEN), 1)
        hits[firsts] = cases[firsts] = 0
        rows, seconds = np.nonzero(confidence > kernels.LEAST_CONFIDENCE)
        order = np.lexsort((-confidence[rows, seconds], rows))
        order = order[np.arange(len(rows)) - np.searchsorted(rows, rows) < MOST_SECOND_STEPS]
        rows, seconds = rows[order], seconds[order]
        found.append((kind * size + firsts[rows].astype(np.int64), seconds, confidence[rows, seconds]))
    return joined_rules(found)


def joined_rules(rules: list[tuple[Ints, Ints, Floats]]) -> PathRules:
    """From parts of (keys, second steps, confidences), with ascending keys."""
    keys, seconds, confidences = (
        np.concatenate([np.empty(0, kind), *(part[at] for part in rules)]).astype(kind)
        for at, kind in enumerate((np.int64, np.int32, np.float32))
    )
    distinct, starts = np.unique(keys, return_index=True)
    return PathRules(distinct, np.append(starts, len(keys)), seconds, confidences)
