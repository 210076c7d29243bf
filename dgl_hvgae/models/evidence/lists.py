"""Training lists: a source's hidden links, and a weighted sample of the candidates that they must beat."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn import functional

from dgl_hvgae.graph.arrays import Floats, Ints, find_sorted, key_pairs, pair_keys
from dgl_hvgae.models.evidence.blocks.base import PairBatch, QueryBatch
from dgl_hvgae.models.evidence.features import PairEvidence
from dgl_hvgae.models.evidence.retrievers import retriever_for
from dgl_hvgae.nn.evidence import listwise_loss
from dgl_hvgae.scoring.scorer import blocks

MOST_LINKS = 16
NEAR, FAR, EASY = 26, 8, 6  # slots for the retriever's best 200 candidates, for its next 1,400, and for all the others
HARD = NEAR + FAR
# The first ranks have a slot each; further down, one random candidate stands for a widening band of them.
BANDS = np.round(
    np.append(np.arange(NEAR) + (200 - NEAR) * (np.arange(NEAR) / NEAR) ** 4, np.geomspace(200, 1600, FAR + 1))
).astype(int)
RETRIEVED = int(BANDS[-1])
CANDIDATES_PER_DRAW, DRAWS = 300, (32, 1000)  # under local retrieval, the fewest and the most that are screened
POOL_WEIGHT = 3.0
IDLE_SHARE = 0.2  # lists of sources with no hidden link, which teach how scores compare across sources


class ListwiseBatch(NamedTuple):
    """A row for each list. The last `HARD + EASY` slots are not links."""

    features: torch.Tensor  # (lists, slots, features)
    weights: torch.Tensor  # (lists, slots): how many of the source's pairs each stands for; 0 if empty
    sources: torch.Tensor  # (lists,): how many sources each stands for
    in_pool: torch.Tensor  # (lists, link slots): whether a local retriever has the link among its best 200

    @classmethod
    def joined(cls, parts: Sequence["ListwiseBatch"]) -> "ListwiseBatch":
        return cls(*(torch.cat(column) for column in zip(*parts, strict=True)))

    def take(self, rows: torch.Tensor | slice) -> "ListwiseBatch":
        return ListwiseBatch(*(column[rows] for column in self))

    def loss(self, scores: torch.Tensor, base_rate: float) -> torch.Tensor:
        """For scores (..., lists, slots): the ranking within each source, plus links against all other pairs.

        Both are least at the log-odds of a link, plus -log `base_rate`. Among very many candidates most of their slope
        lies far down, so the links `in_pool` are also ranked against the pool alone.
        """
        links, others = scores[..., : -HARD - EASY], scores[..., -HARD - EASY :]
        link_weights, other_weights = self.weights[:, : -HARD - EASY], self.weights[:, -HARD - EASY :]
        evened = link_weights / link_weights.sum(1, keepdim=True).clamp(min=1).sqrt()
        everywhere = (functional.softplus(-links) * link_weights).sum(-1) + base_rate * (
            functional.softplus(others) * other_weights
        ).sum(-1)
        total = (link_weights.sum(1) @ self.sources).clamp(min=1)
        loss = listwise_loss(links, evened, others, other_weights) + (everywhere @ self.sources).mean() / total
        if self.in_pool.any():
            loss += POOL_WEIGHT * listwise_loss(
                links, evened * self.in_pool, others[..., :NEAR], other_weights[:, :NEAR]
            )
        return loss

    def missed(self, scores: torch.Tensor, pool: int) -> torch.Tensor:
        """For scores (lists, slots): a smooth share of the links that are not among their source's best `pool`.

        Unlike `loss` it is bounded, so links that no weights could find do not decide them.
        """
        (links, others), (link_weights, weights) = (
            each.tensor_split([-HARD - EASY], 1) for each in (scores, self.weights)
        )
        ahead = (torch.sigmoid(others[:, None] - links[..., None]) * weights[:, None]).sum(-1)
        evened = link_weights / link_weights.sum(1, keepdim=True).clamp(min=1).sqrt()
        return (evened * ahead / (ahead + pool)).sum() / evened.sum().clamp(min=1e-30)

    def link_lists(self) -> int:
        """How many of the lists hold a link."""
        return int((self.weights[:, 0] > 0).sum())

    def base_rate(self) -> float:
        totals = self.sources @ self.weights
        return float(totals[: -HARD - EASY].sum() / totals[-HARD - EASY :].sum().clamp(min=1))


def link_slots(links_per_source: float) -> int:
    return int(np.clip(np.ceil(2 + 2 * links_per_source), 1, MOST_LINKS))


def draw_lists(
    evidence: PairEvidence,
    hidden: sp.csr_matrix,
    retrieval_weights: Floats,
    slots: int,
    most: int,
    rng: np.random.Generator,
    reverse: bool = False,
) -> ListwiseBatch:
    """Lists for up to `most` sources with a hidden link, and for a few without. With `reverse`, for targets.

    A node with neither links nor attributes is no negative, just as it is no answer.
    """
    can_ask, can_answer = evidence.cold_start.is_warm[:: -1 if reverse else 1]
    hidden = hidden.T.tocsr() if reverse else hidden
    has_links = np.diff(hidden.indptr) > 0
    groups = np.flatnonzero(has_links), np.flatnonzero(~has_links & (can_ask | ~can_ask.any()))
    busy = min(most, len(groups[0]))
    sizes = busy, min(len(groups[1]), int(IDLE_SHARE * busy) + 1)
    nodes = np.sort(np.concatenate([rng.choice(group, size, False) for group, size in zip(groups, sizes, strict=True)]))
    stands_for = np.where(
        has_links[nodes], *(len(group) / max(size, 1) for group, size in zip(groups, sizes, strict=True))
    )
    parts, retriever = [], retriever_for(evidence, retrieval_weights, reverse)
    candidates = hidden.shape[1]
    draws = int(np.clip(candidates // CANDIDATES_PER_DRAW, *DRAWS)) if evidence.spec.is_local else EASY
    for block in blocks(len(nodes), max(retriever.cells, EASY * RETRIEVED, draws * len(evidence.spec.columns))):
        queries = evidence.queries(nodes[block], reverse)
        links = _link_slots(hidden[queries.nodes], slots, rng)
        linked = queries.known + hidden[queries.nodes]
        best = retriever.ranking(queries, RETRIEVED, linked)
        hard, easy = _in_bands(best, BANDS, rng), _easy_slots(best, linked, draws, rng)
        if draws > EASY:
            easy = _screened(evidence, queries, links[0], *easy, rng)
        targets, weights = (np.hstack(column) for column in zip(links, hard, easy, strict=True))
        targets[~can_answer[targets]] = -1
        counts, sources = (torch.from_numpy(each).float() for each in (weights * (targets >= 0), stands_for[block]))
        values = _slot_features(evidence, queries, targets)
        pool = retriever.ranking(queries, BANDS[NEAR], queries.known) if evidence.spec.is_local else best[:, :0]
        in_pool = torch.from_numpy((links[0][:, :, None] == pool[:, None]).any(axis=2) & (links[0] >= 0))
        parts.append(ListwiseBatch(values, counts, sources, in_pool))
    return ListwiseBatch.joined(parts)


def _slot_features(evidence: PairEvidence, queries: QueryBatch, targets: Ints) -> torch.Tensor:
    slot_keys = pair_keys(np.arange(len(targets))[:, None], np.maximum(targets, 0))
    keys, inverse = np.unique(slot_keys.ravel(), return_inverse=True)
    return evidence.features(PairBatch(queries, *key_pairs(keys)))[inverse].unflatten(0, targets.shape)


def _link_slots(hidden: sp.csr_matrix, slots: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    counts = np.diff(hidden.indptr)
    row = np.repeat(np.arange(len(counts)), counts)
    shuffled, slot = hidden.indices[np.lexsort((rng.random(len(row)), row))], np.arange(len(row)) - hidden.indptr[row]
    targets, fits = np.full((len(counts), slots), -1), slot < slots
    targets[row[fits], slot[fits]] = shuffled[fits]
    return targets, np.broadcast_to(np.maximum(counts / slots, 1)[:, None], targets.shape)


def _in_bands(ranked: Ints, bands: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """One candidate from each band of ranks, which stands for all of the band."""
    widths = np.diff(bands)
    chosen = np.take_along_axis(ranked, bands[:-1] + rng.integers(widths, size=(len(ranked), len(widths))), 1)
    return chosen, np.broadcast_to(widths.astype(float), chosen.shape)


def _easy_slots(best: Ints, linked: sp.csr_matrix, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Random candidates, which stand for all that are neither `linked` nor among the `best`."""
    easy, rows = rng.integers(linked.shape[1], size=(len(best), count)), np.arange(len(best))[:, None]
    entries, (row, place) = linked.tocoo(), np.nonzero(best >= 0)
    taken = np.sort(np.append(pair_keys(entries.row, entries.col), pair_keys(row, best[row, place])))
    easy[find_sorted(taken, pair_keys(rows, easy).ravel()).reshape(easy.shape) >= 0] = -1
    return easy, np.full(easy.shape, linked.shape[1] / count)


def _screened(
    evidence: PairEvidence, queries: QueryBatch, links: Ints, easy: Ints, weights: Floats, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """`EASY` of many random candidates, by bands of how much they look like links.

    Local retrieval misses some candidates that have good evidence. They are too rare for a plain sample, and a reranker
    that has met them only as links would put them above everything that was retrieved.
    """
    values = _slot_features(evidence, queries, np.hstack([links, easy])).numpy()
    of_links, of_easy = values[:, : links.shape[1]][links >= 0], values[:, links.shape[1] :]
    sample = of_easy[:, : DRAWS[0]].reshape(-1, values.shape[-1])
    of_links = of_links if len(of_links) else sample
    direction = (of_links.mean(0) - sample.mean(0)) / (of_links.var(0) + sample.var(0) + 1e-3)
    order = np.argsort(np.where(easy >= 0, -(of_easy @ direction), np.inf), axis=1)
    bands = np.append(0, np.geomspace(1, easy.shape[1], EASY).round()).astype(int)
    chosen, widths = _in_bands(np.take_along_axis(easy, order, 1), bands, rng)
    return chosen, widths * weights[:, :1]
