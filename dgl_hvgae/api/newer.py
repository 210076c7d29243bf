"""A newer graph, in the shape that a trained model expects."""

import warnings
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.api.summary import some_names
from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, merge_links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation

SMALLEST_PART = 0.1  # of the trained links
REMEDY = "Give the whole graph, described as it was for training, or train again."
UPDATE = "Add new rows with `hvgae update RUN NEW_ROWS -o RUN2` (model.update in Python), or give the whole graph."


def aligned(newer: Dataset, trained: Dataset) -> Dataset:
    """`newer` with the node types, relations, directions and feature layout of `trained`, in the same order.

    A relation that it lacks is empty.
    """
    if not any(relation in newer.links for relation in trained.links):
        raise InputError(
            f"The newer data has none of the model's relations, such as '{next(iter(trained.links))}'. {REMEDY}"
        )
    for kind, needed, present in (("node type", trained.nodes, newer.nodes), ("relation", trained.links, newer.links)):
        if extra := [f"'{name}'" for name in present if name not in needed]:
            message = f"The model was trained without the {kind} {', '.join(extra)}, and leaves it out."
            warnings.warn(message, HvgaeWarning, stacklevel=3)
    nodes = {
        name: _nodes_like(name, newer.nodes[name], known) if name in newer.nodes else known
        for name, known in trained.nodes.items()
    }
    links = {
        relation: _links_like(relation, newer.links[relation], known)
        if relation in newer.links
        else known.select(np.empty(0, int))
        for relation, known in trained.links.items()
    }
    notes = list(newer.notes)
    if missing := [relation for relation in trained.links if relation not in newer.links]:
        notes.append(f"The newer data has no links of {some_names(missing)}, so the model sees none.")
    data = Dataset(nodes, links, newer.name, tuple(notes))
    for relation in trained.split.by_time if trained.split else ():
        if links[relation].time is None:
            raise InputError(f"The model needs the times of '{relation}', and the newer data has none. {REMEDY}")
    _refuse_additions(data, trained)
    return data


def in_trained_form(added: Dataset, trained: Dataset) -> Dataset:
    """Additions with the directions and the feature layout of `trained`. Their nodes may lack attributes."""
    nodes = {
        name: _nodes_like(name, each, trained.nodes[name])
        if name in trained.nodes and each.features is not None
        else each
        for name, each in added.nodes.items()
    }
    links = {
        relation: _in_direction(each, trained.links[relation].directed) if relation in trained.links else each
        for relation, each in added.links.items()
    }
    return replace(added, nodes=nodes, links=links)


def _refuse_additions(newer: Dataset, trained: Dataset) -> None:
    """A small graph on the model's own nodes that lacks the model's links is only what was added since.

    A graph of other nodes, or a large part of the model's, stands on its own.
    """
    rows = {name: trained.nodes[name].rows(nodes.ids) for name, nodes in newer.nodes.items()}
    size = before = touching = kept = 0
    for relation in trained.targets if trained.split else trained.links:
        links = newer.links[relation]
        source, target = rows[relation.source_type][links.source], rows[relation.target_type][links.target]
        is_old = (source >= 0) & (target >= 0)
        size, before = size + len(links), before + len(trained.links[relation])
        touching += int(np.sum((source >= 0) | (target >= 0)))
        kept += int(np.sum(trained.links[relation].find(source[is_old], target[is_old]) >= 0))
    if size < before / 2 and 2 * touching >= size and (2 * kept < size or size < SMALLEST_PART * before):
        raise InputError(
            f"The newer data has {size:,} links to predict from, and lacks {before - kept:,} of the {before:,} that "
            f"the model knew, so it looks like the new rows alone. {UPDATE}"
        )


def _nodes_like(node_type: str, newer: Nodes, trained: Nodes) -> Nodes:
    if trained.features is None:
        return replace(newer, features=None, encoding=None, derived_from=trained.derived_from)
    if newer.features is None:
        raise InputError(f"The model needs the attributes of {node_type!r}, and the newer data has none. {REMEDY}")
    if newer.features.shape[1] != trained.features.shape[1] or newer.encoding != trained.encoding:
        raise InputError(
            f"The attributes of {node_type!r} are not encoded as they were in training. "
            "Give the tables themselves, with the same columns, and not a preprocessed dataset."
        )
    if sp.issparse(trained.features):
        return replace(newer, features=sp.csr_matrix(newer.features))
    return replace(newer, features=newer.features.toarray()) if isinstance(newer.features, sp.csr_matrix) else newer


def _links_like(relation: Relation, newer: Links, trained: Links) -> Links:
    if trained.weight is not None and newer.weight is None:
        raise InputError(f"The model needs the weights of '{relation}', and the newer data has none. {REMEDY}")
    newer = _in_direction(newer, trained.directed)
    return replace(newer, weight=None) if trained.weight is None else newer


def _in_direction(links: Links, directed: bool) -> Links:
    """A direction that was guessed from the rows can flip on one new row; the model's own stands."""
    if links.directed == directed:
        return links
    rows = links.rows().columns()
    if not links.directed and links.events is None:
        *ends, positions = Links(rows["source"], rows["target"], directed=False).both_ways()
        rows = {name: column[positions] for name, column in rows.items()} | {"source": ends[0], "target": ends[1]}
    return merge_links(**rows, within_type=True, directed=directed)
