"""Where the windows of a forecast lie in time."""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.history import positive_events
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.horizon import DAY, HOUR, Horizon

MOST_LEARNED = 40  # windows that one fit looks at
LEAST_WINDOWS = 3  # a past, a window to learn from, and one to check on
ROUNDING = 1e-9  # of a horizon; 0.3 - 0.1 must not come out before 0.2
# The calendar's steps differ in length, by summer time and by the month. Each has its mean, and how far it can stray.
CALENDAR_STEPS = ((365.25 / 12 * DAY, 4 * DAY), (DAY, HOUR))


class WindowGrid(NamedTuple):
    """The distinct times of a relation's events, counted in horizons back from the last."""

    moments: Floats  # ascending
    horizon: Horizon
    stride: float  # the mean length of a window
    slack: float  # how far a cut-off may move to meet a date

    @classmethod
    def of(cls, data: Dataset, relation: Relation, horizon: Horizon) -> "WindowGrid":
        times = positive_events(data.links[relation], relation).time
        assert times is not None
        moments = np.unique(times)
        return cls(moments, horizon, *_calendar_stride(moments, horizon))

    def cutoff(self, back: float) -> float:
        """The moment `back` horizons before the last event. An event at that very moment is part of the past."""
        mean = self.moments[-1] - back * self.stride
        shift = self.moments[np.searchsorted(self.moments[:-1], mean - self.slack)] - mean
        shift *= abs(shift) <= self.slack
        return float(self.moments[-1] - (back - ROUNDING * bool(back)) * self.stride + shift)

    def step(self, back: float = 0) -> float:
        """The shortest time between two events up to a cut-off: a day where times are dates alone."""
        gaps = np.diff(self.moments[: np.searchsorted(self.moments, self.cutoff(back), "right")])
        return float(gaps.min()) if len(gaps) else self.horizon.length

    def has_past(self, back: float) -> bool:
        """Whether a whole horizon of history lies before a cut-off. An event stands for the step that it ends."""
        past = self.cutoff(back) - self.moments[0]
        least = 0.95 * self.horizon.length
        return bool(past >= least or (past >= 0 and past + self.step(back) >= least))

    def has_events(self, back: float) -> bool:
        """Whether the window after a cut-off has any."""
        start, stop = np.searchsorted(self.moments, [self.cutoff(back), self.cutoff(back - 1)], "right")
        return bool(stop > start)

    def learned(self, back: int, most: int = MOST_LEARNED) -> list[float]:
        """The latest windows that end by a cut-off and have a past."""
        return [float(each) for each in range(back + 1, back + 1 + most) if self.has_past(each)]

    def can_learn(self, back: int, most: int = MOST_LEARNED) -> bool:
        return any(map(self.has_events, self.learned(back, most)))


def _calendar_stride(moments: Floats, horizon: Horizon) -> tuple[float, float]:
    """Where the times are whole months or days, each window holds the same number of them: `30d` is then a month."""
    for step, slack in CALENDAR_STEPS if horizon.is_duration else ():
        stride = round(horizon.length / step) * step
        if stride and abs(stride - horizon.length) <= slack and np.all(np.diff(moments) >= step - slack):
            steps = (moments[-1] - moments) / step
            if np.abs(steps - steps.round()).max() * step <= slack + 1:
                return stride, slack + 1
    return horizon.length, 0
