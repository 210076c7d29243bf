"""What a split dataset holds, for `hvgae preprocess`."""

from collections.abc import Sequence
from typing import Any

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.schema import Relation, relation_labels
from dgl_hvgae.text import moment_text

MOST_NAMED = 5


def summarise(data: Dataset) -> dict[str, Any]:
    assert data.split is not None
    labels = relation_labels(data.links)
    return {
        "name": data.name,
        "node_types": node_types(data),
        "relations": {labels[relation]: _relation(data, relation) for relation in data.links},
        "split": {"kind": data.split.config.kind, "seed": data.split.config.seed},
        "targets": [labels[relation] for relation in data.targets],
    }


def node_types(data: Dataset) -> dict[str, dict[str, int]]:
    return {name: {"nodes": len(nodes), "features": _feature_width(data, name)} for name, nodes in data.nodes.items()}


def split_notes(data: Dataset, all_wanted: bool) -> list[str]:
    """What splitting decided by itself. `all_wanted` says that no target was named."""
    assert data.split is not None
    labels, targets = relation_labels(data.links), set(data.targets)
    notes = [copy.sentence(labels) for copy in data.split.copies]
    skipped = ", ".join(f"'{labels[each]}'" for each in data.default_targets or data.links if each not in targets)
    if all_wanted and skipped:
        notes.append(f"Evidence only, because a {data.split.config.kind} split cannot divide their links: {skipped}.")
    if untested := [labels[each] for each in data.targets if not len(data.held_out(each, Part.TEST))]:
        notes.append(f"No test links, so they can be asked but are not judged: {some_names(untested)}.")
    if data.split.cutoffs is not None:
        dated = ", ".join(f"'{labels[relation]}'" for relation in data.split.by_time)
        validation, test = map(moment_text, data.split.cutoffs)
        others = " The other targets are split at random." * (data.split.config.kind == "mixed")
        notes.append(f"Split {dated} by time: validation begins at {validation}, and test at {test}.{others}")
        notes.append("Their probabilities are for the links that come next, about as many as came in the test period.")
    return notes


def some_names(names: Sequence[object]) -> str:
    """The first few in quotes, and a count of the rest."""
    more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
    return ", ".join(f"'{name}'" for name in names[:MOST_NAMED]) + more


def _feature_width(data: Dataset, node_type: str) -> int:
    nodes = data.nodes[node_type]
    if nodes.derived_from is not None:
        return _feature_width(data, nodes.derived_from.ends(nodes.derived_from.source_type != node_type)[1])
    return 0 if nodes.features is None else nodes.features.shape[1]


def _relation(data: Dataset, relation: Relation) -> dict[str, Any]:
    assert data.split is not None
    links = data.links[relation]
    counts = [len(data.training.links[relation]), 0, 0, 0]
    if relation in data.split.parts:
        counts[1:3] = (len(data.held_out(relation, part)) for part in (Part.VALIDATION, Part.TEST))
    counts[Part.WITHHELD] = max(len(links) - sum(counts), 0)
    return {
        "source_type": relation.source_type,
        "target_type": relation.target_type,
        "directed": links.directed,
        "links": len(links),
        "known_negatives": len(links.known_negatives()),
        **{part.name.lower(): counts[part] for part in Part},
    }
