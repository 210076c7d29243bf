"""A small network from a pair's columns to the log odds that it has an event, given that its source is active."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, silu

from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.models.forecast.examples import Lists
from dgl_hvgae.models.forecast.settings import ForecastSettings
from dgl_hvgae.training.adam import Adam

MOST_BATCH, FEWEST_BATCHES = 64, 40  # lists in a step, and steps in an epoch
POINTWISE = 0.3  # the weight of the binary loss, which alone sets a source's level
SKIP = 0.3  # slows the linear term down to the pace of the layers


class Reranker(NamedTuple):
    """z = w₃ · silu(W₂ silu(W₁ x + U s + b₁) + b₂) + 0.3 v · x + b₃, for a pair's columns x and its source's s."""

    of_pair: torch.Tensor  # W₁ (pair columns, hidden)
    of_source: torch.Tensor  # U (source columns, hidden)
    second: torch.Tensor  # W₂ (hidden, hidden / 2)
    last: torch.Tensor  # w₃ (hidden / 2,)
    skip: torch.Tensor  # v (pair columns,)
    first_bias: torch.Tensor
    second_bias: torch.Tensor
    last_bias: torch.Tensor

    def __call__(self, sources: torch.Tensor, row: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        """(n,) for the standardised `pairs` (n, pair columns), each of the source `sources[row]`."""
        by_source = torch.addmm(self.first_bias, sources, self.of_source)
        hidden = silu(torch.addmm(by_source.index_select(0, row), pairs, self.of_pair))
        hidden = silu(torch.addmm(self.second_bias, hidden, self.second))
        return hidden @ self.last + SKIP * (pairs @ self.skip) + self.last_bias


def fit_reranker(
    lists: Lists, chosen: Ints, settings: ForecastSettings, rng: np.random.Generator, on_epoch: Callable[[float], None]
) -> Reranker:
    """Train on the `chosen` lists, whose columns are standardised. `on_epoch` is told each epoch's mean loss."""
    reranker = _initial(lists, settings.hidden, rng)
    optimiser = Adam(reranker, 0.0, decoupled_decay=dict.fromkeys(reranker[:5], settings.weight_decay))
    batches = max(len(chosen) // MOST_BATCH, min(FEWEST_BATCHES, len(chosen)))
    starts = np.cumsum(lists.length) - lists.length
    for epoch in range(settings.epochs):
        total = 0.0
        for step, batch in enumerate(np.array_split(rng.permutation(chosen), batches), epoch * batches + 1):
            loss = _loss(reranker, lists, batch, starts[batch])
            loss.backward()
            done = step / (settings.epochs * batches)
            optimiser.learning_rate = settings.learning_rate * min(10 * done, 1.01 - done)
            optimiser.step()
            total += loss.item()
        on_epoch(total / batches)
    return Reranker(*(weights.detach() for weights in reranker))


def _initial(lists: Lists, hidden: int, rng: np.random.Generator) -> Reranker:
    pair, source, half = lists.pairs.shape[1], lists.sources.shape[1], max(hidden // 2, 1)
    shapes = (pair, hidden), (source, hidden), (hidden, half), (half,), (pair,)
    weights = [rng.uniform(-1, 1, shape) / np.sqrt(max(shape[0], 1)) for shape in shapes]
    base_rate = (lists.weight[lists.is_found].sum() + 1) / (lists.weight.sum() + 2)
    biases = np.zeros(hidden), np.zeros(half), np.log([base_rate])
    return Reranker(*(torch.tensor(values, dtype=torch.float32, requires_grad=True) for values in (*weights, *biases)))


def _loss(reranker: Reranker, lists: Lists, batch: Ints, starts: Ints) -> torch.Tensor:
    """A softmax over each source's pairs, another over its new pairs, and a binary loss; all over √(pairs found).

    The softmax is of log sigmoid(z), which the true log odds minimise, as they do the binary loss.
    """
    length = lists.length[batch]
    row = torch.from_numpy(np.repeat(np.arange(len(batch)), length))
    at = np.arange(len(row)) + np.repeat(starts - np.cumsum(length) + length, length)
    found, weight = torch.from_numpy(lists.is_found[at]).float(), torch.from_numpy(lists.weight[at])
    log_odds = reranker(torch.from_numpy(lists.sources[batch]), row, torch.from_numpy(lists.pairs.take(at, axis=0)))

    def by_list(values: torch.Tensor) -> torch.Tensor:
        return values.new_zeros(len(batch), values.shape[1]).index_add(0, row, values)

    weights = torch.stack([weight, weight * torch.from_numpy(~lists.is_repeat[at])], dim=1)
    log_chance, hits = logsigmoid(log_odds)[:, None], weights * found[:, None]
    counts = by_list(hits)
    losses = counts * (by_list(weights * log_chance.exp()) + 1e-9).log() - by_list(hits * log_chance)
    binary = by_list(binary_cross_entropy_with_logits(log_odds, found, weight, reduction="none")[:, None])
    damping = counts.clamp(min=1).rsqrt()
    total = (losses * damping).sum(dim=1) + POINTWISE * (binary * damping[:, :1])[:, 0]
    return (total * torch.from_numpy(lists.list_weight[batch])).mean()
