"""The cosine of attributes, with no training."""

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.evaluation.baselines.product import Factors, interactions, scaled_rows
from dgl_hvgae.graph.arrays import Features, Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation


def comparisons(data: Dataset, relation: Relation) -> list[str]:
    """Whose attributes can be compared: those of both ends, or of one end with the mean of the other's neighbours."""
    source, target = (data.features(node_type) for node_type in relation.ends())
    possible = {
        "both": source is not None and target is not None and source.shape[1] == target.shape[1],
        "target": target is not None,
        "source": source is not None and not relation.within_type,
    }
    return [name for name, holds in possible.items() if holds]


def cosine(data: Dataset, relation: Relation, whose: str) -> Factors:
    source, target = (data.features(node_type) for node_type in relation.ends())
    if whose == "target":
        source = interactions(data, relation) @ unit_rows(target)
    elif whose == "source":
        target = interactions(data, relation).T @ unit_rows(source)
    return [unit_rows(source), unit_rows(target).T]


def unit_rows(features: Features) -> Features:
    return scaled_rows(features, np.sqrt(row_products(features, features)))


def row_products(left: Features, right: Features) -> Floats:
    if sp.issparse(right):
        left, right = right, left
    if sp.issparse(left):
        return np.ravel(left.multiply(right).sum(axis=1, dtype=np.float64))  # type: ignore[union-attr]
    return np.einsum("ij,ij->i", left, right, dtype=np.float64)
