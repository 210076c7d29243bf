"""A small weighted sample that stands for every candidate pair of a relation."""

from dataclasses import dataclass

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.scoring.queries import HeldOut, Queries
from dgl_hvgae.scoring.ranks import Ranks, finite, rank_answers
from dgl_hvgae.scoring.scorer import Scorer

LEADERS = 20  # each source's best candidates all count, with weight 1
HEAD = 100  # `Scorer.rows` gives true scores at least this far down; below, they cost a call to `pairs`
HEAD_STRATA, TAIL_STRATA = 6, 24
TAIL_SOURCES = 64


@dataclass(frozen=True, eq=False)
class Survey:
    """Scores of candidates and of held-out links; each weight says how many pairs its own stands for."""

    queries: Queries
    ranks: Ranks
    source_weight: Floats  # (S,)
    leaders: Floats  # (S, LEADERS) best first, padded with -inf
    asker: Ints  # (n,) positions in `queries.nodes`
    score: Floats  # (n,)
    weight: Floats  # (n,)
    is_link: Mask  # (n,)


def survey(held: HeldOut, scorer: Scorer, relation: Relation) -> Survey:
    """Sources with a held-out link are oversampled, and so is the top of each ranking: few links lie elsewhere."""
    nodes, source_weight = _sample_sources(held, relation)
    queries, rng = held.queries(relation, nodes), held.rng("survey", relation)
    best, head = np.empty((len(nodes), HEAD), np.int32), np.empty((len(nodes), HEAD), np.float32)
    tail_count = min(TAIL_SOURCES, max(held.most_sources // 4, 1))
    stands_for = _tail_sources(queries.exclude.getnnz(axis=1), source_weight, tail_count, rng)
    tails: list[tuple[Ints, Ints, Floats]] = []

    def visit(block: slice, rows: Floats) -> None:
        best[block], head[block] = best_in_rows(rows, HEAD)
        for asker in block.start + np.flatnonzero(stands_for[block]):
            row = rows[asker - block.start].copy()
            row[best[asker][best[asker] >= 0]] = -np.inf
            below = np.argsort(-row)[: np.count_nonzero(row > -np.inf)]
            places, widths = _strata(HEAD, HEAD + len(below), TAIL_STRATA, 1, rng)
            tails.append((np.full(len(widths), asker), below[places[0] - HEAD], widths))

    ranks = rank_answers(scorer, queries, visit)
    places, widths = _strata(LEADERS, HEAD, HEAD_STRATA, len(nodes), rng)
    places = np.hstack([np.tile(np.arange(LEADERS), (len(nodes), 1)), places])
    asker, column = np.nonzero(np.take_along_axis(best, places, 1) >= 0)
    cells = asker, places[asker, column]
    top = asker, best[cells], np.concatenate([np.ones(LEADERS), widths])[column]
    tail_asker, tail_target, tail_weight = (np.concatenate(part) for part in zip(*tails, strict=True))
    tail = tail_asker, tail_target, tail_weight * stands_for[tail_asker]

    # Links enter with their own rows, so a sampled candidate that is one must not count again.
    in_head = queries.counted & (ranks.score >= head[queries.asker, -1])
    deep = np.flatnonzero(queries.counted & ~in_head)
    kept = rng.permutation(deep)[: 2 * tail_count]
    near_links = queries.asker[in_head], queries.answer[in_head], np.ones(in_head.sum())
    deep_links = queries.asker[kept], queries.answer[kept], np.full(len(kept), len(deep) / max(len(kept), 1))

    groups: tuple[tuple[Ints, Ints, Floats], ...] = (top, near_links, tail, deep_links)
    asker, target, weight = (np.concatenate(part) for part in zip(*groups, strict=True))
    is_link = np.repeat([False, True, False, True], [len(group[0]) for group in groups])
    score = np.concatenate([head[cells], ranks.score[in_head]])
    if len(score) < len(asker):
        rest = slice(len(score), None)
        score = np.append(score, finite(relation, scorer.pairs(relation, nodes[asker[rest]], target[rest])))
    usable = is_link | ~queries.is_answer(asker, target)
    if queries.seen.any():  # at prediction, no candidate is known through a hidden link alone
        usable &= held.is_seen(relation, nodes[asker], target)
    weight = weight * source_weight[asker]
    sample = (column[usable] for column in (asker, score, weight, is_link))
    return Survey(queries, ranks, source_weight, head[:, :LEADERS], *sample)


def _sample_sources(held: HeldOut, relation: Relation) -> tuple[Ints, Floats]:
    answered, described = held.sources(relation), held.described[relation.source_type]
    others = np.setdiff1d(np.flatnonzero(described), answered, assume_unique=True)
    if described[answered].any():
        answered = answered[described[answered]]
    groups = ((answered, max(held.most_sources // 2, 1)), (others, max(held.most_sources // 4, 1)))
    samples = [held.sample(relation, group, count) for group, count in groups]
    weights = [
        np.full(len(own), len(group) / max(len(own), 1)) for own, (group, _) in zip(samples, groups, strict=True)
    ]
    order = np.argsort(np.concatenate(samples))
    return np.concatenate(samples)[order], np.concatenate(weights)[order]


def _tail_sources(degree: Ints, source_weight: Floats, count: int, rng: np.random.Generator) -> Floats:
    """How many of the sources each one's tail stands for; 0 if it is not drawn.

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
