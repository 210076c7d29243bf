"""The typed paths that can join the two ends of a relation. Walks, reasons and degrees all use these steps."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

LONGEST_PATH = 3
MOST_PARALLEL = 4  # more relations than this between two types are walked as one bundle
MOST_PATHS_TRIED = 256

TARGET, RELATION, NEGATIVE = "target", "relation", "negative"
BUNDLE, ATTRIBUTE, SIMILAR = "bundle", "attribute", "similar"
Place = tuple[str, bool]  # a node type, and whether this is its attribute columns rather than its nodes


class Step(NamedTuple):
    """One move of a walk. `reverse` is None if it is undirected.

    | `kind` | Follows |
    |---|---|
    | `TARGET` | the relation being predicted |
    | `RELATION` | a named relation |
    | `NEGATIVE` | the known negatives of a named relation, or with no name those of the one being predicted |
    | `BUNDLE` | all relations between two types |
    | `ATTRIBUTE` | a node to its sparse attribute columns |
    | `SIMILAR` | a target to the few others that share most of its sources |
    """

    kind: str
    relation: Relation
    reverse: bool | None

    @property
    def places(self) -> tuple[Place, Place]:
        ends = (self.relation.source_type, False), (self.relation.target_type, self.kind == ATTRIBUTE)
        return ends[::-1] if self.reverse else ends

    def back(self) -> "Step":
        return self if self.reverse is None else self._replace(reverse=not self.reverse)

    def resolved(self, target: Relation) -> "Step":
        """The step with `target` named, where it stands for the relation being predicted."""
        if self.kind == TARGET:
            return Step(RELATION, target, self.reverse)
        is_implicit = self.kind == SIMILAR or (self.kind == NEGATIVE and not self.relation.name)
        return self._replace(relation=target) if is_implicit else self

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Step":
        return cls(stored[0], Relation(*stored[1]), stored[2])

    def __str__(self) -> str:
        return f"{self.kind}({self.relation}){ {False: '>', True: '<', None: '-'}[self.reverse] }"


Path = tuple[Step, ...]


def path_from_json(stored: list[Any]) -> Path:
    return tuple(map(Step.from_json, stored))


def backwards(path: Path) -> Path:
    return tuple(step.back() for step in reversed(path))


def unnamed(relation: Relation) -> Relation:
    return relation._replace(name="")


def bundles(relations: Iterable[Relation]) -> dict[Relation, list[Relation]]:
    """The relations that are too many to walk one by one, under their `unnamed` types."""
    parallel = defaultdict(list)
    for relation in relations:
        parallel[unnamed(relation)].append(relation)
    return {ends: members for ends, members in parallel.items() if len(members) > MOST_PARALLEL}


def target_step(data: Dataset, target: Relation) -> Step:
    return Step(TARGET, unnamed(target), False if data.links[target].directed else None)


def steps_for(data: Dataset, target: Relation, worded_types: Collection[str]) -> list[Step]:
    """Every move of a walk that predicts `target`, with the step along `target` first."""
    bundled = bundles(data.links)
    named = {one: links for one, links in data.links.items() if one != target and unnamed(one) not in bundled}
    moves = [(TARGET, unnamed(target), data.links[target].directed)]
    moves += [(RELATION, relation, links.directed) for relation, links in named.items()]
    moves += [(BUNDLE, ends, any(data.links[one].directed for one in members)) for ends, members in bundled.items()]
    moves += [(ATTRIBUTE, Relation(node_type, "", node_type), True) for node_type in worded_types]
    moves += [
        (NEGATIVE, relation, links.directed)
        for relation, links in {unnamed(target): data.links[target], **named}.items()
        if len(links.known_negatives())
    ]
    return [
        Step(kind, relation, reverse)
        for kind, relation, directed in moves
        for reverse in ((False, True) if directed else (None,))
    ]


def steps_leaving(steps: list[Step], end: int) -> list[Step]:
    """The steps that start at the source's (0) or the target's (1) end of `steps[0]`."""
    return [step for step in steps if step.places[0] == steps[0].places[end]]


def paths_for(steps: list[Step]) -> list[Path]:
    """Paths between the ends of `steps[0]`, shortest first, and then those that use it most."""
    along = steps[0]
    start, end = along.places
    leaving, arriving = defaultdict(list), defaultdict(list)
    for step in steps:
        leaving[step.places[0]].append(step)
        arriving[step.places].append(step)

    def extended(path: Path, place: Place, length: int) -> Iterable[Path]:
        if length == 1:
            return ((*path, step) for step in arriving[place, end])
        return (full for step in leaving[place] for full in extended((*path, step), step.places[1], length - 1))

    never_to_a_candidate = (along,), (along._replace(kind=NEGATIVE),)
    found = [
        path
        for length in range(1, LONGEST_PATH + 1)
        for path in islice(extended((), start, length), MOST_PATHS_TRIED**2)
        if path not in never_to_a_candidate
    ]
    return sorted(found, key=lambda path: (len(path), sum(step.kind != TARGET for step in path)))[:MOST_PATHS_TRIED]


def similar_path(along: Step) -> Path:
    end = along.relation.target_type
    return along, Step(SIMILAR, Relation(end, "", end), False)
