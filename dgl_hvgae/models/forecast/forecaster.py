"""What is fitted for one relation: P(event) = P(source is active) × P(event | active)."""

from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import log_expit

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.models.forecast.later_attributes import LaterAttribute
from dgl_hvgae.models.forecast.reranker import Reranker
from dgl_hvgae.storage.codec import State


class Scaler(NamedTuple):
    """Standardises columns, held within the range that training saw. One that never varied becomes 0."""

    low: Floats
    high: Floats
    mean: Floats
    scale: Floats
    typical: Floats  # the standardised columns of an average node or pair, which explanations start from

    @classmethod
    def fit(cls, columns: Floats, weight: Floats | None = None) -> "Scaler":
        low, high, mean = columns.min(axis=0), columns.max(axis=0), columns.mean(axis=0, dtype=np.float64)
        some = columns[:: max(len(columns) // 100_000, 1)]
        spread = np.maximum(some.std(axis=0, dtype=np.float64), (high - low) / 20)
        scale = np.where(high - low > 1e-4, 1 / np.maximum(spread, 1e-9), 0)
        typical = mean if weight is None else weight @ columns / weight.sum()
        return cls(*(np.asarray(each, np.float32) for each in (low, high, mean, scale, (typical - mean) * scale)))

    def __call__(self, columns: Floats, in_place: bool = False) -> Floats:
        values = np.clip(columns, self.low, self.high, out=columns if in_place else None)
        values -= self.mean
        values *= self.scale
        return values


class Forecaster(NamedTuple):
    """All methods take standardised columns."""

    names: list[str]  # of the source columns, and then of the pair columns
    sources: Scaler
    pairs: Scaler
    rerankers: list[Reranker]
    knots: Floats  # where the slope of the calibration changes
    calibration: Floats  # the coefficients of `calibration_terms`, then of the source columns, then the intercept
    activity: Floats  # the coefficients of `activity_terms`, then the intercept
    # The weights of the source columns, then of the pair columns that retrieve. The second row is for sources with no
    # events, whose empty walks would mislead the first.
    retrievers: Floats
    left_out: tuple[LaterAttribute, ...] = ()  # the columns were worked out without these

    def log_active(self, sources: Floats) -> Floats:
        """(sources,) log P(the source has any event in the horizon)."""
        return log_expit(activity_terms(sources) @ self.activity[:-1] + self.activity[-1])

    def log_given_active(self, sources: Floats, row: Ints, pairs: Floats) -> Floats:
        """(n,) log P(event | the source `sources[row]` is active)."""
        inputs = [torch.from_numpy(values) for values in (sources, row, pairs)]
        log_odds = np.mean([reranker(*inputs).numpy() for reranker in self.rerankers], axis=0)
        slopes, of_source = np.split(self.calibration[:-1], [len(self.knots) + 1])
        level = sources @ of_source + self.calibration[-1]
        return log_expit(calibration_terms(log_odds, self.knots) @ slopes + level[row])

    def state(self) -> State:
        arrays = {name: getattr(self, name) for name in self._fields[4:-1]}
        parts = {"sources": self.sources._asdict(), "pairs": self.pairs._asdict()}
        for at, reranker in enumerate(self.rerankers):
            parts[f"reranker.{at}"] = {name: weights.numpy() for name, weights in reranker._asdict().items()}
        settings = {
            "columns": self.names,
            "rerankers": len(self.rerankers),
            "left_out": list(map(asdict, self.left_out)),
        }
        return State.joined(settings, {name: State({}, part) for name, part in {"linear": arrays, **parts}.items()})

    @classmethod
    def from_state(cls, state: State) -> "Forecaster":
        def part(prefix: str) -> dict[str, Floats]:
            return state.part(prefix, {}).arrays

        rerankers = [
            Reranker(**{name: torch.tensor(weights) for name, weights in part(f"reranker.{at}").items()})
            for at in range(state.settings["rerankers"])
        ]
        sources, pairs = Scaler(**part("sources")), Scaler(**part("pairs"))
        left_out = tuple(LaterAttribute(**each) for each in state.settings.get("left_out", ()))
        return cls(state.settings["columns"], sources, pairs, rerankers, **part("linear"), left_out=left_out)


def activity_terms(sources: Floats) -> Floats:
    return np.hstack([sources, np.maximum(sources, 0)])


def calibration_terms(log_odds: Floats, knots: Floats) -> Floats:
    """(n, knots + 1): how far each value has come along each piece of the line. They add up to the value."""
    edges = np.array([-np.inf, *knots, np.inf], np.float32)
    return np.clip(log_odds[:, None], edges[:-1], edges[1:]) - np.append(np.float32(0), edges[1:-1])
