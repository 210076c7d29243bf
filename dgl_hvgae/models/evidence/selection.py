"""Choosing, on validation links, the blocks of evidence that pay for their time."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.models.evidence.features import FeatureSpec
from dgl_hvgae.models.evidence.lists import EASY, HARD, ListwiseBatch
from dgl_hvgae.models.evidence.reranker import Reranker
from dgl_hvgae.models.evidence.retrieval import FIRST_DEPTH, pool_size

# A block is put on trial if it costs this many seconds, about two trials' worth, and this share of all blocks' cost.
FEWEST_SECONDS, SMALLEST_SHARE = 5.0, 0.1
FEWEST_LISTS = 300  # with a validation link; fewer cannot show that a block adds nothing
GROUPS = 30  # of lists, whose spread gives the standard error
DEVIATIONS = 2.0
NEGLIGIBLE_LOSS = 0.02  # in nats; this much is about 1% of NDCG@20
NEGLIGIBLE_REACH = 0.01

FitReranker = Callable[[FeatureSpec, ListwiseBatch, ListwiseBatch], Reranker]


def select_blocks(
    spec: FeatureSpec, training: ListwiseBatch, validation: ListwiseBatch, costs: Mapping[str, float], fit: FitReranker
) -> Reranker:
    """The reranker of `spec`, without the costly blocks that clearly add nothing. Its `spec.left_out` names them.

    `costs` are those of `Block.cost`. `fit(spec, training, validation)` trains a reranker on lists that have the
    columns of that spec; `training` may lack those of the blocks that have seen the training links.

    Blocks are tried dearest first, each by training without it. It stays out if the validation loss, `DEVIATIONS`
    standard errors higher, is still within `NEGLIGIBLE_LOSS` of that with all blocks, and if the retriever passes
    on about as many links. Every trial is held to the whole, so that small losses cannot add up.
    """
    chosen, least = fit(spec, training, validation), max(FEWEST_SECONDS, SMALLEST_SHARE * sum(costs.values()))
    costly = sorted((name for name, cost in costs.items() if cost >= least), key=lambda name: -costs[name])
    if not costly or validation.link_lists() < FEWEST_LISTS:
        return chosen
    base_rate = training.base_rate()
    losses, reach = _group_losses(chosen, validation, base_rate), _reach(chosen, validation)
    for name in costly:
        fewer = chosen.spec.without(name)
        if not fewer.retrieves[: fewer.masked_width].any():
            continue
        columns = spec.positions(fewer)
        held_out = _with_columns(validation, columns)
        trial = fit(fewer, _with_columns(training, columns[columns < training.features.shape[-1]]), held_out)
        rises = _group_losses(trial, held_out, base_rate) - losses
        highest = rises.mean() + DEVIATIONS * rises.std(ddof=1) / math.sqrt(GROUPS)

        if highest < NEGLIGIBLE_LOSS and _reach(trial, held_out) > reach - NEGLIGIBLE_REACH:
            chosen = trial
    return chosen


def describe_left_out(rerankers: Sequence[Reranker]) -> str:
    """Such as "walks, encoder (for likes, follows)". A block that no reranker reads names no relations."""
    labels, parts = relation_labels([relation for each in rerankers for relation in each.relations]), []
    for name in dict.fromkeys(name for each in rerankers for name in each.spec.left_out):
        relations = [labels[each.relations[0]] for each in rerankers if name in each.spec.left_out]
        is_read = any(name in each.spec.specs for each in rerankers)
        parts.append(f"{name} (for {', '.join(relations)})" if is_read else name)
    return ", ".join(parts)


def _with_columns(lists: ListwiseBatch, columns: Ints) -> ListwiseBatch:
    return lists._replace(features=lists.features[..., torch.from_numpy(columns)])


def _group_losses(reranker: Reranker, lists: ListwiseBatch, base_rate: float) -> Floats:
    scores = reranker(lists.features.flatten(0, 1)).view_as(lists.weights)
    groups = (slice(first, None, GROUPS) for first in range(GROUPS))
    return np.array([float(lists.take(group).loss(scores[group], base_rate)) for group in groups])


def _reach(reranker: Reranker, lists: ListwiseBatch) -> float:
    """The share of links that the retriever passes to the reranker, estimated from the lists' sampled candidates."""
    retrieved = lists.features @ torch.from_numpy(reranker.retrieval_weights())
    (links, others), (link_weights, weights) = (
        each.tensor_split([-HARD - EASY], 1) for each in (retrieved, lists.weights)
    )
    ahead = ((others[:, None] > links[..., None]) * weights[:, None]).sum(-1)
    return float((link_weights * (ahead < pool_size(FIRST_DEPTH))).sum() / link_weights.sum())
