"""The leak audit: what in the training data gives test links away. Each check is one entry of `CHECKS`."""

from collections.abc import Iterator
from typing import Any

from dgl_hvgae.evaluation.audit import attributes, duplicates, relations
from dgl_hvgae.evaluation.audit.suspect import Suspect
from dgl_hvgae.graph.copies import find_copies
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.scoring.queries import HeldOut, largest_targets

CHECKS = {
    "covering relation": relations.covering_relation,
    "revealing path": relations.revealing_path,
    "averaged attributes": attributes.averaged_attributes,
    "naming attributes": attributes.naming_attributes,
    "counting attribute": attributes.counting_attribute,
    "later attribute": attributes.later_attribute,
    "duplicate nodes": duplicates.duplicate_nodes,
}


def find_leaks(held: HeldOut) -> Iterator[dict[str, Any]]:
    """The copies of every target, which the split removed unless it was given; then the rest, for the largest."""
    labels = relation_labels(held.data.links)
    for copy in held.split.copies:
        yield {"check": "copy", "relation": labels[copy.target], "removed": True, "message": copy.sentence(labels)}
    for target, other, mirrored in (
        find_copies(held.data, held.relations()) if held.split.config.kind == "given" else ()
    ):
        message = (
            f"'{labels[other]}' {'mirrors' if mirrored else 'repeats'} '{labels[target]}', so its training links may "
            "give test links away. The given split was left as it is."
        )
        yield {"check": "copy", "relation": labels[target], "removed": False, "message": message}
    for relation in largest_targets(held.data, held.relations()):
        suspect = Suspect(held.data, held.queries(relation), labels)
        for name, check in CHECKS.items():
            for message in check(suspect):
                yield {"check": name, "relation": labels[relation], "removed": False, "message": message}
