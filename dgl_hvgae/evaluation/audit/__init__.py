"""The leak audit: what in the training data gives test links away. Each check is one entry of `CHECKS`."""

from collections.abc import Iterator
from typing import Any

from dgl_hvgae.evaluation.audit import attributes, duplicates, relations
from dgl_hvgae.evaluation.audit.suspect import Suspect
from dgl_hvgae.graph.schema import relation_labels
from dgl_hvgae.scoring.queries import HeldOut, largest_targets

CHECKS = {
    "covering relation": relations.covering_relation,
    "revealing path": relations.revealing_path,
    "averaged attributes": attributes.averaged_attributes,
    "naming attributes": attributes.naming_attributes,
    "counting attribute": attributes.counting_attribute,
    "duplicate nodes": duplicates.duplicate_nodes,
}


def find_leaks(held: HeldOut) -> Iterator[dict[str, Any]]:
    """The copies that the split removed, for every target; then what is left, for the largest targets."""
    assert held.data.split is not None
    labels = relation_labels(held.data.links)
    for copy in held.data.split.copies:
        yield {"check": "copy", "relation": labels[copy.target], "removed": True, "message": copy.sentence(labels)}
    for relation in largest_targets(held.data):
        suspect = Suspect(held.data, held.queries(relation), labels)
        for name, check in CHECKS.items():
            for message in check(suspect):
                yield {"check": name, "relation": labels[relation], "removed": False, "message": message}
