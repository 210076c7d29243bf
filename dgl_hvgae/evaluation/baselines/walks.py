"""Baselines that only count links."""

import numpy as np

from dgl_hvgae.evaluation.baselines.product import Factors, interactions, scaled_rows
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

BETAS = (0.3, 0.0, 0.6)


def popularity(data: Dataset, relation: Relation, _: None) -> Factors:
    """The target's degree. The source's degree, plus one, matters only between sources, as in AUC."""
    links = interactions(data, relation)
    return [1 + links.getnnz(axis=1)[:, None], links.getnnz(axis=0)[None, :]]


def rp3beta(data: Dataset, relation: Relation, beta: float) -> Factors:
    """A three-step walk's probability over the target's degree to the power β (Paudel et al., 2016)."""
    links = interactions(data, relation)
    target_degree = links.getnnz(axis=0)
    forth, back = scaled_rows(links, links.getnnz(axis=1)), scaled_rows(links.T, target_degree)
    return [forth, back, scaled_rows(forth.T, np.power(target_degree, beta)).T]
