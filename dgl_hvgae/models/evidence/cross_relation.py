"""Within a bundle, what the other relations say about one of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.arrays import Arrays, Floats, Ints, key_pairs, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.packing import pack, unpack
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.linear import LinearModel, ease, ease_penalty, kernel_blend

RIDGE = 0.1  # times the mean size of a relation


class SparseScores(NamedTuple):
    matrix: sp.csr_matrix

    def rows(self, nodes: Ints, reverse: bool = False) -> Floats:
        return (self.matrix[:, nodes].T if reverse else self.matrix[nodes]).toarray(order="C")


class CrossRelationModels:
    """Linear models of a whole bundle. Within one type, a directed relation also counts turned round."""

    def __init__(self, data: Dataset, members: Sequence[Relation]) -> None:
        self.members, self.shape = list(members), data.shape(members[0])
        self.links = [data.links[member].both_ways()[:2] for member in members]
        for member in members:
            if member.within_type and (links := data.links[member]).directed:
                self.links.append((links.target, links.source))

    def of_pairs(self, relation: Relation, pair_model: Arrays) -> SparseScores:
        """From the pair's other relations."""
        pairs, factors = unpack(pair_model)
        values = LinearModel(factors).rows(np.array([self.members.index(relation)]), reverse=True)[0]
        return SparseScores(sp.csr_matrix((values, pairs), self.shape))

    def pair_model(self) -> Arrays:
        """The linked pairs, and EASE on the matrix of those by relations."""
        keys, rows = np.unique(np.concatenate([pair_keys(*ends) for ends in self.links]), return_inverse=True)
        starts = np.cumsum([0, *(len(source) for source, _ in self.links)])
        matrix = sp.csc_matrix((np.ones(len(rows), np.float32), rows, starts), (len(keys), len(self.links))).tocsr()
        return pack([key_pairs(keys), ease(matrix, ease_penalty(matrix, RIDGE)).factors])

    def node_blend(self) -> Floats:
        """Each node of the smaller end as a blend of those that have the same neighbours by the same relations."""
        smaller = int(self.shape[0] > self.shape[1])
        nodes = np.concatenate([ends[smaller] for ends in self.links])
        traits = [pair_keys(np.full(len(ends[0]), at), ends[1 - smaller]) for at, ends in enumerate(self.links)]
        kinds, rows = np.unique(np.concatenate(traits), return_inverse=True)
        entries = np.ones(len(rows), np.float32), (rows, nodes)
        return kernel_blend(sp.csr_matrix(entries, (len(kinds), self.shape[smaller])))
