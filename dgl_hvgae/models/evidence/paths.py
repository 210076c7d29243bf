"""The typed paths that can join the two ends of a relation."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

LONGEST_PATH = 3
MOST_PARALLEL = 4  # more relations than this between two types are walked as one bundle
MOST_PATHS_TRIED = 256

OWN, RELATION, BUNDLE, ATTRIBUTE, SIMILAR = "own", "relation", "bundle", "attribute", "similar"
Place = tuple[str, bool]  # a node type, and whether this is its attribute columns rather than its nodes


class Step(NamedTuple):
    """One move of a walk.

    It follows the relation being predicted (`OWN`), a named one, or all those between two types (`BUNDLE`). Or it
    goes from a node to its sparse attribute columns, or from a target to the few whose sources are most `SIMILAR`.
    Only `RELATION` uses the name. `reverse` is None if undirected.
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

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Step":
        return cls(stored[0], Relation(*stored[1]), stored[2])


Path = tuple[Step, ...]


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


def steps_for(data: Dataset, target: Relation, worded_types: Collection[str]) -> list[Step]:
    """Every move of a walk that predicts `target`, its own first."""
    bundled = bundles(data.links)
    moves = [(OWN, unnamed(target), data.links[target].directed)]
    moves += [
        (RELATION, relation, links.directed)
        for relation, links in data.links.items()
        if relation != target and unnamed(relation) not in bundled
    ]
    moves += [(BUNDLE, ends, any(data.links[one].directed for one in members)) for ends, members in bundled.items()]
    moves += [(ATTRIBUTE, Relation(node_type, "", node_type), True) for node_type in worded_types]
    return [
        Step(kind, relation, reverse)
        for kind, relation, directed in moves
        for reverse in ((False, True) if directed else (None,))
    ]


def paths_for(steps: list[Step]) -> list[Path]:
    """Paths between the ends of `steps[0]`, shortest first, and then those that use it most."""
    own = steps[0]
    start, end = own.places
    leaving, arriving = defaultdict(list), defaultdict(list)
    for step in steps:
        leaving[step.places[0]].append(step)
        arriving[step.places].append(step)

    def extended(path: Path, place: Place, length: int) -> Iterable[Path]:
        if length == 1:
            return ((*path, step) for step in arriving[place, end])
        return (full for step in leaving[place] for full in extended((*path, step), step.places[1], length - 1))

    found = [
        path
        for length in range(1, LONGEST_PATH + 1)
        for path in islice(extended((), start, length), MOST_PATHS_TRIED**2)
        if path != (own,)
    ]
    return sorted(found, key=lambda path: (len(path), sum(step.kind != OWN for step in path)))[:MOST_PATHS_TRIED]


def similar_path(own: Step) -> Path:
    end = own.relation.target_type
    return own, Step(SIMILAR, Relation(end, "", end), False)
