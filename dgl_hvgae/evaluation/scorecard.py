"""One scorer's figures, relation by relation and overall."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dgl_hvgae.evaluation.binary_metrics import Separation
from dgl_hvgae.evaluation.ranking import Ranking, pooled


@dataclass(frozen=True, eq=False)
class Scorecard:
    ranking: Ranking
    separation: Separation  # the first kind of negative gives the headline `auc` and `ap`
    test_links: int
    details: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {
            **next(iter(self.separation.values())),
            **self.ranking.figures,
            "test_links": self.test_links,
            "intervals": self.ranking.intervals(),
            "negatives": self.separation,
            **self.details,
        }


def overall(cards: Iterable[Scorecard]) -> Scorecard:
    """The mean of relations, each weighted by its number of test links."""
    cards = list(cards)
    weights = [card.test_links for card in cards]
    separation = {
        kind: {name: _mean([card.separation[kind][name] for card in cards], weights) for name in figures}
        for kind, figures in cards[0].separation.items()
    }
    return Scorecard(pooled([card.ranking for card in cards], weights), separation, sum(weights))


def _mean(values: Sequence[float | None], weights: Sequence[int]) -> float | None:
    measured = np.array([pair for pair in zip(values, weights, strict=True) if pair[0] is not None])
    return float(np.average(measured[:, 0], weights=measured[:, 1])) if len(measured) else None
