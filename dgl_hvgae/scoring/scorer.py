"""What evaluation and prediction ask of a model, once it has seen a graph."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.errors import TrainingError
from dgl_hvgae.graph.arrays import Floats, Index, Ints, slices
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.paths import Path
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.kernels.top_k import best_in_rows

BLOCK_CELLS = 1 << 23  # scores held at once, whatever the number of candidates
TYPICAL_TARGETS = 15
IMPOSSIBLE = np.float32(-1e30)


class Attribution(NamedTuple):
    """Why n pairs score as they do. Every value is (n,)."""

    effects: dict[str | Path, Floats]  # what each kind of evidence adds, beside a typical target of the same source
    path_weights: dict[Path, Floats]  # how much the walks along each typed path matter


class ScoredPath(NamedTuple):
    """A path from a pair's source to its target. A plain tuple of the two fields will do."""

    weight: float
    steps: tuple[tuple[Relation, bool, int], ...]  # the relation, whether it is walked in reverse, and the row reached


class Scorer(ABC):
    """Scores node rows of one graph. Higher is likelier, and a pair has one score, unless `scores_from_query`.

    With `reverse`, `nodes` are of the relation's target type and the candidates are its sources.
    `exclude` has a row for each of `nodes` and a column for each candidate.
    """

    @abstractmethod
    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        """(n,) float32."""

    @abstractmethod
    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        """(nodes, candidates) float32 in the order of the model's ranking, and -inf where excluded.

        A model that re-ranks a shortlist gives `pairs` scores there, and lower stand-ins that only keep the order
        for the rest. Callers bound the size with `blocks`.
        """

    def top_k(
        self, relation: Relation, nodes: Ints, k: int, exclude: sp.csr_matrix, reverse: bool = False
    ) -> tuple[Ints, Floats]:
        """The best candidates and their `pairs` scores, both (nodes, k), padded with -1 and -inf.

        The list for a smaller `k` is always the head of the list for a larger one.
        """
        found = [
            best_in_rows(_numbers(relation, self.rows(relation, nodes[block], exclude[block], reverse)), k)
            for block in blocks(len(nodes), exclude.shape[1])
        ]
        return np.concatenate([best for best, _ in found]), np.concatenate([scores for _, scores in found])

    def index(self) -> Index:
        """What it works out from the graph before its first answer. A run stores this, for `Model.indexed_scorer`."""
        return {}

    def for_visitor(self, visitor: Visitor) -> "Scorer | None":
        """A scorer whose only source is `visitor`, under the row `VISITOR`. It takes no work that follows the graph.

        None if the model cannot fold this one in. It is then added to a copy of the graph, which is scored again.
        """
        return None

    def scores_from_query(self, relation: Relation) -> bool:
        """Whether a score is worked out from the end that asks.

        Then `rows` and `top_k` with `reverse` give the scores of `pairs_from_target`, which are on the scale of
        `pairs` but not equal to them, and which get a calibration of their own.
        """
        return False

    def pairs_from_target(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        """(n,) float32: the score of each source in its target's list."""
        return self.pairs(relation, source, target)

    def candidate_scores(self, relation: Relation, nodes: Ints, candidates: Ints, reverse: bool) -> Floats:
        """(n,) float32: the score of each candidate in the list of its node."""
        if reverse:
            return self.pairs_from_target(relation, candidates, nodes)
        return self.pairs(relation, nodes, candidates)

    def paths(
        self, relation: Relation, source: Ints, target: Ints, count: int, allowed: Collection[Relation] | None
    ) -> Sequence[Sequence[ScoredPath]] | None:
        """For each of n pairs, up to `count` paths that carry its score, best first, along `allowed` relations only.

        None for a model that traces none. For a pair that gets no path, reasons come from a search of the graph.
        """
        return None

    def attribution(self, relation: Relation, source: Ints, target: Ints) -> Attribution | None:
        """None for a model that reads no paths."""
        return None

    def mistyped_pairs(self, source_type: str, source: Ints, target_type: str, target: Ints) -> Floats:
        """Scores of pairs whose types are not the relation's, which only any-pair negatives ask for."""
        return np.full(len(source), IMPOSSIBLE)


def typical_targets(data: Dataset, relation: Relation) -> Ints:
    """Targets at even steps from the fewest links to the most. An explanation sets a pair beside these."""
    order = np.argsort(data.degree(relation.target_type), kind="stable")
    return order[(2 * np.arange(TYPICAL_TARGETS) + 1) * len(order) // (2 * TYPICAL_TARGETS)]


def finite(relation: Relation, scores: Floats) -> Floats:
    """`scores`, unless one of them is NaN or infinite."""
    if not np.isfinite(scores).all():
        raise not_finite(relation)
    return scores


def not_finite(relation: Relation) -> TrainingError:
    return TrainingError(f"The model's scores for '{relation}' are not finite. Train the model again.")


def _numbers(relation: Relation, scores: Floats) -> Floats:
    """A NaN beats nothing, so it would shorten a list in silence."""
    finite(relation, scores.max(initial=0))
    return scores


def blocks(rows: int, columns: int) -> Iterator[slice]:
    """Slices of rows that each cover about `BLOCK_CELLS` scores. There is always at least one."""
    return slices(rows, max(1, BLOCK_CELLS // max(columns, 1)))


def without(scores: Floats, exclude: sp.csr_matrix) -> Floats:
    """`scores`, changed in place to -inf where excluded."""
    scores[np.repeat(np.arange(len(scores)), np.diff(exclude.indptr)), exclude.indices] = -np.inf
    return scores
