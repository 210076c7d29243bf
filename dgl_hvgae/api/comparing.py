"""Saved runs or trained models, side by side."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from dgl_hvgae.api.trained import TrainedModel, load_model
from dgl_hvgae.choices import MOST_RANKED_SOURCES
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation.comparison import ComparedRun, compare_runs
from dgl_hvgae.evaluation.result import Comparison
from dgl_hvgae.storage.atomic import PathLike

RunLike = TrainedModel | PathLike
MOST_RUNS = 50


def compare(
    runs: Sequence[RunLike] | Mapping[str, RunLike],
    *,
    sources: int = MOST_RANKED_SOURCES,
    both_ends: bool | None = None,
) -> Comparison:
    """Judge runs on the test links of the targets that they share, with paired intervals of their differences.

    `runs` are paths or trained models, in a list or by name. `sources` and `both_ends` are as in `evaluate`.
    Raises InputError, with the cause, for runs on different data or with different test links.
    """
    named = {str(name): run for name, run in runs.items()} if isinstance(runs, Mapping) else _named(runs)
    if not 2 <= len(named) <= MOST_RUNS:
        raise InputError(f"Give from 2 to {MOST_RUNS} runs to compare; got {len(named)}.")
    return compare_runs({name: _opened(run) for name, run in named.items()}, sources, both_ends)


def _named(runs: Any) -> dict[str, RunLike]:
    """A path is its own name, and a model goes by its kind. A name that comes again is numbered."""
    named: dict[str, RunLike] = {}
    for run in [runs] if isinstance(runs, TrainedModel | str | os.PathLike) else runs:
        name = stem = run.config.model if isinstance(run, TrainedModel) else str(run)
        number = 1
        while name in named:
            number += 1
            name = f"{stem} #{number}"
        named[name] = run
    return named


def _opened(run: Any) -> ComparedRun:
    if not isinstance(run, TrainedModel | str | os.PathLike):
        raise InputError(f"Each run must be a path, or what `fit` returns; got {type(run).__name__}.")
    trained = run if isinstance(run, TrainedModel) else load_model(run)
    if trained.config.horizon is not None:
        raise InputError("A forecast has no test links to compare runs on. `hvgae eval` gives its backtest.")
    trained.fitted.require_test_links()
    return ComparedRun(trained.config.model, trained.data, lambda: trained.fitted.held_out_scorer)
