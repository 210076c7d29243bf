"""The horizon that suits a relation whose dated pairs come again."""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.events import Events
from dgl_hvgae.graph.schema import Relation, relation_labels
from dgl_hvgae.graph.split import has_given_split
from dgl_hvgae.readers.time_units import SECONDS, time_unit

HOUR, DAY = 3600, 86400
DURATIONS = {f"{n}h": n * HOUR for n in (1, 6, 12)} | {f"{n}d": n * DAY for n in (1, 3, 7, 14, 30, 90, 180, 365)}
LEAST_REPEATS, LEAST_REPEAT_SHARE = 10, 0.05
LEAST_ROW_SHARE = 0.1  # of the largest dated relation's rows; a smaller one is a side table
LEAST_WINDOWS = 8  # some to learn from, some to test on, and a past before them
SAME_OCCASION = 0.001  # of the history; rows closer than this are one visit
STRAY_SHARE = 0.01  # of the times, at either end, which do not count towards the history


class SuggestedHorizon(NamedTuple):
    """A `horizon`, spelled as `--horizon` takes it, for the relation with this `label`."""

    label: str
    horizon: str
    repeat_share: float  # of the rows, those whose pair occurred on an earlier occasion


def suggest_horizon(data: Dataset) -> SuggestedHorizon | None:
    """The suggestion for the largest target whose pairs repeat. Data with its own split asks another question."""
    relations = () if has_given_split(data) else data.default_targets or data.links
    rows = {relation: data.links[relation].rows() for relation in relations if data.links[relation].time is not None}
    most = max(map(len, rows.values()), default=0)
    for relation in sorted(rows, key=lambda relation: -len(rows[relation])):
        if len(rows[relation]) >= LEAST_ROW_SHARE * most and (found := _suggest(data, relation, rows[relation])):
            return found
    return None


def _suggest(data: Dataset, relation: Relation, events: Events) -> SuggestedHorizon | None:
    """The round period between a source's usual gap and a pair's, as far as the history can teach it."""
    if events.weight is not None:  # a return is no repeat
        events = events.select(events.weight > 0)
    if events.negative is not None:
        events = events.select(~events.negative)
    if (times := events.time) is None or len(times) <= LEAST_REPEATS:
        return None
    first, last = np.quantile(times, STRAY_SHARE, method="higher"), np.quantile(times, 1 - STRAY_SHARE, method="lower")
    least_gap = SAME_OCCASION * (last - first)
    pairs = pair_keys(events.source, events.target, unordered=not data.links[relation].directed)
    repeats = _gaps(pairs, times, least_gap)
    if len(repeats) < max(LEAST_REPEATS, LEAST_REPEAT_SHARE * len(times)):
        return None
    visits = _gaps(events.source, times, least_gap)
    rhythm = np.sqrt(np.median(repeats) * np.median(visits if len(visits) else repeats))
    tick, longest = np.diff(np.unique(times)).min(), (last - first) / LEAST_WINDOWS
    periods = DURATIONS if time_unit(np.array([last])) == SECONDS else _round_numbers(tick, longest)
    # Months and years differ in length, so a period need only come close to the times' own step.
    fitting = [name for name, period in periods.items() if 0.9 * tick <= period <= longest]
    horizon = min(fitting, key=lambda name: abs(np.log(periods[name] / rhythm)), default=None)
    label = relation_labels(data.links)[relation]
    return SuggestedHorizon(label, horizon, len(repeats) / len(times)) if horizon else None


def _gaps(groups: Ints, times: Floats, least: float) -> Floats:
    """The times between successive rows of one group, where they are above `least`."""
    order = np.lexsort((times, groups))
    gaps = np.diff(times[order])
    return gaps[(np.diff(groups[order]) == 0) & (gaps > least)]


def _round_numbers(least: float, most: float) -> dict[str, float]:
    """Numbers of one significant digit, from the power of ten below `least` to the one below `most`."""
    powers = range(int(np.floor(np.log10(least))), int(np.floor(np.log10(max(least, most)))) + 1)
    numbers = [float(f"{digit}e{power}") for power in powers for digit in range(1, 10)]
    return {np.format_float_positional(number, trim="-"): number for number in numbers}
