"""A node that is not in the graph, from the user's `like` and `attributes`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dgl_hvgae.api.ids import Ids, node_rows
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.readers.attributes.one_node import node_features

VISITOR_ID = "visitor"


def read_visitor(
    data: Dataset, relation: Relation, like: Ids | None, attributes: Mapping[str, Any] | None, reverse: bool
) -> Visitor:
    """With neither links nor attributes, it is a node of which nothing is known."""
    own_type, other_type = relation.ends(reverse)
    liked = np.unique(node_rows(data, other_type, () if like is None else like)).astype(np.int32)
    name = VISITOR_ID
    while data.nodes[own_type].rows([name])[0] >= 0:
        name = f"({name})"
    features = node_features(data.nodes[own_type], own_type, {} if attributes is None else attributes)
    return Visitor(name, relation, liked, features, reverse)


def refuse_known_nodes(sources: Ids | None, targets: Ids | None) -> None:
    if sources is not None or targets is not None:
        raise InputError("like and attributes describe a node that is not in the graph. Leave out sources and targets.")
