"""Training on rolling windows, each of which sees only its own past."""

import warnings

import numpy as np
import torch
from tqdm import tqdm

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.errors import HvgaeWarning, InputError, TrainingError
from dgl_hvgae.graph.arrays import Floats, Ints, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.timeline import MOST_LEARNED, WindowGrid
from dgl_hvgae.horizon import WEEK, Horizon
from dgl_hvgae.models.forecast.examples import Examples, Lists, draw_examples
from dgl_hvgae.models.forecast.forecaster import Forecaster, Scaler, activity_terms, calibration_terms
from dgl_hvgae.models.forecast.hindsight import later_attributes_of_ends
from dgl_hvgae.models.forecast.later_attributes import LaterAttribute, without_attributes
from dgl_hvgae.models.forecast.regression import logistic_regression, ridge_regression
from dgl_hvgae.models.forecast.reranker import Reranker, fit_reranker
from dgl_hvgae.models.forecast.settings import ForecastSettings
from dgl_hvgae.models.forecast.windows import Window
from dgl_hvgae.training.session import Session

WINDOWS, WINDOWS_WITHIN_A_WEEK = 10, 21
ENOUGH_LISTS = 3000
# The age at which a window counts half, as a share of the windows. Levels drift faster than what ranks.
RANKING_MEMORY, LEVEL_MEMORY = 0.6, 0.2
FOLDS = 3
COLD_SHARE, MOST_EMPHASIS = 0.15, 5
KNOT_QUANTILES = (0.2, 0.5, 0.8, 0.95)  # of the scores of the pairs that were found
MOST_CALIBRATION_PAIRS = 400_000


class RollingFit:
    """Forecasters of one relation, as of any cut-off. They share the examples of their windows."""

    def __init__(
        self, data: Dataset, relation: Relation, horizon: Horizon, settings: ForecastSettings, seed: int
    ) -> None:
        self.data, self.relation, self.settings, self.seed = data, relation, settings, seed
        self.grid = WindowGrid.of(data, relation, horizon)
        self.left_out: dict[int, tuple[LaterAttribute, ...]] = {}  # by each fit so far, under its `back`
        self._read, self._unread = data, set[tuple[str, str]]()
        self._examples: dict[float, Examples] = {}

    def window(self, back: float) -> Window:
        """The window that begins `back` horizons before the last event, with the attributes of the latest fit."""
        return Window(self._read, self.relation, self.grid, back, self.settings.blocks)

    def examples(self, back: float, window: Window | None = None) -> Examples:
        """A caller that has the `window` at hand saves its features from being worked out twice."""
        if back not in self._examples:
            rng = seeded(self.seed, "examples", self.relation, float(back))
            self._examples[back] = draw_examples(window or self.window(back), self.settings.lists, rng)
        return self._examples[back]

    def fit(self, back: int, session: Session) -> Forecaster:
        """What could have been fitted `back` horizons before the last event. With 0, it learns from all windows."""
        if not self.grid.can_learn(back, self.settings.windows or MOST_LEARNED):
            raise InputError(f"The last windows of '{self.relation}' have no events. Raise the option windows.")
        self._leave_out_later_attributes(back)
        horizon = self.grid.horizon
        least = WINDOWS_WITHIN_A_WEEK if horizon.is_duration and horizon.length < WEEK else WINDOWS
        windows: dict[float, Examples] = {}
        for each in tqdm(self._backs(back), "windows", leave=False, disable=not session.progress):
            windows[each] = self.examples(each)
            has_enough = sum(len(examples.lists.length) for examples in windows.values()) >= ENOUGH_LISTS
            if has_enough and len(windows) >= (self.settings.windows or least):
                break
        session.facts["windows"] = len(windows)
        ages = np.array(list(windows)) - back - 1
        rng = seeded(self.seed, "forecaster", self.relation)
        forecaster = _fit(list(windows.values()), ages / (ages.max() + 1), self.settings, rng, session)
        return forecaster._replace(left_out=self.left_out[back])

    def _leave_out_later_attributes(self, back: int) -> None:
        """By the rows up to the fit's own cut-off: those of its later windows, set against the ones before."""
        found = []
        if "attributes" in self.settings.blocks:
            learned = self.grid.learned(back, WINDOWS)
            middle = float(np.nextafter(self.grid.cutoff(learned[len(learned) // 2]), np.inf))
            found = later_attributes_of_ends(self.data, self.relation, middle, self.grid.cutoff(back))
        self.left_out[back] = tuple(found)
        if (unread := {each.key for each in found}) != self._unread:
            self._read, self._unread, self._examples = without_attributes(self.data, found), unread, {}
        for each in found if back == 0 else ():
            warnings.warn(each.note, HvgaeWarning, stacklevel=2)

    def _backs(self, back: int) -> list[float]:
        """The windows that end by a cut-off, latest first. Where they are few, others lie halfway between them."""
        most, grid = self.settings.windows or MOST_LEARNED, self.grid
        whole, can_halve = grid.learned(back, most), grid.step(back) <= grid.horizon.length / 4
        halves = [each + 0.5 for each in whole if can_halve and grid.has_past(each + 0.5)]
        return sorted(whole + halves[: max(min(most, WINDOWS) - len(whole), 0)])


def rolling_fits(data: Dataset, config: TrainConfig) -> list[RollingFit]:
    """One for each of the data's default targets."""
    horizon, settings = Horizon.parse(config.horizon), ForecastSettings.of(config)
    return [RollingFit(data, relation, horizon, settings, config.seed) for relation in data.default_targets]


def _fit(
    windows: list[Examples], ages: Floats, settings: ForecastSettings, rng: np.random.Generator, session: Session
) -> Forecaster:
    """`ages` are the windows' own, as shares of the time that they all span."""
    names, retrieving, sources, lists = Examples.joined(windows, 2 ** (-ages / RANKING_MEMORY))
    scalers = Scaler.fit(np.vstack([sources.features, lists.sources])), Scaler.fit(lists.pairs, lists.weight)
    lists = lists._replace(sources=scalers[0](lists.sources), pairs=scalers[1](lists.pairs, in_place=True))
    # Sources with no past are few and unlike the rest, so the rerankers would all but ignore them.
    emphasis = np.where(lists.is_cold, np.clip(COLD_SHARE / max(lists.is_cold.mean(), 1e-9), 1, MOST_EMPHASIS), 1)
    emphasised = lists._replace(list_weight=(lists.list_weight * emphasis).astype(np.float32))
    rerankers, log_odds = _cross_fit(emphasised, settings, rng, session)

    sharper, row = RANKING_MEMORY / LEVEL_MEMORY, lists.row
    activity = logistic_regression(
        activity_terms(scalers[0](sources.features)), sources.is_active, sources.weight**sharper
    )
    knots = np.unique(np.quantile(log_odds[lists.is_found], KNOT_QUANTILES)).astype(np.float32)
    # The pairs that were found, or that look likely, say most. The others are thinned.
    chance = np.where(lists.is_found | (log_odds > knots[len(knots) // 2]), 1, MOST_CALIBRATION_PAIRS / len(row))
    some = np.flatnonzero(rng.random(len(row)) < chance)
    terms = np.hstack([calibration_terms(log_odds[some], knots), lists.sources[row[some]]])
    weight = (lists.weight * lists.list_weight[row] ** sharper / np.minimum(chance, 1))[some]
    calibration = logistic_regression(terms, lists.is_found[some], weight, slopes=len(knots) + 1)

    def retriever(pairs: Ints) -> Floats:
        return ridge_regression(
            np.hstack([lists.sources[row[pairs]], lists.pairs[pairs, :retrieving]]), log_odds[pairs]
        )

    unlinked = some[~lists.is_linked[some]]
    of_cold = unlinked[lists.is_cold[row[unlinked]]]
    retrievers = np.stack([retriever(unlinked), retriever(of_cold if len(of_cold) else unlinked)])
    return Forecaster(names, *scalers, rerankers, knots, calibration, activity, retrievers)


def _cross_fit(
    lists: Lists, settings: ForecastSettings, rng: np.random.Generator, session: Session
) -> tuple[list[Reranker], Floats]:
    """A reranker for each fold of the lists, and each pair's log odds from the one that did not learn from it."""
    fold, row = rng.permutation(len(lists.length)) % FOLDS, lists.row
    rerankers, log_odds, losses = [], np.zeros(len(row), np.float32), list[float]()
    for at in tqdm(range(FOLDS), "rerankers", leave=False, disable=not session.progress):
        learned = np.flatnonzero((fold != at) | (len(fold) < FOLDS))
        rerankers.append(fit_reranker(lists, learned, settings, rng, losses.append))
        held = np.flatnonzero(fold[row] == at)
        log_odds[held] = rerankers[-1](*map(torch.from_numpy, (lists.sources, row[held], lists.pairs[held]))).numpy()
    if not np.isfinite(log_odds).all():
        raise TrainingError("The forecast's loss is not finite. Lower the option learning_rate.")
    by_epoch = np.reshape(losses, (FOLDS, -1)).mean(axis=0).tolist()
    session.history += [{"stage": "reranker", "epoch": at, "loss": loss} for at, loss in enumerate(by_epoch, 1)]
    return rerankers, log_odds
