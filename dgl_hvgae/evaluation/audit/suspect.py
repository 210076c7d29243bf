"""One target under audit, and the test that most checks share: does a simple rule name its test links?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.forecast.hindsight import find_later_attributes
from dgl_hvgae.models.forecast.later_attributes import LaterAttribute
from dgl_hvgae.scoring.queries import Queries

FEWEST_CASES = 5  # fewer may be chance
# A rule that is right this often is no longer evidence, but the answer.
LEAK_PRECISION = 0.8
LEAK_COVERAGE = 0.1
MOST_PRODUCT_CELLS = 1 << 25  # a rule that names more pairs than this is too loose to be worth forming


@dataclass(frozen=True, eq=False)
class Suspect:
    data: Dataset
    queries: Queries
    labels: Mapping[Relation, str]

    @property
    def relation(self) -> Relation:
        return self.queries.relation

    @property
    def label(self) -> str:
        return self.labels[self.relation]

    @cached_property
    def later_attributes(self) -> list[LaterAttribute]:
        """Those that hold news of the test period. Only a target that is split by time has any."""
        split = self.data.split
        if split is None or split.cutoffs is None or self.relation not in split.by_time:
            return []
        return find_later_attributes(self.data, self.relation, split.cutoffs[1])

    def ends(self) -> list[tuple[str, str, bool]]:
        """(type, the other end's type, whether it is the target end), once for a relation within one type."""
        sides = (False,) if self.relation.within_type else (False, True)
        return [(*self.relation.ends(reverse), reverse) for reverse in sides]

    def given_away(
        self,
        left: sp.csr_matrix,
        right: sp.csr_matrix,
        precision: float = LEAK_PRECISION,
        coverage: float = LEAK_COVERAGE,
    ) -> float:
        """The share of test links that `left @ right` (sources by targets) names, or 0 if that is no leak."""
        named = bounded_product(left[self.queries.nodes], right)
        if named is None:
            return 0.0
        query, target = (named.astype(bool) > self.queries.exclude).nonzero()
        hits = np.count_nonzero(self.queries.is_answer(query, target))
        share = hits / len(self.queries.answer)
        return share if hits >= max(FEWEST_CASES, precision * len(query)) and share >= coverage else 0.0


def bounded_product(left: sp.csr_matrix, right: sp.csr_matrix) -> sp.csr_matrix | None:
    left, right = left.tocsr(), right.tocsr()
    cells = min(np.diff(right.indptr)[left.indices].sum(dtype=np.int64), left.shape[0] * right.shape[1])
    return left @ right if cells <= MOST_PRODUCT_CELLS else None


def links_from(data: Dataset, relation: Relation, reverse: bool) -> sp.csr_matrix:
    """Asking nodes by their neighbours, 0 or 1; within one type, in both directions."""
    links = data.adjacency(relation)
    if relation.within_type:
        return links.maximum(links.T).tocsr()
    return links.T.tocsr() if reverse else links
