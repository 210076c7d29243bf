"""The backtest itself: fit as of each cut-off, ask, and compare with what came."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from dgl_hvgae.choices import DEFAULT_WINDOWS, MOST_RANKED_SOURCES, MOST_WINDOWS
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation.backtest.formatting import backtest_text
from dgl_hvgae.evaluation.backtest.promises import check_lists, failures
from dgl_hvgae.evaluation.backtest.questions import ALL, GROUPS, METRICS, NEW, Figures, Questions
from dgl_hvgae.evaluation.ranking import RESAMPLES
from dgl_hvgae.evaluation.verdict import paired_verdict
from dgl_hvgae.graph.arrays import Floats, Ints, seeded
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.models.forecast.baselines import BASELINES
from dgl_hvgae.models.forecast.fit import RollingFit
from dgl_hvgae.models.forecast.hindsight import later_attributes_of_ends
from dgl_hvgae.models.forecast.occasions import SOURCE
from dgl_hvgae.models.forecast.scorer import Forecast
from dgl_hvgae.models.forecast.windows import Window
from dgl_hvgae.training.session import Session

MODEL = "model"
Variants = dict[str, dict[str, Figures]]  # by baseline and setting


@dataclass(frozen=True, repr=False)
class Backtest:
    """Plain JSON values throughout; docs/forecasting.md describes each field. Relations go by their labels."""

    horizon: str
    relations: dict[str, dict[str, Any]]
    verdict: list[str]
    warnings: list[str]
    audit: list[dict[str, Any]] | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return backtest_text(vars(self))


def backtest(
    fits: Sequence[RollingFit],
    windows: int | None = None,
    sources: int = MOST_RANKED_SOURCES,
    baselines: bool = True,
    audit: bool = True,
    progress: bool = False,
) -> Backtest:
    """Judge each relation's last `windows`: by default 3, or as many as its history allows.

    A window ranks a seeded sample of up to `sources` active sources, and as many idle ones and new ones.
    """
    for name, count, most in (("windows", windows, MOST_WINDOWS), ("sources", sources, np.inf)):
        if count is not None and not (isinstance(count, Integral) and 1 <= count <= most):
            limit = f"from 1 to {most}" if most < np.inf else "of 1 or more"
            raise InputError(f"{name} must be a whole number {limit}; got {count!r}.")
    labels = relation_labels(fits[0].data.links)
    counts = [_window_count(fit, labels[fit.relation], windows) for fit in fits]
    relations = {
        labels[fit.relation]: _relation(fit, labels[fit.relation], count, sources, baselines, progress)
        for fit, count in zip(fits, counts, strict=True)
    }
    verdicts = [each["message"] for found in relations.values() for each in found["verdicts"].values()]
    warnings = [text for found in relations.values() for window in found["windows"] for text in window["failures"]]
    leaks = [leak for fit, count in zip(fits, counts, strict=True) for leak in _leaks(fit, count)] if audit else None
    return Backtest(str(fits[0].grid.horizon), relations, verdicts, warnings, leaks)


def _window_count(fit: RollingFit, label: str, wanted: int | None) -> int:
    most = wanted or DEFAULT_WINDOWS
    possible = next((back for back in range(most) if not fit.grid.can_learn(back + 1)), most)
    if wanted is not None and possible < wanted:
        raise InputError(
            f"The history of '{label}' allows a backtest of {possible} window{'s' * (possible != 1)}, as each needs "
            f"earlier ones to learn from; got {wanted}."
        )
    return possible


def _relation(fit: RollingFit, label: str, count: int, most: int, baselines: bool, progress: bool) -> dict[str, Any]:
    """The windows come oldest first, so that each one's examples and its best baselines serve the next."""
    windows, figures = [], list[dict[str, Figures]]()
    earlier = _baselines(fit.window(count + 1), most, fit.seed) if baselines else {}
    for back in range(count, 0, -1):
        forecaster, window = fit.fit(back, Session(progress)), fit.window(back)
        fit.examples(back, window)
        found, of_model = _window(window, Forecast(forecaster, window.features), most, fit.seed)
        variants = _baselines(window, most, fit.seed) if baselines else {}
        figures.append({MODEL: of_model, **{name: _tuned(variants[name], earlier[name]) for name in variants}})
        windows.append({**found, "figures": _means([figures[-1]]), "failures": failures(label, found)})
        earlier = variants
    verdicts = {group: _verdict(label, group, figures) for group in (ALL, NEW) if baselines}
    return {
        "windows": windows,
        "figures": _means(figures),
        "verdicts": {group: each for group, each in verdicts.items() if each},
    }


def _sample(window: Window, most: int, seed: int) -> list[tuple[Ints, int]]:
    """The active sources, the new ones and the idle ones: a sample of each, and how many there are."""
    is_active, is_known = np.diff(window.found.indptr) > 0, window.past.known[SOURCE]
    groups = map(np.flatnonzero, (is_active & is_known, is_active & ~is_known, is_known & ~is_active))
    return [(np.sort(seeded(seed, "backtest").permutation(nodes)[:most]), len(nodes)) for nodes in groups]


def _window(window: Window, forecast: Forecast, most: int, seed: int) -> tuple[dict[str, Any], Figures]:
    sample, horizon = _sample(window, most, seed), window.past.horizon
    questions = Questions(window, np.concatenate([nodes for nodes, _ in sample]))
    weight = np.concatenate([np.full(len(nodes), count / max(len(nodes), 1)) for nodes, count in sample])
    lists, known = questions.lists_of_model(forecast), questions.is_known
    found = {
        "after": horizon.moment(window.past.cutoff),
        "until": horizon.moment(window.end),
        "sources": {name: count for name, (_, count) in zip(("active", "new", "idle"), sample, strict=True)},
        "expected_active": forecast.expected_active(),
        "sampled": any(len(nodes) < count for nodes, count in sample),
        "ranked": questions.counts(),
        "calibration": {
            kind: check_lists(lists[kind].scores[known], questions.hits(kind, lists[kind])[known], weight[known])
            for kind in (ALL, NEW)
        },
    }
    return found, questions.figures(lists)


def _baselines(window: Window, most: int, seed: int) -> Variants:
    questions = Questions(window, np.concatenate([nodes for nodes, _ in _sample(window, most, seed)[:2]]))
    return {
        name: {setting: questions.figures(questions.lists_of_baseline(rows)) for setting, rows in variants(window.past)}
        for name, (_, variants) in BASELINES.items()
    }


def _tuned(variants: Mapping[str, Figures], earlier: Mapping[str, Figures]) -> Figures:
    """For each group, the figures of the setting that did best on the window before."""
    best = {group: max(earlier, key=lambda setting: earlier[setting][group][:, 0].sum()) for group in GROUPS}
    return {group: variants[setting][group] for group, setting in best.items()}


def _pooled(windows: Sequence[Mapping[str, Figures]], name: str, group: str) -> Floats:
    return np.concatenate([window[name][group] for window in windows])


def _means(windows: Sequence[Mapping[str, Figures]]) -> dict[str, dict[str, dict[str, float] | None]]:
    """By contender, group and metric: the mean over the windows' sources, or None for a group that has none."""

    def mean(values: Floats) -> dict[str, float] | None:
        return dict(zip(METRICS, values.mean(axis=0).tolist(), strict=True)) if len(values) else None

    return {name: {group: mean(_pooled(windows, name, group)) for group in GROUPS} for name in windows[0]}


def _verdict(label: str, group: str, windows: Sequence[Mapping[str, Figures]]) -> dict[str, Any] | None:
    ours = _pooled(windows, MODEL, group)[:, 0]
    if not len(ours):
        return None
    best = max(BASELINES, key=lambda name: _pooled(windows, name, group)[:, 0].mean())
    theirs, rng = _pooled(windows, best, group)[:, 0], seeded(0, "bootstrap")
    gaps = np.array([rng.choice(ours - theirs, len(ours)).mean() for _ in range(RESAMPLES)])
    figures = float(ours.mean()), float(theirs.mean())
    return paired_verdict(f"{group} pairs of '{label}'", BASELINES[best].title, figures, gaps, METRICS[0])


def _leaks(fit: RollingFit, count: int) -> Iterator[dict[str, Any]]:
    """Attributes that tell of the tested windows. One counts as removed if the fit of every window left it out."""
    if "attributes" not in fit.settings.blocks:
        return
    cutoff, label = np.nextafter(fit.grid.cutoff(count), np.inf), relation_labels(fit.data.links)[fit.relation]
    by_fit = [{each.key: each for each in fit.left_out[back]} for back in range(count, 0, -1)]
    named = {key: each for left_out in by_fit for key, each in left_out.items()}
    named |= {each.key: each for each in later_attributes_of_ends(fit.data, fit.relation, cutoff)}
    for key, found in named.items():
        removed = all(key in left_out for left_out in by_fit)
        message = found.note if removed else found.message
        yield {"check": "later attribute", "relation": label, "removed": removed, "message": message}
