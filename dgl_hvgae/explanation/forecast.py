"""Reasons for a forecast, in terms of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dgl_hvgae.calibration.curve import sigmoid
from dgl_hvgae.explanation.result import Explanation, Node, evidence_shares
from dgl_hvgae.explanation.trails import Hop
from dgl_hvgae.explanation.wording import Wording
from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.paths import target_step
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.forecast.blocks import history, trend
from dgl_hvgae.models.forecast.occasions import SOURCE
from dgl_hvgae.models.forecast.scorer import Forecast
from dgl_hvgae.models.forecast.signals import ProductSignal
from dgl_hvgae.text import printable

PAIRS_AT_ONCE = 4096


@dataclass(frozen=True)
class ForecastExplanation(Explanation):
    """Print it, or call `to_dict`. It has `reasons` in the place of paths."""

    period: str = ""  # such as "the 30 days after 2024-01-31"
    repeat: bool = False
    reasons: Sequence[str] = ()

    def __str__(self) -> str:
        kind = "a repeat" if self.repeat else "new"
        lines = [self.text, f"Probability {self.probability:.3g} in {self.period}. It would be {kind}.", *self.warnings]
        if self.known_negative:
            lines.append("This is a known negative, so it is never listed.")
        lines += ["", *self.evidence_lines(), "", "Reasons:", *(f"  {reason}" for reason in self.reasons)]
        return "\n".join(map(printable, lines))


class ForecastExplainer:
    def __init__(self, forecast: Forecast) -> None:
        self.forecast, self.past, self.relation = forecast, forecast.past, forecast.past.relation
        self._name = cache(lambda end, row: str(Node.at(self.past.data, self.relation.ends()[end], row)))

    def why(self, source: Ints, target: Ints) -> list[str]:
        """A repeat's own history, and for any other pair the reason that adds most to its score."""
        texts = np.array(self._histories(self.relation, source, target), object)
        others = np.flatnonzero(texts == "")
        for start in range(0, len(others), PAIRS_AT_ONCE):
            chunk = others[start : start + PAIRS_AT_ONCE]
            pairs = source[chunk], target[chunk]
            texts[chunk] = [reasons[0] for reasons in self._reasons(*pairs, self.forecast.effects(*pairs))]
        return texts.tolist()

    def explain(self, source: Ints, target: Ints, count: int, warnings: Sequence[str]) -> ForecastExplanation:
        """`source` and `target` hold one pair."""
        data, horizon = self.past.data, self.past.horizon
        wording, along = Wording(data, self.relation, {}), target_step(data, self.relation)
        score, effects = self.forecast.scores(source, target), self.forecast.effects(source, target)
        own = self._histories(self.relation, source, target)[0]
        reasons = dict.fromkeys(filter(None, [own, *self._reasons(source, target, effects)[0]]))
        return ForecastExplanation(
            wording.text([Hop(along, source.item(), target.item())]),
            wording.labels[self.relation],
            wording.node(along.places[0], source.item()),
            wording.node(along.places[1], target.item()),
            score.item(),
            sigmoid(score).item(),
            evidence_shares({reason: effect.item() for reason, effect in effects.items()}),
            paths=[],
            paths_are_evidence=False,
            attention=None,
            known=bool(data.links[self.relation].find(source, target)[0] >= 0),
            known_negative=bool(data.links[self.relation].known_negatives().find(source, target)[0] >= 0),
            warnings=list(warnings),
            period=f"the {horizon.in_words()} after {horizon.moment(self.past.cutoff)}",
            repeat=bool(own),
            reasons=list(reasons)[:count],
        )

    def _reasons(self, source: Ints, target: Ints, effects: dict[str, Floats]) -> list[list[str]]:
        """For each pair, a sentence for each kind of evidence in its favour, strongest first, and then its demand."""
        sentences: dict[str, list[str]] = {}
        for reason, texts in self._sentences(source, target):
            sentences[reason] = [old or new for old, new in zip(sentences.get(reason, texts), texts, strict=True)]
        sentences[trend.REASON] = demand = self._demand(target)
        for reason in effects.keys() - sentences.keys():
            sentences[reason] = [""] * len(source)
        kinds, strengths = list(effects), np.array(list(effects.values())).T
        return [
            [text for at in np.argsort(-row) if row[at] > 0 and (text := sentences[kinds[at]][pair])] + [demand[pair]]
            for pair, row in enumerate(strengths)
        ]

    def _sentences(self, source: Ints, target: Ints) -> Iterator[tuple[str, list[str]]]:
        for signal in self.forecast.features.pair_signals:
            if signal.along is not None and signal.reason != history.REASON:
                relation, reverse = signal.along
                texts = self._histories(relation, *(source, target)[:: -1 if reverse else 1])
                yield signal.reason, [f"the other way: {text}" if text and reverse else text for text in texts]
        for product in self.forecast.features.products:
            if product.via is not None:
                yield product.reason, self._through(product, source, target)

    def _histories(self, relation: Relation, source: Ints, target: Ints) -> list[str]:
        """Such as "bought 5 times, last 27 days ago, usually every 30 days", or nothing for a pair with no event."""
        links = self.past.data.links[relation]
        if links.time is None:
            return [f"linked by {relation.name}" * bool(at >= 0) for at in links.find(source, target)]
        events, horizon = self.past.events_of(relation), self.past.horizon

        def sentence(pair: int) -> str:
            times = events.times_of(pair)
            if len(times) == 1:
                return f"{relation.name} once, {self._ago(times[-1])}"
            usual = f", usually every {horizon.in_words(float(np.median(np.diff(times))))}" * (len(times) > 2)
            return f"{relation.name} {len(times):,} times, last {self._ago(times[-1])}{usual}"

        return [sentence(pair) if pair >= 0 else "" for pair in events.find(source, target).tolist()]

    def _through(self, product: ProductSignal, source: Ints, target: Ints) -> list[str]:
        """Names the node that adds most to a product, and when its own event was."""
        assert product.via is not None
        (end, phrase), events = product.via, self.past.events_of(self.relation)
        between = product.largest_terms(source, target)
        pairs = events.find(*((between, target) if end == SOURCE else (source, between)))

        def sentence(node: int, pair: int) -> str:
            text = phrase.format(name=self._name(end, node), source=self.relation.source_type)
            return f"{text} ({self.relation.name} {self._ago(events.times_of(pair)[-1])})" if pair >= 0 else text

        return [sentence(*each) if each[0] >= 0 else "" for each in zip(between.tolist(), pairs.tolist(), strict=True)]

    def _demand(self, target: Ints) -> list[str]:
        horizon, (latest, before) = self.past.horizon, map(self.past.recent_sources, (1, 2))
        return [
            f"{self.relation.name} by {latest[at]:,.0f} in the last {horizon.in_words()}, "
            f"and by {before[at]:,.0f} in the {horizon.in_words()} before"
            for at in target
        ]

    def _ago(self, time: float) -> str:
        if time >= self.past.cutoff:
            return "at the very end"
        return f"{self.past.horizon.in_words(self.past.cutoff - time)} ago"
