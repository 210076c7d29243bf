"""Holding out links for validation and test."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints, Mask, seeded
from dgl_hvgae.graph.candidates import can_be_missing, missing_together
from dgl_hvgae.graph.copies import copied_values, find_copies
from dgl_hvgae.graph.dataset import Copy, Dataset, Split
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.schema import Relation, RelationLike

SCORED_PARTS = (Part.TRAIN, Part.VALIDATION, Part.TEST)
LEAST_PAST = 0.3  # times that leave a smaller share of the links to train on are not split by default
Parts = dict[Relation, Ints]


def split_dataset(data: Dataset, config: SplitConfig | None = None, targets: Sequence[RelationLike] = ()) -> Dataset:
    """`data` with links of each target held out, together with their copies in other relations.

    With no `targets`, every relation that can be split is one. A dataset that is already split keeps its
    settings and targets, unless others are given.
    """
    earlier = data.split
    config = config or (earlier.config if earlier else SplitConfig())
    named = tuple(dict.fromkeys(data.relation(target) for target in targets))
    if earlier and earlier.config == config and (not named or set(named) == set(earlier.targets)):
        return data
    named = named or (() if earlier else data.default_targets)
    wanted = set(named or (earlier.targets if earlier else data.links))
    chosen = tuple(relation for relation in data.links if relation in wanted)
    if config.kind == "given" or (config.kind is None and _has_given_split(data)):
        return replace(data, split=_given_split(data, replace(config, kind="given"), chosen, bool(named)))
    return replace(data, split=_drawn_split(data, config, chosen, bool(named)))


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


def _has_given_split(data: Dataset) -> bool:
    return any(links.given_part is not None for links in data.links.values())


def _given_split(data: Dataset, config: SplitConfig, chosen: Sequence[Relation], is_named: bool) -> Split:
    """The source's own sides, link for link. A target may lack a side, as long as the targets together have each."""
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
    if not _has_every_part(np.concatenate([parts[relation] for relation in targets])):
        raise InputError(_too_few(data, config, targets[0]))
    return Split(config, targets, parts, negative_parts=negative_parts)


def _drawn_split(data: Dataset, config: SplitConfig, chosen: Sequence[Relation], is_named: bool) -> Split:
    cutoffs, by_time = _time_split(data, config, chosen if config.kind in (None, "time", "mixed") else ())
    if config.kind is None:
        others = [relation for relation in chosen if relation not in by_time]
        is_mixed = any(len(data.links[relation]) >= len(SCORED_PARTS) for relation in others)
        config = replace(config, kind=("mixed" if is_mixed else "time") if by_time else "random")
    # A dated copy is evidence up to the cut-off and unknown after it, so it gives nothing away.
    copies = tuple(
        copy for copy in find_copies(data, chosen) if copy.target not in by_time or data.links[copy.other].time is None
    )
    parts, negative_parts = _draw_parts(data, config, chosen, copies, by_time, cutoffs)
    problems = {relation: _problem(data, config, relation, parts.get(relation), cutoffs) for relation in chosen}
    targets = _usable(problems, is_named)
    parts, negative_parts = (
        {relation: sides[relation] for relation in targets if relation in sides} for sides in (parts, negative_parts)
    )
    copies = tuple(copy for copy in copies if copy.target in targets)
    _withhold_copies(data, parts, copies)
    return Split(config, targets, parts, copies, negative_parts, by_time, cutoffs)


def _time_split(
    data: Dataset, config: SplitConfig, chosen: Sequence[Relation]
) -> tuple[tuple[float, float] | None, tuple[Relation, ...]]:
    """The cut-offs, which all targets share so that none trains on another's future, and the targets they split."""
    times = {relation: time for relation in chosen if (time := data.links[relation].time) is not None}
    moments, counts = np.unique(np.concatenate([np.empty(0), *times.values()]), return_counts=True)
    if len(moments) < len(SCORED_PARTS):
        return None, ()
    share_from = np.cumsum(counts[::-1])[::-1] / counts.sum()
    test_start = 2 + int(np.abs(share_from[2:] - config.test).argmin())
    validation_start = 1 + int(np.abs(share_from[1:test_start] - share_from[test_start] - config.validation).argmin())
    if config.kind is None and 1 - share_from[validation_start] < min(LEAST_PAST, 1 - config.validation - config.test):
        return None, ()
    cutoffs = float(moments[validation_start]), float(moments[test_start])
    by_time = tuple(
        relation for relation in times if _has_every_part(_time_parts(relation, data.links[relation], cutoffs))
    )
    return (cutoffs, by_time) if by_time else (None, ())


def _draw_parts(
    data: Dataset,
    config: SplitConfig,
    targets: Sequence[Relation],
    copies: Sequence[Copy],
    by_time: Sequence[Relation],
    cutoffs: tuple[float, float] | None,
) -> tuple[Parts, Parts]:
    """The sides of the targets' links, and of their known negatives."""
    node_parts = _cold_nodes(data, config, targets)

    def sides(relation: Relation, links: Links, purpose: str) -> Ints:
        if relation in by_time and cutoffs is not None:
            return _time_parts(relation, links, cutoffs)
        if node_parts:
            ends = ((relation.source_type, links.source), (relation.target_type, links.target))
            parts = np.max([node_parts[end_type][end] for end_type, end in ends if end_type in node_parts], axis=0)
            return parts * _can_be_held_out(relation, links)
        parts, is_free = np.zeros(len(links), np.int8), _can_be_held_out(relation, links)
        groups, count = missing_together(relation, links.select(is_free))
        parts[is_free] = _shuffled_parts(count, config, seeded(config.seed, purpose, relation))[groups]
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
    return can_be_missing(relation, links.source, links.target)


def _time_parts(relation: Relation, links: Links, cutoffs: tuple[float, float]) -> Ints:
    assert links.time is not None
    return np.searchsorted(cutoffs, links.time, side="right").astype(np.int8) * _can_be_held_out(relation, links)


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
            return inherited if _has_every_part(inherited) else parts[relation]
    return parts[relation]


def _cold_nodes(data: Dataset, config: SplitConfig, targets: Sequence[Relation]) -> dict[str, Ints]:
    """Under a cold start, the side of each node at the cold end. Empty under any other split."""
    if config.kind not in ("cold-source", "cold-target"):
        return {}
    node_parts, only_targets = {}, replace(data, links={relation: data.links[relation] for relation in targets})
    for node_type in {relation.ends(reverse=config.kind == "cold-target")[0] for relation in targets}:
        linked = np.flatnonzero(only_targets.degree(node_type))
        node_parts[node_type] = np.zeros(len(data.nodes[node_type]), np.int8)
        node_parts[node_type][linked] = _shuffled_parts(len(linked), config, seeded(config.seed, "cold", node_type))
    return node_parts


def _has_every_part(parts: Ints) -> bool:
    return all(np.any(parts == part) for part in SCORED_PARTS)


def _problem(
    data: Dataset, config: SplitConfig, relation: Relation, parts: Ints | None, cutoffs: tuple[float, float] | None
) -> str | None:
    time = data.links[relation].time
    if parts is None:
        return _needs(relation, "a time column", config) if time is None else _too_few(data, config, relation)
    has_past = time is None or cutoffs is None or np.any((parts == Part.TRAIN) & (time < cutoffs[0]))
    return None if _has_every_part(parts) and has_past else _too_few(data, config, relation)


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
    for copy in copies:
        is_held_out = np.isin(parts[copy.target], (Part.VALIDATION, Part.TEST)).astype(np.int8)
        is_revealing = copied_values(copy, data.links[copy.target], is_held_out, data.links[copy.other]) == 1
        sides = parts.setdefault(copy.other, np.zeros(len(is_revealing), np.int8))
        sides[is_revealing & (sides == Part.TRAIN)] = Part.WITHHELD
