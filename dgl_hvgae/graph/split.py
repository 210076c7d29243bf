"""Holding out links for validation and test."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dgl_hvgae.config import COLD_STARTS, SplitConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints, Mask, seeded
from dgl_hvgae.graph.candidates import can_be_missing, missing_together
from dgl_hvgae.graph.copies import copied_values, find_copies
from dgl_hvgae.graph.dataset import Copy, Dataset, Split
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.schema import Relation, RelationLike

SCORED_PARTS = (Part.TRAIN, Part.VALIDATION, Part.TEST)
LEAST_PAST = 0.3  # times that leave a smaller share of the links to train on are not split by default
Parts = dict[Relation, Ints]
Shuffle = Callable[[int, SplitConfig, np.random.Generator], Ints]  # the `Part` of each of so many links or nodes


class Periods(NamedTuple):
    """The targets that are split by time, and the moments that all of them share.

    Validation begins at the first moment and test at the second. Links from a third moment on are withheld.
    """

    targets: tuple[Relation, ...] = ()
    starts: tuple[float, ...] = ()

    def parts(self, relation: Relation, links: Links) -> Ints:
        assert links.time is not None
        return np.searchsorted(self.starts, links.time, "right").astype(np.int8) * _can_be_held_out(relation, links)


class Timeline(NamedTuple):
    """The M distinct times of some relations' links."""

    moments: Floats  # (M,) ascending
    share_from: Floats  # (M,) the share of the links that are dated at that moment or later

    @classmethod
    def of(cls, data: Dataset, relations: Sequence[Relation]) -> "Timeline":
        times = [time for relation in relations if (time := data.links[relation].time) is not None]
        moments, counts = np.unique(np.concatenate([np.empty(0), *times]), return_counts=True)
        return cls(moments, np.cumsum(counts[::-1])[::-1] / counts.sum())

    def nearest(self, share: float, first: int, stop: int | None = None) -> int:
        """The position, in `range(first, stop)`, of the moment that leaves closest to `share` of the links ahead."""
        return first + int(np.abs(self.share_from[first:stop] - share).argmin())

    def validation_start(self, test_start: int, share: float) -> int:
        return 1 + int(np.abs(self.share_from[1:test_start] - self.share_from[test_start] - share).argmin())


def split_dataset(data: Dataset, config: SplitConfig | None = None, targets: Sequence[RelationLike] = ()) -> Dataset:
    """`data` with links of each target held out, together with their copies in other relations.

    With no `targets`, every relation is one that has the times or the sides that the split needs. A dataset that is
    already split keeps its settings and targets, unless others are given.
    """
    earlier = data.split
    config = config or (earlier.config if earlier else SplitConfig())
    named = tuple(dict.fromkeys(data.relation(target) for target in targets))
    if earlier and earlier.is_drawn and earlier.config == config and (not named or set(named) == set(earlier.targets)):
        return data
    named = named or (() if earlier else data.default_targets)
    wanted = set(named or (earlier.targets if earlier else data.links))
    chosen = tuple(relation for relation in data.links if relation in wanted)
    if config.kind == "given" or (config.kind is None and has_given_split(data)):
        return replace(data, split=_given_split(data, replace(config, kind="given"), chosen, bool(named)))
    periods = _periods(data, config, chosen) if config.kind in (None, "time", "mixed") else Periods()
    return replace(data, split=draw_split(data, config, chosen, bool(named), periods, _shuffled_parts))


def rolled_forward(data: Dataset) -> Dataset:
    """The split of `data` that comes closest to prediction, which sees every link. It has no test side.

    A target that is split by time gets its test period as its validation period. Any other keeps its validation links
    and learns its test links, unless these are a different kind of question, as under a cold start.
    """
    split = data.split
    assert split is not None
    if split.config.kind not in ("random", "time", "mixed"):
        return data

    def moved(sides: Mapping[Relation, Ints]) -> Parts:
        return {
            relation: (parts == (Part.TEST if relation in split.by_time else Part.VALIDATION)).astype(np.int8)
            for relation, parts in sides.items()
        }

    parts, negative_parts = moved(split.parts), moved(split.negative_parts)
    _withhold_copies(data, parts, split.copies)
    cutoffs = None if split.cutoffs is None else (split.cutoffs[1], np.inf)
    return replace(data, split=replace(split, parts=parts, negative_parts=negative_parts, cutoffs=cutoffs))


def has_given_split(data: Dataset) -> bool:
    return any(links.given_part is not None for links in data.links.values())


def _given_split(data: Dataset, config: SplitConfig, chosen: Sequence[Relation], is_named: bool) -> Split:
    """The source's sides, link for link. A target may lack a side, as long as the targets together have each."""
    parts, negative_parts = {}, {}
    for relation, links in data.links.items():
        if links.given_part is not None:
            parts[relation] = links.given_part
            if links.negatives is not None and links.negatives.given_part is not None:
                negative_parts[relation] = links.negatives.given_part
    problems = {
        relation: None if relation in parts else _needs(relation, "its own training, validation and test links", config)
        for relation in chosen
    }
    targets = _usable(problems, is_named)
    if not has_every_part(np.concatenate([parts[relation] for relation in targets])):
        raise InputError(_too_few(data, config, targets[0]))
    return Split(config, targets, parts, negative_parts=negative_parts)


def draw_split(
    data: Dataset, config: SplitConfig, chosen: Sequence[Relation], is_named: bool, periods: Periods, shuffle: Shuffle
) -> Split:
    """Hold out links of the `chosen` relations: by `periods` where they apply, and otherwise by `shuffle`.

    One that is too small to split is a target with no held-out link, as long as another can be split. One that lacks
    the times for a split by time is no target, or an InputError if the user named it.
    """
    by_time, cutoffs = periods.targets, (periods.starts[0], periods.starts[1]) if periods.targets else None
    if config.kind is None:
        others = [relation for relation in chosen if relation not in by_time]
        is_mixed = any(len(data.links[relation]) >= len(SCORED_PARTS) for relation in others)
        config = replace(config, kind=("mixed" if is_mixed else "time") if by_time else "random")
    # A dated copy is evidence up to the cut-off and unknown after it, so it gives nothing away.
    copies = tuple(
        copy for copy in find_copies(data, chosen) if copy.target not in by_time or data.links[copy.other].time is None
    )
    parts, negative_parts = _draw_parts(data, config, chosen, copies, periods, shuffle)
    problems = {relation: _problem(data, config, relation, parts.get(relation), cutoffs) for relation in chosen}
    whole = [relation for relation in chosen if problems[relation] and _can_stay_whole(data, config, relation)]
    targets = _usable(problems if all(problems.values()) else problems | dict.fromkeys(whole), is_named)
    parts = {
        relation: np.zeros(len(data.links[relation]), np.int8) if problems[relation] else parts[relation]
        for relation in targets
    }
    negative_parts = {relation: sides for relation, sides in negative_parts.items() if not problems[relation]}
    copies = tuple(copy for copy in copies if copy.target in targets)
    _withhold_copies(data, parts, copies)
    return Split(config, targets, parts, copies, negative_parts, by_time, cutoffs)


def _periods(data: Dataset, config: SplitConfig, chosen: Sequence[Relation]) -> Periods:
    """All dated targets share the cut-offs, so that none trains on another's future."""
    timeline = Timeline.of(data, chosen)
    if len(timeline.moments) < len(SCORED_PARTS):
        return Periods()
    test_start = timeline.nearest(config.test, first=2)
    validation_start = timeline.validation_start(test_start, config.validation)
    past = 1 - timeline.share_from[validation_start]
    if config.kind is None and past < min(LEAST_PAST, 1 - config.validation - config.test):
        return Periods()
    periods = Periods(starts=tuple(timeline.moments[[validation_start, test_start]].tolist()))
    dated = [relation for relation in chosen if data.links[relation].time is not None]
    return periods._replace(
        targets=tuple(each for each in dated if has_every_part(periods.parts(each, data.links[each])))
    )


def _draw_parts(
    data: Dataset,
    config: SplitConfig,
    targets: Sequence[Relation],
    copies: Sequence[Copy],
    periods: Periods,
    shuffle: Shuffle,
) -> tuple[Parts, Parts]:
    """The sides of the targets' links, and of their known negatives."""
    node_parts, by_time = _cold_nodes(data, config, targets, shuffle), periods.targets

    def sides(relation: Relation, links: Links, purpose: str) -> Ints:
        if relation in by_time:
            return periods.parts(relation, links)
        if node_parts:
            ends = ((relation.source_type, links.source), (relation.target_type, links.target))
            parts = np.max([node_parts[end_type][end] for end_type, end in ends if end_type in node_parts], axis=0)
            return parts * _can_be_held_out(relation, links)
        parts, is_free = np.zeros(len(links), np.int8), _can_be_held_out(relation, links)
        groups, count = missing_together(relation, links.select(is_free))
        parts[is_free] = shuffle(count, config, seeded(config.seed, purpose, relation))[groups]
        return parts

    parts, negative_parts = {}, {}
    # Largest first, so that a partial copy inherits its sides from the relation that it repeats.
    for relation in sorted(targets, key=lambda relation: (relation not in by_time, -len(data.links[relation]))):
        links = data.links[relation]
        if config.kind == "time" and relation not in by_time:
            continue
        parts[relation] = sides(relation, links, "split")
        if not node_parts and relation not in by_time:
            parts[relation] = _inherited(data, relation, parts, copies)
        if links.negatives is not None:
            negative_parts[relation] = sides(relation, links.negatives, "split negatives")
    return parts, negative_parts


def _can_be_held_out(relation: Relation, links: Links) -> Mask:
    return can_be_missing(relation, links, links.source, links.target)


def _shuffled_parts(count: int, config: SplitConfig, rng: np.random.Generator) -> Ints:
    parts = np.zeros(count, np.int8)
    if count >= len(SCORED_PARTS):
        test = min(max(1, round(config.test * count)), count - 2)
        validation = min(max(1, round(config.validation * count)), count - test - 1)
        held = rng.choice(count, test + validation, replace=False)
        parts[held[:test]], parts[held[test:]] = Part.TEST, Part.VALIDATION
    return parts


def _inherited(data: Dataset, relation: Relation, parts: Parts, copies: Sequence[Copy]) -> Ints:
    """The relation's drawn sides, where each link that a twin relation already placed takes the twin's side."""
    for target, other, mirrored in copies:
        twin = other if target == relation else target
        if relation in (target, other) and twin in parts:
            found = copied_values(Copy(twin, relation, mirrored), data.links[twin], parts[twin], data.links[relation])
            inherited = np.where(found >= 0, found, parts[relation]).astype(np.int8)
            return inherited if has_every_part(inherited) else parts[relation]
    return parts[relation]


def _cold_nodes(data: Dataset, config: SplitConfig, targets: Sequence[Relation], shuffle: Shuffle) -> dict[str, Ints]:
    """Under a cold start, the side of each node at the cold end. Empty under any other split."""
    if config.kind not in COLD_STARTS:
        return {}
    node_parts, only_targets = {}, replace(data, links={relation: data.links[relation] for relation in targets})
    for node_type in {relation.ends(reverse=config.kind == "cold-target")[0] for relation in targets}:
        linked = np.flatnonzero(only_targets.degree(node_type))
        node_parts[node_type] = np.zeros(len(data.nodes[node_type]), np.int8)
        node_parts[node_type][linked] = shuffle(len(linked), config, seeded(config.seed, "cold", node_type))
    return node_parts


def has_every_part(parts: Ints) -> bool:
    return all(np.any(parts == part) for part in SCORED_PARTS)


def _problem(
    data: Dataset, config: SplitConfig, relation: Relation, parts: Ints | None, cutoffs: tuple[float, float] | None
) -> str | None:
    time = data.links[relation].time
    if parts is None:
        return _needs(relation, "a time column", config) if time is None else _too_few(data, config, relation)
    has_past = time is None or cutoffs is None or np.any((parts == Part.TRAIN) & (time < cutoffs[0]))
    return None if has_every_part(parts) and has_past else _too_few(data, config, relation)


def _can_stay_whole(data: Dataset, config: SplitConfig, relation: Relation) -> bool:
    """Whether a relation that the split cannot divide is a target all the same."""
    links = data.links[relation]
    lacks_times = config.kind == "time" and links.time is None and len(links) >= len(SCORED_PARTS)
    has_candidates = data.shape(relation)[0] > relation.within_type
    return len(links) > 0 and has_candidates and not lacks_times


def _needs(relation: Relation, what: str, config: SplitConfig) -> str:
    return f"The relation '{relation}' needs {what} for a {config.kind} split. Add that, or choose another split."


def _too_few(data: Dataset, config: SplitConfig, relation: Relation) -> str:
    count = len(data.links[relation])
    return (
        f"The relation '{relation}' has {count} link{'' if count == 1 else 's'}, and a {config.kind} split leaves "
        f"training, validation or test without any. Add links, or choose another target or split."
    )


def _usable(problems: dict[Relation, str | None], is_named: bool) -> tuple[Relation, ...]:
    """The relations with no problem. One that has a problem is an error if the user named it or none is left."""
    usable = tuple(relation for relation, problem in problems.items() if not problem)
    first = next(filter(None, problems.values()), None)
    if (is_named and first) or not usable:
        raise InputError(first or "The graph has no links.")
    return usable


def _withhold_copies(data: Dataset, parts: Parts, copies: Sequence[Copy]) -> None:
    # Taken first, so that a withheld copy does not withhold its own copies in turn.
    is_held_out = {target: (parts[target] != Part.TRAIN).astype(np.int8) for target in {copy.target for copy in copies}}
    for copy in copies:
        is_revealing = (
            copied_values(copy, data.links[copy.target], is_held_out[copy.target], data.links[copy.other]) == 1
        )
        sides = parts.setdefault(copy.other, np.zeros(len(is_revealing), np.int8))
        sides[is_revealing & (sides == Part.TRAIN)] = Part.WITHHELD
