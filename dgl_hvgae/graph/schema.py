"""Relations, and how users name them."""

from collections.abc import Collection
from typing import NamedTuple

from dgl_hvgae.errors import InputError, unknown


class Relation(NamedTuple):
    """A canonical edge type. It equals, and hashes like, DGL's plain triple."""

    source_type: str
    name: str
    target_type: str

    @property
    def within_type(self) -> bool:
        return self.source_type == self.target_type

    def ends(self, reverse: bool = False) -> tuple[str, str]:
        """The type that asks and the type that answers."""
        return (self.target_type, self.source_type) if reverse else (self.source_type, self.target_type)

    def __str__(self) -> str:
        # Names are free text, so a colon inside one is escaped to keep the spelling unique.
        return ":".join(part.replace("\\", "\\\\").replace(":", "\\:") for part in self)


RelationLike = str | tuple[str, str, str]


def relation_labels(relations: Collection[Relation]) -> dict[Relation, str]:
    """The shortest spelling that `find_relation` takes back: the name where it is unique, else the triple."""
    uses: dict[str, int] = {}
    for relation in relations:
        for spelling in (relation.name, str(relation)):
            uses[spelling] = uses.get(spelling, 0) + 1
    return {relation: relation.name if uses[relation.name] == 1 else str(relation) for relation in relations}


def find_relation(wanted: RelationLike, relations: Collection[Relation]) -> Relation:
    """The relation that a name, a `source_type:name:target_type` or a triple stands for."""
    if isinstance(wanted, Relation) and wanted in relations:
        return wanted
    text = wanted if isinstance(wanted, str) else str(Relation(*wanted))
    matches = [relation for relation in relations if ":" in text and str(relation) == text] or [
        relation for relation in relations if text in (relation.name, ":".join(relation))
    ]
    if not matches:
        raise unknown("relation", text, relation_labels(relations).values())
    if len(matches) > 1:
        spelled = " or ".join(f"'{relation}'" for relation in matches)
        raise InputError(f"{len(matches)} relations are named {text!r}. Write {spelled}.")
    return matches[0]
