"""Scorers whose right figures are known, and a graph whose true probabilities are."""

import numpy as np

from dgl_hvgae.scoring.scorer import Scorer, without
from tests.graphs import LIKES, dataset


class TableScorer(Scorer):
    """The same sources-by-targets table for every relation."""

    def __init__(self, table):
        self.table = np.asarray(table, np.float32)

    def pairs(self, relation, source, target):
        return self.table[source, target]

    def rows(self, relation, nodes, exclude, reverse=False):
        return without((self.table.T if reverse else self.table)[nodes], exclude)


def latent_graph(users=500, items=400, base=-5.5, seed=0):
    """A dataset whose pairs are linked independently, and the log odds with which they were."""
    rng = np.random.default_rng(seed)
    log_odds = base + rng.normal(size=(users, 4)) @ rng.normal(size=(4, items)) + rng.normal(size=(users, 1))
    linked = rng.logistic(size=log_odds.shape) < log_odds
    return dataset({"user": users, "item": items}, {LIKES: np.nonzero(linked)}), log_odds
