"""Whether runs answer the same questions, so that their figures can be set side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, Part
from dgl_hvgae.graph.schema import Relation, relation_labels

SAME_SPLIT = "To share one split, run `hvgae preprocess` once and train each run on its output."


def shared_targets(runs: Mapping[str, Dataset]) -> tuple[Relation, ...]:
    """The targets that every run has. Raises InputError, with the cause, unless data and test links are the same."""
    (first_name, first), *others = runs.items()
    for name, data in others:
        if cause := _data_difference(first, data):
            raise InputError(f"'{first_name}' and '{name}' were trained on different data: {cause}. {SAME_SPLIT}")
    labels = relation_labels(first.links)
    shared = tuple(target for target in first.targets if all(target in data.targets for data in runs.values()))
    if not shared:
        lists = (
            f"'{name}' predicts {', '.join(labels[each] for each in data.targets[:5])}" for name, data in runs.items()
        )
        raise InputError(f"The runs share no target: {'; '.join(lists)}. Train them with the same --target.")
    for name, data in others:
        for target in shared:
            if not _same_pairs(first.held_out(target, Part.TEST), data.held_out(target, Part.TEST)):
                raise InputError(
                    f"'{first_name}' and '{name}' have different test links of '{labels[target]}', because "
                    f"{_split_difference(first, data)}. {SAME_SPLIT}"
                )
    return shared


def _data_difference(one: Dataset, other: Dataset) -> str | None:
    if lone_types := one.nodes.keys() ^ other.nodes.keys():
        return f"only one has the node type '{min(lone_types)}'"
    if lone_relations := one.links.keys() ^ other.links.keys():
        return f"only one has the relation '{min(lone_relations)}'"
    for name, nodes in one.nodes.items():
        theirs = other.nodes[name]
        if len(nodes) != len(theirs):
            return f"they have {len(nodes):,} and {len(theirs):,} nodes of the type '{name}'"
        if not nodes.ids.equals(theirs.ids.cast(nodes.ids.type)):
            return f"the ids of '{name}' differ, or come in another order"
        if nodes.derived_from != theirs.derived_from or not _same_values(nodes.features, theirs.features):
            return f"the attributes of '{name}' differ"
    for relation, label in relation_labels(one.links).items():
        links, their_links = one.links[relation], other.links[relation]
        if len(links) != len(their_links):
            return f"they have {len(links):,} and {len(their_links):,} links of '{label}'"
        if not _same_pairs(links, their_links):
            return f"the links or known negatives of '{label}' differ"
        for column in ("weight", "time"):
            if not _same_values(getattr(links, column), getattr(their_links, column)):
                return f"the {column}s of '{label}' differ"
    return None


def _split_difference(one: Dataset, other: Dataset) -> str:
    assert one.split is not None and other.split is not None
    ours, theirs = vars(one.split.config), vars(other.split.config)
    words = {"validation": "validation share", "test": "test share"}
    changed = [name for name in ours if ours[name] != theirs[name]]
    if changed:
        return " and ".join(
            f"the split's {words.get(name, name)} is {ours[name]} against {theirs[name]}" for name in changed
        )
    if set(one.targets) != set(other.targets):
        return "their other targets changed which links were held out"
    return "they are different folds or given splits"


def _same_pairs(one: Links, other: Links) -> bool:
    return (
        one.directed == other.directed
        and np.array_equal(one.keys(), other.keys())
        and np.array_equal(one.known_negatives().keys(), other.known_negatives().keys())
    )


def _same_values(one: Any, other: Any) -> bool:
    """Each is an array, a sparse matrix or None."""
    if sp.issparse(one) and sp.issparse(other):
        return one.shape == other.shape and not (one != other).nnz
    return sp.issparse(one) == sp.issparse(other) and np.array_equal(one, other)
