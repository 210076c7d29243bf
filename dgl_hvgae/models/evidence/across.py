"""Within a bundle, what a pair's other relations say about one of them: EASE on the matrix of pairs by relations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Floats, Ints, key_pairs, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.linear import ease

RIDGE = 0.1  # times the mean size of a relation


class SparseScores(NamedTuple):
    matrix: sp.csr_matrix

    def rows(self, nodes: Ints, reverse: bool = False) -> Floats:
        return (self.matrix[:, nodes].T if reverse else self.matrix[nodes]).toarray(order="C")


class AcrossRelations:
    """A directed relation within one type has a second column for its links turned round, so inverses are learned."""

    def __init__(self, data: Dataset, members: Sequence[Relation]) -> None:
        self.members, self.shape = list(members), data.shape(members[0])
        columns = [pair_keys(*data.links[member].both_ways()[:2]) for member in members]
        for member in members:
            if member.within_type and (links := data.links[member]).directed:
                columns.append(pair_keys(links.target, links.source))
        keys, rows = np.unique(np.concatenate(columns), return_inverse=True)
        starts = np.cumsum([0, *map(len, columns)])
        matrix = sp.csc_matrix((np.ones(len(rows), np.float32), rows, starts), (len(keys), len(columns)))
        self.pairs, self.model = key_pairs(keys), ease(matrix.tocsr(), RIDGE)

    def scores(self, relation: Relation) -> SparseScores:
        values = self.model.rows(np.array([self.members.index(relation)]), reverse=True)[0]
        return SparseScores(sp.csr_matrix((values, self.pairs), self.shape))
