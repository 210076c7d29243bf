"""A dataset made ready for a forecast, or refused with the cause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.api.newer import REMEDY, UPDATE, aligned
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, seeded
from dgl_hvgae.graph.copies import COPY_PRECISION, find_copies
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.history import positive_events
from dgl_hvgae.graph.links import merge_links
from dgl_hvgae.graph.schema import Relation, RelationLike, relation_labels
from dgl_hvgae.graph.split import has_given_split
from dgl_hvgae.graph.strays import find_strays
from dgl_hvgae.graph.timeline import LEAST_WINDOWS, WindowGrid
from dgl_hvgae.horizon import Horizon
from dgl_hvgae.readers.time_units import SECONDS, time_unit
from dgl_hvgae.text import moment_text

EXCEL_SERIALS = (20_000, 80_000)  # from 1954 to 2119
MOST_ROWS_NAMED = 3
LEAST_HISTORY, ENOUGH_HORIZONS = 0.5, 12  # newer data needs this share of the trained span, or this many horizons
BRIDGES_SAMPLED, MOST_BRIDGED = 500, 2000  # nodes, and the pairs that one of them joins


def forecast_data(data: Dataset, horizon: Horizon, targets: Sequence[RelationLike] = ()) -> Dataset:
    """`data` with no split, no stray row and nothing undated that tells of a target's future.

    Its `default_targets` are those to forecast: the `targets`, or every relation that can be. Notes say what changed.
    """
    named = tuple(dict.fromkeys(data.relation(target) for target in targets))
    wanted = named or (data.targets if data.split else data.default_targets) or tuple(data.links)
    data, labels = _without_strays(replace(data, split=None), horizon), relation_labels(data.links)
    # A dated relation comes first, as its problem says more.
    wanted = tuple(sorted(wanted, key=lambda relation: data.links[relation].time is None))
    problems = {relation: _problem(data, relation, horizon) for relation in wanted}
    usable = tuple(relation for relation in data.links if problems.get(relation, "") is None)
    if not usable or (named and len(usable) < len(named)):
        raise InputError(next(filter(None, problems.values()), "The graph has no links."))
    notes = [
        f"Evidence only: {problem}"
        for relation, problem in problems.items()
        if problem and data.links[relation].time is not None
    ]
    if has_given_split(data):
        notes.append("The data's own split is not used: a forecast learns from every row, and is checked by time.")
    leaks = {other: target for target in usable for other in _undated_leaks(data, target)}
    notes += [
        f"Left out '{labels[other]}': it has no times, and may tell of the future of '{labels[target]}'. "
        "Give it a time column to use it."
        for other, target in leaks.items()
    ]
    links = {relation: links for relation, links in data.links.items() if relation not in leaks}
    reading = dict(data.reading or {})  # so that an update leaves their new rows out too
    reading["left_out"] = [*reading.get("left_out", ()), *map(list, leaks)]
    return replace(
        data,
        links=links,
        default_targets=usable,
        reading=reading,
        notes=(*data.notes, *(note for note in notes if note not in data.notes)),
    )


def newer_forecast_data(newer: Dataset, trained: Dataset, horizon: Horizon) -> Dataset:
    """`newer` in the shape of `trained`, with times wherever that has them and nowhere else."""
    data = aligned(newer, trained)
    links, labels = dict(data.links), relation_labels(data.links)
    for relation, known in trained.links.items():
        if known.time is None:
            links[relation] = replace(links[relation].select(np.ones(len(links[relation]), bool)), time=None)
        elif links[relation].time is None:
            raise InputError(
                f"The model needs the times of '{labels[relation]}', and the newer data has none. {REMEDY}"
            )
    data = _without_strays(replace(data, links=links), horizon)
    for relation in trained.default_targets:
        if problem := _timing_problem(data, relation, horizon):
            raise InputError(f"The newer data cannot be forecast from. {problem}")
        span, learned = (np.ptp(WindowGrid.of(each, relation, horizon).moments) for each in (data, trained))
        if span < min(LEAST_HISTORY * learned, ENOUGH_HORIZONS * horizon.length):
            raise InputError(
                f"The newer rows of '{labels[relation]}' span {horizon.in_words(span)}, and the model learned from "
                f"{horizon.in_words(learned)}, so they look like the new rows alone. {UPDATE}"
            )
    return data


def updated_forecast_data(updated: Dataset, earlier: Dataset, horizon: Horizon) -> Dataset:
    """`updated` without new rows that are dated far from all others, one of which would move the horizon."""
    spans = [
        (links.time.min(), links.last_time(), earlier.links[relation])
        for relation, links in updated.links.items()
        if links is not earlier.links[relation] and links.time is not None and len(links)
    ]
    if any(
        not len(old) or first < old.time.min() - horizon.length or last > old.last_time() + horizon.length
        for first, last, old in spans
        if old.time is not None
    ):
        updated = _without_strays(updated, horizon)
    for relation in earlier.default_targets:
        if not len(updated.links[relation]):
            raise InputError(f"That would leave no link of '{relation}' to forecast from. Keep some.")
    return updated


def _without_strays(data: Dataset, horizon: Horizon) -> Dataset:
    """`data` without the rows that are dated far from all others of their relation. A note names them."""
    links, notes, labels = dict(data.links), [], relation_labels(data.links)
    for relation, dated in data.links.items():
        if dated.time is None or not len(rows := dated.rows()):
            continue
        assert rows.time is not None
        if not len(strays := np.flatnonzero(is_stray := find_strays(rows.time, horizon.length))):
            continue
        kept = rows.select(~is_stray)
        links[relation] = merge_links(**kept.columns(), within_type=relation.within_type, directed=dated.directed)
        sources, targets = (data.nodes[node_type].ids for node_type in relation.ends())
        strays = strays[np.argsort(rows.time[strays], kind="stable")]
        shown = "; ".join(
            f"{sources[rows.source[at]]} → {targets[rows.target[at]]} at {horizon.moment(rows.time[at])}"
            for at in strays[np.unique(np.linspace(0, len(strays) - 1, MOST_ROWS_NAMED).astype(int))]
        )
        first, last = (horizon.moment(extreme(rows.time[~is_stray])) for extreme in (np.min, np.max))
        notes.append(
            f"Left out {len(strays):,} row{'s' * (len(strays) > 1)} of '{labels[relation]}' dated far from the rest, "
            f"which run from {first} to {last}{', such as' * (len(strays) > MOST_ROWS_NAMED)}: {shown}."
        )
    return replace(data, links=links, notes=(*data.notes, *notes)) if notes else data


def _timing_problem(data: Dataset, relation: Relation, horizon: Horizon) -> str | None:
    """Why the relation has no events in the unit of the `horizon`, if it has none."""
    links, label = data.links[relation], relation_labels(data.links)[relation]
    if links.time is None:
        return (
            f"A forecast needs the time of each row, and '{label}' has none. "
            "Add a column named time, or name it with `time:` in graph.yaml."
        )
    times = positive_events(links, relation).time
    if times is None or not len(times):
        return f"'{label}' has no row that makes a link, so there is nothing to forecast from."
    return _unit_problem(times, label, horizon)


def _problem(data: Dataset, relation: Relation, horizon: Horizon) -> str | None:
    if problem := _timing_problem(data, relation, horizon):
        return problem
    grid, label = WindowGrid.of(data, relation, horizon), relation_labels(data.links)[relation]
    if len(grid.moments) < LEAST_WINDOWS:
        return (
            f"A forecast needs rows at {LEAST_WINDOWS} different times or more, and '{label}' has {len(grid.moments)}."
        )
    if horizon.length < 0.9 * grid.step():  # months and years differ in length
        return (
            f"The times of '{label}' are at least {horizon.in_words(grid.step())} apart, so a horizon of {horizon} "
            "holds no event. Choose one of that length or more."
        )
    if not grid.has_past(LEAST_WINDOWS - 1):
        span = grid.moments[-1] - grid.moments[0]
        return (
            f"A horizon of {horizon} is longer than the history can teach: '{label}' runs from "
            f"{horizon.moment(grid.moments[0])} to {horizon.moment(grid.moments[-1])}, and a forecast needs "
            f"{LEAST_WINDOWS} horizons, as a past, to learn from and to check on. "
            f"Choose at most {horizon.rounded_down((span + grid.step()) / LEAST_WINDOWS)}."
        )
    if not grid.can_learn(1):
        earlier = grid.moments[grid.moments <= grid.cutoff(1)][-1]
        return (
            f"'{label}' has no events in the windows of {horizon} before its last: it runs to "
            f"{horizon.moment(grid.moments[-1])}, and is silent after {horizon.moment(earlier)}. "
            "Check the times of the last rows, or choose a longer horizon."
        )
    return None


def _unit_problem(times: Floats, label: str, horizon: Horizon) -> str | None:
    typical = float(np.quantile(times, 0.9, method="higher"))
    if (time_unit(np.array([typical])) == SECONDS) == horizon.is_duration:
        return None
    if not horizon.is_duration:
        return (
            f"The times of '{label}' are dates, such as {moment_text(typical)}, so the horizon needs a unit: "
            f"{horizon}d for days, {horizon}s for seconds, or min, h or w."
        )
    remedy = "Give the horizon as a plain number in the same unit."
    if EXCEL_SERIALS[0] <= np.median(times) <= typical <= EXCEL_SERIALS[1]:
        remedy = "If they are Excel's dates, set `date_format: excel` in graph.yaml. Otherwise give a plain number."
    return f"The times of '{label}' are plain numbers, such as {typical:.12g}, so {horizon} does not fit them. {remedy}"


def _undated_leaks(data: Dataset, target: Relation) -> Iterator[Relation]:
    """Undated relations that join the target's two ends: directly, or through nodes such as orders.

    Within one type, where such a relation is usually a lasting tie, only a copy of the target counts.
    """
    undated = [relation for relation, links in data.links.items() if links.time is None]
    if not undated:
        return
    copies = {copy.other for copy in find_copies(data, [target])}
    for relation in undated:
        if {*relation.ends()} == {*target.ends()} and (relation in copies or not target.within_type):
            yield relation
    steps = [(relation, reverse) for relation in undated for reverse in (False, True)]
    to_source, to_target = ([each for each in steps if each[0].ends(each[1])[1] == end] for end in target.ends())
    for (one, one_way), (other, other_way) in product(to_source, to_target):
        between = one.ends(one_way)[0]
        if between == other.ends(other_way)[0] and between not in target.ends():
            matrices = (data.adjacency(one), one_way), (data.adjacency(other), other_way)
            if _only_joins_links(data, target, *((each.T if way else each).tocsr() for each, way in matrices)):
                yield from (one, other)


def _only_joins_links(data: Dataset, target: Relation, sources: sp.csr_matrix, targets: sp.csr_matrix) -> bool:
    """Whether nearly every pair that shares a row of `sources` and `targets` is a link of `target`."""
    pairs = np.diff(sources.indptr).astype(float) * np.diff(targets.indptr)
    some = seeded(0, "bridges").permutation(np.flatnonzero((pairs > 0) & (pairs <= MOST_BRIDGED)))[:BRIDGES_SAMPLED]
    source, end = (sources[some].T @ targets[some]).nonzero()
    is_link = (data.links[target].find(source, end) >= 0)[(source != end) | (not target.within_type)]
    return bool(len(is_link) and is_link.mean() >= COPY_PRECISION)
