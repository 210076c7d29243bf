"""A newer graph, in the shape that a trained model expects."""

import warnings
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import HvgaeWarning, InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Links, merge_links
from dgl_hvgae.graph.nodes import Nodes
from dgl_hvgae.graph.schema import Relation

REMEDY = "Give the whole graph, described as it was for training, or train again."


def aligned(newer: Dataset, trained: Dataset) -> Dataset:
    """`newer` with the node types, relations, directions and feature layout of `trained`, in the same order."""
    for kind, needed, present in (("node type", trained.nodes, newer.nodes), ("relation", trained.links, newer.links)):
        missing = [f"'{name}'" for name in needed if name not in present]
        if missing:
            raise InputError(f"The newer data lacks the {kind} {', '.join(missing)}. {REMEDY}")
        extra = [f"'{name}'" for name in present if name not in needed]
        if extra:
            message = f"The model was trained without the {kind} {', '.join(extra)}, and leaves it out."
            warnings.warn(message, HvgaeWarning, stacklevel=3)
    return Dataset(
        {name: _nodes_like(name, newer.nodes[name], nodes) for name, nodes in trained.nodes.items()},
        {relation: _links_like(relation, newer.links[relation], links) for relation, links in trained.links.items()},
        newer.name,
        newer.notes,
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
    if trained.weight is None:
        newer = replace(newer, weight=None)
    elif newer.weight is None:
        raise InputError(f"The model needs the weights of '{relation}', and the newer data has none. {REMEDY}")
    if newer.directed == trained.directed:
        return newer
    # A direction that was guessed from the rows can flip on one new row; the model's own stands.
    source, target, positions = newer.both_ways()
    weight, time = (None if column is None else np.take(column, positions) for column in (newer.weight, newer.time))
    return merge_links(source, target, within_type=True, directed=trained.directed, weight=weight, time=time)
