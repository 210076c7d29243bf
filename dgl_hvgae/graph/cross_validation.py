"""K splits of one dataset whose test links do not overlap."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.arrays import Ints
from dgl_hvgae.graph.candidates import can_be_missing
from dgl_hvgae.graph.dataset import Dataset, Split
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation, RelationLike, relation_labels
from dgl_hvgae.graph.split import Periods, Timeline, draw_split, has_every_part, split_dataset

MOST_FOLDS = 100
MOST_TESTED_BY_TIME = 0.5  # the share of dated links in all test periods, so that the first fold has a past


@dataclass(frozen=True)
class SplitPlan:
    """The splits that a study asks for. What is left out follows the data's stored split, or else the default one."""

    folds: int | None = None  # None for a single split
    targets: str | Sequence[RelationLike] = ()
    split: str | SplitConfig | None = None  # a kind, or all settings

    @property
    def is_default(self) -> bool:
        return self.folds is None and not self.targets and self.split is None

    def splits(self, data: Dataset, seed: int) -> list[Dataset]:
        """The splits of one repeat. `seed` is added to the settings' seed, except for a stored single split."""
        config = data.split.config if data.split else SplitConfig()
        if self.split is not None:
            config = self.split if isinstance(self.split, SplitConfig) else replace(config, kind=self.split)
        if self.folds is not None or data.split is None or config != data.split.config:
            config = replace(config, seed=config.seed + seed)
        if self.folds is None:
            return [split_dataset(data, config, _listed(self.targets))]
        return cross_validation_splits(data, self.folds, config, self.targets)


def cross_validation_splits(
    data: Dataset, folds: int, config: SplitConfig | None = None, targets: str | Sequence[RelationLike] = ()
) -> list[Dataset]:
    """`data` under each of `folds` splits, which have the kind and the targets that `split_dataset` would choose.

    At random, every link is a test link in exactly one fold. Under a cold start, every node is a test node in exactly
    one. By time, the test periods follow one another, and a fold sees only what came before its own.
    Raises InputError for a given split, and for a named target with too few links.
    """
    if not isinstance(folds, Integral) or not 2 <= folds <= MOST_FOLDS:
        raise InputError(f"folds must be a whole number from 2 to {MOST_FOLDS}; got {folds!r}.")
    named = _listed(targets)
    single = split_dataset(data, config, named).split
    assert single is not None
    if single.config.kind == "given":
        raise InputError(
            "The data brings its own split, which has no folds. To set that split aside, name another kind, "
            "such as --split random."
        )
    chosen = single.targets
    while True:  # the links of one target decide those of its copies, so the folds are drawn again without it
        splits = _draw_folds(data, single, chosen, folds)
        unfit = [target for target in chosen if not _fills_every_fold(data, splits, target)]
        if not unfit:
            break
        chosen = tuple(target for target in chosen if target not in unfit)
        if named or not chosen:
            raise _too_few(data, single, unfit[0], folds)
    if chosen != single.targets:
        labels = relation_labels(data.links)
        left_out = ", ".join(f"'{labels[target]}'" for target in single.targets if target not in chosen)
        warnings.warn(f"Too few links for {folds} folds, and so not tested: {left_out}.", HvgaeWarning, stacklevel=2)
    return [replace(data, split=split) for split in splits]


def _listed(targets: str | Sequence[RelationLike]) -> Sequence[RelationLike]:
    return [targets] if isinstance(targets, str | Relation) else targets


def _draw_folds(data: Dataset, single: Split, chosen: Sequence[Relation], folds: int) -> list[Split]:
    by_time = tuple(target for target in chosen if target in single.by_time)
    periods = _rolling_periods(data, single.config, by_time, folds) if by_time else [Periods()] * folds
    try:
        splits = [
            draw_split(data, single.config, chosen, False, periods[fold], partial(_fold_parts, fold, folds))
            for fold in range(folds)
        ]
    except InputError as error:  # some fold has no target at all
        raise _too_few(data, single, chosen[0], folds) from error
    if single.config.kind in ("random", "mixed"):
        for target in chosen:
            _withhold_repeats([split.parts[target] for split in splits if target in split.targets])
    return splits


def _fold_parts(fold: int, folds: int, count: int, config: SplitConfig, rng: np.random.Generator) -> Ints:
    """Every fold draws the same order. It tests its own stretch of that order, and validates on what comes next."""
    start, stop = count * fold // folds, count * (fold + 1) // folds
    order, test = np.roll(rng.permutation(count), -start), stop - start
    validation = min(max(1, round(config.validation * count)), count - test - 1)
    parts = np.zeros(count, np.int8)
    parts[order[:test]], parts[order[test : test + validation]] = Part.TEST, Part.VALIDATION
    return parts


def _rolling_periods(data: Dataset, config: SplitConfig, targets: tuple[Relation, ...], folds: int) -> list[Periods]:
    """The latest links as `folds` test periods of like size, oldest first, each after its validation period."""
    timeline, share = Timeline.of(data, targets), min(config.test, MOST_TESTED_BY_TIME / folds)
    count = len(timeline.moments)
    if count < folds + 2:
        raise InputError(
            f"The links have {count} different times, and {folds} folds by time need {folds + 2}. "
            "Use fewer folds, or finer times."
        )
    moments, stop, periods = np.append(timeline.moments, np.inf), count, list[Periods]()
    for fold in reversed(range(folds)):
        start = timeline.nearest(share * (folds - fold), first=2 + fold, stop=stop)
        starts = moments[[timeline.validation_start(start, config.validation), start, stop]]
        periods.insert(0, Periods(targets, tuple(starts.tolist())))
        stop = start
    return periods


def _withhold_repeats(parts_by_fold: Sequence[Ints]) -> None:
    """An undirected link that copies a→b and b→a is held out with each of them. It is tested with the first."""
    was_tested = np.False_
    for parts in parts_by_fold:
        is_test = parts == Part.TEST
        parts[is_test & was_tested] = Part.WITHHELD
        was_tested = was_tested | is_test


def _fills_every_fold(data: Dataset, splits: Sequence[Split], target: Relation) -> bool:
    if not all(target in split.targets and has_every_part(split.parts[target]) for split in splits):
        return False
    is_tested = np.any([split.parts[target] == Part.TEST for split in splits], axis=0)
    return (
        splits[0].config.kind != "random"
        or is_tested[can_be_missing(target, data.links[target], *data.links[target].ends())].all()
    )


def _too_few(data: Dataset, single: Split, target: Relation, folds: int) -> InputError:
    return InputError(
        f"The relation '{target}' has {len(data.links[target]):,} links, and a {single.config.kind} split into {folds} "
        "folds leaves some fold with none for training, validation or test. Use fewer folds, or choose another target."
    )
