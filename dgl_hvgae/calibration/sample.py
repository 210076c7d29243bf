"""A small weighted sample that stands for every candidate pair of a relation."""

from dataclasses import dataclass

import numpy as np

from dgl_hvgae.calibration.context import CONTEXT_K
from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.scoring.queries import HeldOut, Queries, source_degrees
from dgl_hvgae.scoring.ranks import Ranks, rank_answers
from dgl_hvgae.scoring.scorer import Scorer, finite

HEAD = 100  # `Scorer.rows` gives true scores at least this far down; below, they cost a call to `pairs`
HEAD_STRATA, TAIL_STRATA = 6, 24
TAIL_SOURCES = 64
# Among very many candidates, one high score in a wide stratum would outweigh all the links, so each has more draws.
CANDIDATES_PER_DRAW, MOST_DRAWS = 5000, 100


@dataclass(frozen=True, eq=False)
class StratifiedSample:
    """Scores of candidates and of held-out links; each weight says how many pairs its chosen stands for."""

    queries: Queries
    ranks: Ranks
    source_weight: Floats  # (S,)
    top_scores: Floats  # (S, CONTEXT_K) best first, padded with -inf
    query: Ints  # (n,) positions in `queries.nodes`
    score: Floats  # (n,)
    weight: Floats  # (n,)
    is_link: Mask  # (n,)


def source_groups(held: HeldOut, relation: Relation, reverse: bool = False) -> tuple[Ints, Ints]:
    """The sources that probabilities are fitted and checked for: the known ones, and the new ones.

    Sources are new only under a split by time. They have no link yet, and get their first in this period or never.
    """
    if relation not in held.split.by_time:
        is_warm = held.warm[relation.ends(reverse)[0]] | ~_has_warm_link(held, relation)
        return np.flatnonzero(is_warm), np.empty(0, int)
    has_link = source_degrees(held.evidence, relation, reverse) > 0
    is_present = source_degrees(held.data, relation, reverse) == 0
    is_present[held.sources(relation, reverse)] = True
    return np.flatnonzero(has_link), np.flatnonzero(is_present & ~has_link)


def is_promised(held: HeldOut, queries: Queries, query: Ints, candidate: Ints) -> Mask:
    """Whether prediction could meet each pair. It meets no node that is known through a hidden link alone."""
    relation = queries.relation
    asks, answers = (held.warm[node_type] for node_type in relation.ends(queries.reverse))
    if relation in held.split.by_time:
        return answers[candidate]
    return (asks[queries.nodes[query]] & answers[candidate]) | ~_has_warm_link(held, relation)


def _has_warm_link(held: HeldOut, relation: Relation) -> np.bool_:
    """False only where a cold start leaves nothing but cold pairs to learn from."""
    links = held.links(relation)
    return held.is_warm(relation, *links.ends()).any() | (len(links) == 0)


def stratified_sample(
    held: HeldOut, scorer: Scorer, relation: Relation, sources: Ints, reverse: bool
) -> StratifiedSample:
    """Pairs of `sources`. Those with a held-out link are oversampled, and so is the top of each ranking."""
    nodes, source_weight = _sample_sources(held, relation, sources, reverse)
    queries, rng = held.queries(relation, nodes, reverse), held.rng("survey", relation)
    best, head = np.empty((len(nodes), HEAD), np.int32), np.empty((len(nodes), HEAD), np.float32)
    tail_count = min(TAIL_SOURCES, max(held.most_sources(relation) // 4, 1))
    stands_for = _by_degree(queries.exclude.getnnz(axis=1), source_weight, tail_count, rng)
    tails: list[tuple[Ints, Ints, Floats]] = [(np.empty(0, int),) * 3]
    draws = min(max(queries.exclude.shape[1] // CANDIDATES_PER_DRAW, 1), MOST_DRAWS)

    def visit(block: slice, rows: Floats) -> None:
        best[block], head[block] = best_in_rows(rows, HEAD)
        for query in block.start + np.flatnonzero(stands_for[block]):
            row = rows[query - block.start].copy()
            row[best[query][best[query] >= 0]] = -np.inf
            below = np.argsort(-row)[: np.count_nonzero(row > -np.inf)]
            places, widths = _strata(HEAD, HEAD + len(below), TAIL_STRATA, draws, rng)
            tails.append((np.full(places.size, query), below[places.ravel() - HEAD], np.tile(widths / draws, draws)))

    ranks = rank_answers(scorer, queries, visit)
    places, widths = _strata(CONTEXT_K, HEAD, HEAD_STRATA, len(nodes), rng)
    places = np.hstack([np.tile(np.arange(CONTEXT_K), (len(nodes), 1)), places])
    query, column = np.nonzero(np.take_along_axis(best, places, 1) >= 0)
    cells = query, places[query, column]
    top = query, best[cells], np.concatenate([np.ones(CONTEXT_K), widths])[column]
    tail_query, tail_target, tail_weight = (np.concatenate(part) for part in zip(*tails, strict=True))
    tail = tail_query, tail_target, tail_weight * stands_for[tail_query]

    # Links enter with their chosen rows, so a sampled candidate that is one must not count again.
    is_used = is_promised(held, queries, queries.query, queries.answer) & np.isfinite(ranks.score)
    in_head = is_used & (ranks.score >= head[queries.query, -1])
    deep = np.flatnonzero(is_used & ~in_head)
    kept = rng.permutation(deep)[: 2 * tail_count]
    near_links = queries.query[in_head], queries.answer[in_head], np.ones(in_head.sum())
    deep_links = queries.query[kept], queries.answer[kept], np.full(len(kept), len(deep) / max(len(kept), 1))

    groups: tuple[tuple[Ints, Ints, Floats], ...] = (top, near_links, tail, deep_links)
    query, target, weight = (np.concatenate(part) for part in zip(*groups, strict=True))
    is_link = np.repeat([False, True, False, True], [len(group[0]) for group in groups])
    score = np.concatenate([head[cells], ranks.score[in_head]])
    if len(score) < len(query):
        rest = slice(len(score), None)
        deep_scores = scorer.candidate_scores(relation, nodes[query[rest]], target[rest], reverse)
        score = np.append(score, finite(relation, deep_scores))
    usable = (is_link | ~queries.is_answer(query, target)) & is_promised(held, queries, query, target)
    weight = weight * source_weight[query]
    sample = (column[usable] for column in (query, score, weight, is_link))
    return StratifiedSample(queries, ranks, source_weight, head[:, :CONTEXT_K], *sample)


def sample_idle_sources(held: HeldOut, relation: Relation, idle: Ints, reverse: bool) -> tuple[Ints, Floats]:
    """A sample of sources that have no held-out link, ascending, and how many each stands for.

    Those with links and those with none are drawn apart, as a plain sample would miss the rarer kind.
    """
    has_link = source_degrees(held.evidence, relation, reverse)[idle] > 0
    fewer, more = sorted((idle[has_link], idle[~has_link]), key=len)
    count = held.most_sources(relation) // 4
    taken = min(len(fewer), max(count // 2, 1))
    return _merged(_evenly(held, relation, fewer, taken), _evenly(held, relation, more, max(count - taken, 1)))


def _sample_sources(held: HeldOut, relation: Relation, sources: Ints, reverse: bool) -> tuple[Ints, Floats]:
    has_answer = np.isin(sources, held.sources(relation, reverse))
    answered, count = sources[has_answer], max(held.most_sources(relation) // 2, 1)
    if any(relation in pool for pool in held.pools):  # its sample is so small that it would miss the hubs
        degrees = source_degrees(held.evidence, relation, reverse)[answered]
        weight = _by_degree(degrees, np.ones(len(degrees)), count, held.rng("sources", relation, reverse))
        drawn = answered[weight > 0], weight[weight > 0]
    else:
        drawn = _evenly(held, relation, answered, count)
    return _merged(drawn, sample_idle_sources(held, relation, sources[~has_answer], reverse))


def _evenly(held: HeldOut, relation: Relation, nodes: Ints, count: int) -> tuple[Ints, Floats]:
    chosen = held.sample(relation, nodes, count)
    return chosen, np.full(len(chosen), len(nodes) / max(len(chosen), 1))


def _merged(*samples: tuple[Ints, Floats]) -> tuple[Ints, Floats]:
    nodes, weights = map(np.concatenate, zip(*samples, strict=True))
    order = np.argsort(nodes)
    return nodes[order], weights[order]


def _by_degree(degree: Ints, source_weight: Floats, count: int, rng: np.random.Generator) -> Floats:
    """How many of the sources each one stands for; 0 if it is not drawn.

    Drawn at even steps through the degrees, and more often the higher they are: a few sources can have most of the
    links, and without their other candidates the odds would seem to soar with the degree.
    """
    if len(degree) <= count:
        return np.ones(len(degree))
    size, order = source_weight * (degree + degree.mean() + 1), np.argsort(degree, kind="stable")
    step = size.sum() / count
    drawn = order[np.searchsorted(np.cumsum(size[order])[:-1], step * (np.arange(count) + rng.random()))]
    return np.bincount(drawn, minlength=len(degree)) * step / size


def _strata(first: int, end: int, count: int, rows: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """For each row, one place from each of up to `count` ever wider spans of first..end, and the spans' widths."""
    edges = np.unique(np.geomspace(first, end, count + 1).round().astype(int))
    return rng.integers(edges[:-1], edges[1:], size=(rows, len(edges) - 1)), np.diff(edges)
