"""Models × datasets × seeds × folds."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dgl_hvgae.benchmark.cache import ResultCache, code_checksum
from dgl_hvgae.benchmark.contenders import UserModel, fit_model, skips_mistyped_pairs, user_scorer
from dgl_hvgae.benchmark.noise import noisy_training
from dgl_hvgae.benchmark.protocols import Protocol, protocol_named
from dgl_hvgae.benchmark.published import DEFAULT_DATASETS, default_models, model_config, published_table
from dgl_hvgae.benchmark.results import FIGURES, Results, summary_row
from dgl_hvgae.config import SplitConfig, TrainConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation import evaluate
from dgl_hvgae.graph.cross_validation import SplitPlan
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import RelationLike
from dgl_hvgae.graph.task import Task
from dgl_hvgae.inputs import protecting_inputs
from dgl_hvgae.registry import model_entry
from dgl_hvgae.storage.atomic import PathLike
from dgl_hvgae.storage.checkpoint import job_of


@dataclass(frozen=True)
class Cell:
    protocol: Protocol
    dataset: str
    data: Dataset
    model: str
    how: TrainConfig | UserModel
    noise: float
    published: Mapping[str, Any]

    def run(self, data: Dataset, seed: int, cache: ResultCache, force: bool) -> tuple[dict[str, Any], bool]:
        """A seed's figures on one split of the data, and whether the cache had them."""
        config = self.how if isinstance(self.how, TrainConfig) else TrainConfig(f"function {self.model}")
        job: dict[str, Any] = {"protocol": self.protocol.name, "noise": self.noise, "code": self._code}
        job.update(job_of(data, replace(config, seed=seed)))
        if not force and (figures := cache.find(job)):
            return figures, True
        figures = self._measure(data, seed)
        cache.record(job, figures)
        return figures, False

    @cached_property
    def _code(self) -> str:
        if not isinstance(self.how, TrainConfig):
            return code_checksum(self.how)
        entry = model_entry(self.how.model)
        return code_checksum(entry.load_fit(), *entry.load_parts().values())

    def _measure(self, data: Dataset, seed: int) -> dict[str, Any]:
        task = replace(Task.of(data), data=noisy_training(data, self.noise, seed))
        started = time.perf_counter()
        if isinstance(self.how, TrainConfig):
            # Under a split by time, the validation period is evidence for the test period, as it is in `eval`.
            evidence = task.data if self.noise else data.before_test
            scorer = fit_model(task, replace(self.how, seed=seed)).scorer(evidence)
        else:
            scorer = user_scorer(self.model, self.how, task, seed)
        seconds = time.perf_counter() - started
        judged = evaluate(data, scorer, negatives=self.protocol.negatives, baselines=False, audit=False)
        relations = {label: _headline(figures) for label, figures in judged.relations.items()}
        is_easier = self.protocol.negatives == "any" and skips_mistyped_pairs(scorer, data)
        return {**_headline(judged.overall), "seconds": seconds, "easier_task": is_easier, "relations": relations}


def _headline(figures: Mapping[str, Any]) -> dict[str, Any]:
    return {name: figures[name] for name in (*FIGURES, "test_links")}


@protecting_inputs()
def benchmark(
    datasets: str | Sequence[Any] | Mapping[str, Any] = DEFAULT_DATASETS,
    models: str | Sequence[str] | Mapping[str, str | TrainConfig | UserModel] = (),
    *,
    protocol: str = "strict",
    runs: int | None = None,
    folds: int | None = None,
    targets: str | Sequence[RelationLike] = (),
    split: str | SplitConfig | None = None,
    noise: Sequence[float] = (0.0,),
    output: PathLike | None = None,
    force: bool = False,
    progress: bool = False,
) -> Results:
    """Train each model on each dataset with the seeds 0 to `runs` - 1, and judge it on the test links.

    Under `strict` a seed also draws the split, unless the data has one; `published` keeps to one split.
    `datasets` are names or paths, or map a label to anything that `load_dataset` takes. `models` are names, or map a
    label to a name, a `TrainConfig` or a function `(task, seed)`; the default is the dataset's published models and
    ours. `noise` lists shares of training links to replace with random ones. The folder `output` gets the tables and
    each finished run, which a later call reuses unless `force` is set or the code has changed.

    With `folds`, each seed is a whole cross-validation, and `runs` defaults to 1. `targets` and `split`, a kind or a
    `SplitConfig`, are as in `fit`.
    """
    rules, plan = protocol_named(protocol), SplitPlan(folds, targets, split)
    if rules.leaks and not plan.is_default:
        raise InputError("The published protocol has a fixed split. Folds, targets and a kind of split need strict.")
    if folds:
        rules = replace(rules, runs=1, label=f"{rules.label} Means and deviations are over {folds} folds.")
    runs = rules.runs if runs is None else runs
    if runs < 1:
        raise InputError(f"runs must be 1 or more; got {runs}.")
    if not (noise and all(0 <= share < 1 for share in noise)):
        raise InputError(f"Each share of noise must be at least 0 and below 1; got {list(noise)}.")
    cells = _cells(rules, _labelled(datasets), _labelled(models), list(dict.fromkeys(map(float, noise))))
    if not plan.is_default:
        for data in {cell.dataset: cell.data for cell in cells}.values():
            plan.splits(data, 0)  # so that a dataset that does not suit the plan is refused before the first run
    cache = ResultCache(None if output is None else Path(output))

    rows, reused = [], 0
    with tqdm(total=len(cells) * runs * (folds or 1), unit="run", leave=False, disable=not progress) as bar:
        for cell in cells:
            bar.set_description(f"{cell.dataset}, {cell.model}")
            measured = []
            for seed in range(runs):
                for data in [rules.split(cell.data, seed)] if plan.is_default else plan.splits(cell.data, seed):
                    # A copy, so that the graphs that it caches are freed before the next fold.
                    figures, was_there = cell.run(replace(data), seed, cache, force)
                    reused += was_there
                    measured.append(figures)
                    bar.update()
            row = summary_row(cell.dataset, cell.model, cell.noise, measured, cell.published if plan.is_default else {})
            tested = sum(figures["test_links"] for figures in measured[: folds or 1])
            rows.append({**row, "test_links": tested, "folds": folds})
    results = Results(rules, rows, reused)
    if output is not None:
        results.save(output)
    return results


def _labelled(given: Any) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        return given
    items = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError("A dataset or model that is not a name needs a label: pass a dict such as {'mine': ...}.")
    return {str(item): item for item in items}


def _cells(rules: Protocol, datasets: Mapping[str, Any], models: Mapping[str, Any], noise: list[float]) -> list[Cell]:
    """Every name is checked and every dataset read here, before the first run."""
    if not datasets:
        raise InputError("Name at least one dataset.")
    cells = []
    for dataset, source in datasets.items():
        name = source if isinstance(source, str) else ""
        contenders = models or _labelled(default_models(name))
        plans = {
            model: model_config(how, name, rules) if isinstance(how, str) else how for model, how in contenders.items()
        }
        data, table = rules.load(source), published_table(name)
        cells += [Cell(rules, dataset, data, *plan, share, table) for plan in plans.items() for share in noise]
    return cells
