"""Holding out links for validation and test."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dgl_hvgae.config import SplitConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Ints, pair_keys, seeded
from dgl_hvgae.graph.copies import copied_values, find_copies
from dgl_hvgae.graph.dataset import Copy, Dataset, Split
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.schema import Relation, RelationLike

SCORED_PARTS = (Part.TRAIN, Part.VALIDATION, Part.TEST)
Parts = dict[Relation, Ints]


def split_dataset(data: Dataset, config: SplitConfig | None = None, targets: Sequence[RelationLike] = ()) -> Dataset:
    """`data` with links of each target held out. All copies of a link fall on one side.

    With no `targets`, every relation that can be split is one. A dataset that is already split keeps its
    settings and targets, unless others are given.
    """
    earlier = data.split
    config = config or (earlier.config if earlier else SplitConfig())
    if config.kind is None:
        has_own = any(links.given_part is not None for links in data.links.values())
        config = replace(config, kind="given" if has_own else "random")
    named = tuple(dict.fromkeys(data.relation(target) for target in targets))
    if earlier and earlier.config == config and (not named or set(named) == set(earlier.targets)):
        return data
    named = named or (() if earlier else data.default_targets)
    wanted = set(named or (earlier.targets if earlier else data.links))
    chosen = tuple(relation for relation in data.links if relation in wanted)
    copies = find_copies(data, chosen)
    parts = _draw_parts(data, config, chosen, copies)

    problems = {relation: _problem(data, config, relation, parts.get(relation)) for relation in chosen}
    usable = tuple(relation for relation in chosen if not problems[relation])
    skipped = [problem for problem in problems.values() if problem]
    if (named and skipped) or not usable:
        raise InputError(skipped[0] if skipped else "The graph has no links.")
    for relation in set(chosen) - set(usable):
        parts.pop(relation, None)
    copies = tuple(copy for copy in copies if copy.target in usable)
    _withhold_copies(data, parts, copies)
    if config.kind == "time":
        _withhold_future(data, parts, usable)
    elif config.kind == "given":
        _withhold_given(data, parts)
    return replace(data, split=Split(config, usable, parts, copies))


def with_test_known(data: Dataset) -> Dataset:
    """`data` with only its validation links, and their copies, held out."""
    assert data.split is not None
    parts = {
        relation: np.where(own == Part.VALIDATION, own, np.int8(Part.TRAIN))
        for relation, own in data.split.parts.items()
    }
    _withhold_copies(data, parts, data.split.copies)
    return replace(data, split=replace(data.split, parts=parts))


def link_groups(relation: Relation, links: Links) -> tuple[Ints, int]:
    """A number for each link, shared by a→b and b→a, and how many there are. Self loops get -1."""
    if not relation.within_type:
        return np.arange(len(links)), len(links)
    groups = np.full(len(links), -1)
    proper = links.source != links.target
    pairs, groups[proper] = np.unique(
        pair_keys(links.source[proper], links.target[proper], unordered=True), return_inverse=True
    )
    return groups, len(pairs)


def _draw_parts(data: Dataset, config: SplitConfig, targets: Sequence[Relation], copies: Sequence[Copy]) -> Parts:
    if config.kind == "random":
        return _random_parts(data, config, targets, copies)
    if config.kind == "time":
        parts = _time_parts(data, config, targets)
    elif config.kind == "given":
        parts = {relation: given for relation in targets if (given := data.links[relation].given_part) is not None}
    else:
        parts = _cold_parts(data, config, targets)
    # By time, a pair exists from its first direction on; otherwise the held-out direction wins.
    join = np.minimum if config.kind == "time" else np.maximum
    return {relation: _one_side(relation, data.links[relation], own, join) for relation, own in parts.items()}


def _shuffled_parts(count: int, config: SplitConfig, rng: np.random.Generator) -> Ints:
    parts = np.zeros(count, np.int8)
    if count >= len(SCORED_PARTS):
        test = min(max(1, round(config.test * count)), count - 2)
        validation = min(max(1, round(config.validation * count)), count - test - 1)
        held = rng.choice(count, test + validation, replace=False)
        parts[held[:test]], parts[held[test:]] = Part.TEST, Part.VALIDATION
    return parts


def _random_parts(data: Dataset, config: SplitConfig, targets: Sequence[Relation], copies: Sequence[Copy]) -> Parts:
    twins: dict[Relation, list[Relation]] = {}
    for target, other, _ in copies:
        twins.setdefault(target, []).append(other)
        twins.setdefault(other, []).append(target)
    parts: Parts = {}
    # Largest first, so that a partial copy inherits its sides from the relation that it repeats.
    for relation in sorted(targets, key=lambda relation: -len(data.links[relation])):
        groups, count = link_groups(relation, data.links[relation])
        drawn = _shuffled_parts(count, config, seeded(config.seed, "split", relation))
        own = np.append(drawn, np.int8(Part.TRAIN))[groups]
        twin = next((twin for twin in twins.get(relation, ()) if twin in parts), None)
        if twin is not None:
            inherited = copied_values(data, twin, parts[twin], relation)
            inherited = np.where(inherited >= 0, inherited, own).astype(np.int8)
            own = inherited if _has_every_part(inherited) else own
        parts[relation] = own
    return parts


def _time_parts(data: Dataset, config: SplitConfig, targets: Sequence[Relation]) -> Parts:
    times = {relation: time for relation in targets if (time := data.links[relation].time) is not None}
    if not times:
        return {}
    # One pair of cut-offs for all targets, between distinct times: no relation trains on another's future.
    moments, counts = np.unique(np.concatenate(list(times.values())), return_counts=True)
    if len(moments) < len(SCORED_PARTS):
        return {relation: np.zeros(len(time), np.int8) for relation, time in times.items()}
    share_from = np.cumsum(counts[::-1])[::-1] / counts.sum()
    test_start = 2 + int(np.abs(share_from[2:] - config.test).argmin())
    validation_start = 1 + int(np.abs(share_from[1:test_start] - share_from[test_start] - config.validation).argmin())
    cutoffs = moments[[validation_start, test_start]]
    return {relation: np.searchsorted(cutoffs, time, side="right").astype(np.int8) for relation, time in times.items()}


def _cold_parts(data: Dataset, config: SplitConfig, targets: Sequence[Relation]) -> Parts:
    node_parts = {}
    for node_type in {relation.ends(reverse=config.kind == "cold-target")[0] for relation in targets}:
        only_targets = replace(data, links={relation: data.links[relation] for relation in targets})
        linked = np.flatnonzero(only_targets.degree(node_type))
        node_parts[node_type] = np.zeros(len(data.nodes[node_type]), np.int8)
        node_parts[node_type][linked] = _shuffled_parts(len(linked), config, seeded(config.seed, "cold", node_type))
    parts = {}
    for relation in targets:
        links = data.links[relation]
        ends = ((relation.source_type, links.source), (relation.target_type, links.target))
        parts[relation] = np.max(
            [node_parts[end_type][end] for end_type, end in ends if end_type in node_parts], axis=0
        )
    return parts


def _one_side(relation: Relation, links: Links, parts: Ints, join: np.ufunc) -> Ints:
    if not relation.within_type:
        return parts.copy()
    groups, count = link_groups(relation, links)
    joined = np.zeros(count + 1, np.int8)
    joined[groups] = parts
    join.at(joined, groups, parts)
    joined[-1] = Part.TRAIN
    return joined[groups]


def _has_every_part(parts: Ints) -> bool:
    return all(np.any(parts == part) for part in SCORED_PARTS)


def _problem(data: Dataset, config: SplitConfig, relation: Relation, parts: Ints | None) -> str | None:
    if parts is None:
        needs = "a time column" if config.kind == "time" else "its own training, validation and test links"
        return f"The relation '{relation}' needs {needs} for a {config.kind} split. Add that, or choose another split."
    if _has_every_part(parts):
        return None
    count = len(data.links[relation])
    return (
        f"The relation '{relation}' has {count} link{'' if count == 1 else 's'}, and a {config.kind} split leaves "
        f"training, validation or test without any. Add links, or choose another target or split."
    )


def _withhold(data: Dataset, parts: Parts, relation: Relation, revealing: Ints) -> None:
    own = parts.setdefault(relation, np.zeros(len(data.links[relation]), np.int8))
    own[revealing & (own == Part.TRAIN)] = Part.WITHHELD


def _withhold_copies(data: Dataset, parts: Parts, copies: Sequence[Copy]) -> None:
    for target, other, _ in copies:
        sides = copied_values(data, target, parts[target], other)
        _withhold(data, parts, other, (sides == Part.VALIDATION) | (sides == Part.TEST))


def _withhold_given(data: Dataset, parts: Parts) -> None:
    """What the user held out is never trained on, even in a relation that is no target."""
    for relation, links in data.links.items():
        if links.given_part is not None:
            _withhold(data, parts, relation, _one_side(relation, links, links.given_part, np.maximum) != Part.TRAIN)


def _withhold_future(data: Dataset, parts: Parts, targets: Sequence[Relation]) -> None:
    times = {relation: links.time for relation, links in data.links.items() if links.time is not None}
    cutoff = min(times[relation][parts[relation] == Part.VALIDATION].min() for relation in targets)
    for relation, time in times.items():
        _withhold(data, parts, relation, time >= cutoff)
