"""A search for a model's options, on validation links alone."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import yaml

from dgl_hvgae.benchmark.contenders import fit_model
from dgl_hvgae.benchmark.protocols import Protocol, protocol_named
from dgl_hvgae.benchmark.results import FIGURES
from dgl_hvgae.config import LogRange, SearchSpace, TrainConfig, check_choice
from dgl_hvgae.errors import InputError, InstallError, TrainingError
from dgl_hvgae.evaluation.binary_metrics import binary_metrics
from dgl_hvgae.evaluation.ranking import summarise
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.task import Task
from dgl_hvgae.registry import checked_entry
from dgl_hvgae.scoring.queries import HeldOut
from dgl_hvgae.scoring.ranks import rank_answers
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.atomic import PathLike, replacing

RANDOM_TRIALS = 6  # before the search starts to follow what did well


@dataclass(frozen=True)
class Tuned:
    """`trials` has each one's `options` and `validation`, None where training failed. The first is the start."""

    config: TrainConfig
    metric: str
    validation: float
    trials: list[dict[str, Any]]

    def save(self, path: PathLike) -> None:
        """Write the file that `train --config` reads."""
        settings = {name: value for name, value in asdict(self.config).items() if name != "device"}
        with replacing(path) as temporary:
            heading = f"# The best of {len(self.trials)} trials: validation {self.metric} {self.validation:.4f}\n"
            temporary.write_text(heading + yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")


def tune(
    source: Any,
    config: TrainConfig,
    trials: int,
    *,
    metric: str | None = None,
    protocol: str = "strict",
    fixed: Collection[str] = (),
    on_trial: Callable[[Tuned], None] | None = None,
) -> Tuned:
    """Try `config` as it is, then others that Optuna suggests; the options named in `fixed` keep their values.

    `on_trial` gets the best so far after each trial.
    """
    rules = protocol_named(protocol)
    metric = metric or ("auc" if rules.leaks else "ndcg@20")
    check_choice("metric", metric, FIGURES)
    config = rules.configured(config)
    if not (searched := checked_entry(config).load_search_space(config)):
        raise InputError(f"The model {config.model} has no search space, so there is nothing to tune.")
    if trials < 1:
        raise InputError(f"trials must be 1 or more; got {trials}.")
    space = {name: values for name, values in searched.items() if name not in fixed}
    optuna, data = _optuna(), rules.split(rules.load(source), config.seed)
    task = Task.of(data)

    def judge(candidate: TrainConfig) -> float:
        return _validation(data, fit_model(task, candidate).scorer(task.data), metric, rules)

    start = judge(config)
    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=config.seed)
    )
    if all(name in config.options and _holds(values, config.options[name]) for name, values in space.items()):
        study.enqueue_trial({name: config.options[name] for name in space})  # an earlier search's result: build on it
        trial = study.ask()
        _suggest(trial, space)
        study.tell(trial, start)
    best = Tuned(config, metric, start, [{"options": dict(config.options), "validation": start}])
    while True:
        if on_trial:
            on_trial(best)
        if len(best.trials) == trials:
            return best
        trial = study.ask()
        candidate = replace(config, options={**config.options, **_suggest(trial, space)})
        repeated = [earlier["validation"] for earlier in best.trials if earlier["options"] == candidate.options]
        try:
            figure = repeated[0] if repeated else judge(candidate)
        except TrainingError:  # it diverged, which says to search elsewhere
            figure = None
        study.tell(trial, figure or 0.0)
        best = replace(best, trials=[*best.trials, {"options": candidate.options, "validation": figure}])
        if figure is not None and figure > best.validation:
            best = replace(best, config=candidate, validation=figure)


def _optuna() -> Any:
    try:
        import optuna
    except ImportError as error:
        raise InstallError("Tuning needs Optuna. Install it with: pip install optuna") from error
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def _holds(values: LogRange | list[Any], value: Any) -> bool:
    return values.low <= value <= values.high if isinstance(values, LogRange) else value in values


def _suggest(trial: Any, space: SearchSpace) -> dict[str, Any]:
    return {
        name: float(f"{trial.suggest_float(name, *values, log=True):.2g}")
        if isinstance(values, LogRange)
        else trial.suggest_categorical(name, values)
        for name, values in space.items()
    }


def _validation(data: Dataset, scorer: Scorer, metric: str, rules: Protocol) -> float:
    """The mean over targets, each weighted by its validation links."""
    held = HeldOut(data, Part.VALIDATION)
    figures: list[Any]
    if metric in ("auc", "ap"):
        figures = [row[metric] for row in binary_metrics(data, scorer, rules.negatives, Part.VALIDATION).values()]
    else:
        questions = map(held.queries, held.relations())
        figures = [summarise(held, [(one, rank_answers(scorer, one))]).figures[metric] for one in questions]
    if None in figures:
        raise InputError(f"A target has no unlinked pairs, so {metric} is not defined. Tune on ndcg@20.")
    return float(np.average(figures, weights=[len(held.links(relation)) for relation in held.relations()]))
