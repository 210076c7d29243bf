"""One scorer's figures, relation by relation and overall."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dgl_hvgae.evaluation.binary_metrics import BinaryMetrics
from dgl_hvgae.evaluation.ranking import Ranking, pooled

UNSEEN_AS_MISSES = "unseen_as_misses"


@dataclass(frozen=True, eq=False)
class Scorecard:
    ranking: Ranking
    binary: BinaryMetrics  # the first kind of negative gives the headline `auc` and `ap`
    test_links: int
    details: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {
            **next(iter(self.binary.values())),
            **self.ranking.figures,
            "test_links": self.test_links,
            "intervals": self.ranking.intervals(),
            "negatives": self.binary,
            **self.details,
        }


def overall(cards: Iterable[Scorecard]) -> Scorecard:
    """The mean of relations, each weighted by its number of test links."""
    cards = list(cards)
    weights = [card.test_links for card in cards]
    binary = {
        kind: {name: _mean([card.binary[kind][name] for card in cards], weights) for name in figures}
        for kind, figures in cards[0].binary.items()
    }
    details = {}
    if parts := [card.details[UNSEEN_AS_MISSES] for card in cards if UNSEEN_AS_MISSES in card.details]:
        means = {name: _mean([part[name] for part in parts], weights) for name in parts[0]}
        details[UNSEEN_AS_MISSES] = {**means, "links": sum(part["links"] for part in parts)}
    return Scorecard(pooled([card.ranking for card in cards], weights), binary, sum(weights), details)


def _mean(values: Sequence[float | None], weights: Sequence[int]) -> float | None:
    measured = np.array([pair for pair in zip(values, weights, strict=True) if pair[0] is not None])
    return float(np.average(measured[:, 0], weights=measured[:, 1])) if len(measured) else None
