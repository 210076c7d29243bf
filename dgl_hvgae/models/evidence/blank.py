"""Scores for a pair with a blank end, a node with neither links nor attributes.

Such a node stands for an average one. So the score is the log of how many more missing links than the average the
other end has, which the folds tell by its degree.
"""

from typing import NamedTuple

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation

LEVELS_PER_DOUBLING, LEVELS = 3, 96
LEANING = 20  # links


class End(NamedTuple):
    """The nodes at one end of a relation."""

    degree: Ints
    is_described: Mask
    level: Ints
    size: Floats  # 1 + degree, over its mean

    @classmethod
    def both(cls, data: Dataset, relation: Relation) -> list["End"]:
        ends = []
        for node_type, degree in zip(relation.ends(), data.links[relation].degrees(data.shape(relation)), strict=True):
            level = (LEVELS_PER_DOUBLING * np.log2(1 + degree)).astype(np.int8)
            ends.append(cls(degree, data.is_described(node_type), level, (1 + degree) / (1 + degree.mean())))
        return ends

    def lift(self, by_level: Floats, rows: Ints) -> Floats:
        return np.where(self.is_described[rows], by_level[self.level[rows]] + np.log(self.size[rows]), 0)


def masked_counts(whole: Dataset, masked: Dataset, relation: Relation) -> Floats:
    """(2, ends, LEVELS): the links that masking took from nodes of each level, and what their sizes would suggest."""
    counts, degrees = np.zeros((2, 2, LEVELS)), whole.links[relation].degrees(whole.shape(relation))
    for at, (before, end) in enumerate(zip(degrees, End.both(masked, relation), strict=True)):
        taken, size = (own * end.is_described for own in (before - end.degree, end.size))
        counts[:, at] = [np.bincount(end.level, own, LEVELS) for own in (taken, size * taken.sum() / (size.sum() or 1))]
    return counts


def lifts_by_level(counts: Floats) -> Floats:
    """A level with few links leans towards the one below."""
    ratios = np.ones((2, LEVELS + 1), np.float32)
    for level in range(LEVELS):
        ratios[:, level + 1] = (counts[0, :, level] + LEANING * ratios[:, level]) / (counts[1, :, level] + LEANING)
    return np.log(ratios[:, 1:])
