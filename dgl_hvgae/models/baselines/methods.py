"""Simple methods of link prediction. Each sees one relation's links, and gives matrices whose product is the scores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.graph.arrays import Features, Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.folds import warm_links
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.fold_in import ease_row
from dgl_hvgae.models.linear import LinearModel, ease
from dgl_hvgae.scoring.product import Factors, scaled_rows, unit_rows
from dgl_hvgae.training.memory import Memory

MOST_EASE_NODES = 4000  # on the smaller end, for `eval`; the solve is cubic in it
MOST_ALS_TUNING_LINKS = 5_000_000
ALS_FACTORS, ALS_PENALTY, ALS_ITERATIONS, ALS_UPDATES = 64, 10.0, 6, 3
LEVELS_PER_DOUBLING, LEVELS, LEVEL_PRIOR_LINKS = 2, 64, 5

FoldIn = Callable[[sp.csr_matrix], Features]


class Method:
    """A method with at most one setting, which is tuned on validation links unless the user gives it as `option`."""

    title: ClassVar[str]
    option: ClassVar[str | None] = None
    by_target: ClassVar[bool] = False  # whether its weights have a row for each target

    def choices(self, data: Dataset, relation: Relation) -> Sequence[Any]:
        """The values of the setting to try, the usual one first."""
        return [None]

    def is_compared(self, data: Dataset, relation: Relation) -> bool:
        """Whether `eval` sets it beside the model."""
        return bool(self.choices(data, relation))

    def fit(self, task: Task, relation: Relation, setting: Any) -> Floats:
        """The weights that it stores. Most methods have none, and read everything from the graph that they score."""
        return np.empty(0, np.float32)

    def factors(self, data: Dataset, relation: Relation, setting: Any, weights: Floats) -> Factors:
        raise NotImplementedError

    def fold_in(self, factors: Factors, setting: Any) -> FoldIn | None:
        """A function from a new source's links (1, targets) to its row of the first factor, if the method has one."""
        return None


class Popularity(Method):
    """The target's degree. The source's degree, plus one, matters only between sources, as in AUC."""

    title = "popularity"

    def factors(self, data: Dataset, relation: Relation, setting: None, weights: Floats) -> Factors:
        links = interactions(data, relation)
        return [1 + links.getnnz(axis=1)[:, None], links.getnnz(axis=0)[None, :]]

    def fold_in(self, factors: Factors, setting: None) -> FoldIn:
        return lambda links: np.full((1, 1), 1 + links.nnz)


class LearnedDegrees(Method):
    """The rate at which validation links reach nodes of each degree, at the one end times the other.

    Unlike popularity, it learns what a split gives away, such as that a node with no training link has a held-out one.
    """

    title = "a model of the two degrees alone"

    def fit(self, task: Task, relation: Relation, setting: None) -> Floats:
        links = task.validation[relation]
        warm = warm_links(task.data, {relation: links})[relation]
        links = warm if len(warm) and relation not in task.by_time else links
        ratios = []
        for end, (level, size) in zip(links.both_ways(), self._levels(task.data, relation), strict=False):
            found, expected = np.bincount(level[end], None, LEVELS), np.bincount(level, size / size.sum(), LEVELS)
            ratios.append((found + LEVEL_PRIOR_LINKS) / (len(end) * expected + LEVEL_PRIOR_LINKS))
        return np.array(ratios, np.float32)

    def factors(self, data: Dataset, relation: Relation, setting: None, weights: Floats) -> Factors:
        ends = zip(weights, self._levels(data, relation), strict=True)
        source, target = (ratios[level] * size for ratios, (level, size) in ends)
        return [source[:, None], target[None, :]]

    def _levels(self, data: Dataset, relation: Relation) -> list[tuple[Ints, Ints]]:
        """For each end, every node's band of degrees and 1 + its degree. Cold nodes have the band 0 to themselves."""
        ends = zip(relation.ends(), data.links[relation].degrees(data.shape(relation)), strict=True)
        return [
            (data.is_warm(node_type) * (1 + LEVELS_PER_DOUBLING * np.log2(1 + degree)).astype(int), 1 + degree)
            for node_type, degree in ends
        ]


class RP3Beta(Method):
    """A three-step walk's probability, over the target's degree to the power β (Paudel et al., 2016)."""

    title, option = "a random walk (RP3β)", "beta"

    def choices(self, data: Dataset, relation: Relation) -> Sequence[float]:
        return 0.3, 0.0, 0.6

    def factors(self, data: Dataset, relation: Relation, setting: float, weights: Floats) -> Factors:
        links = interactions(data, relation)
        target_degree = links.getnnz(axis=0)
        forth, back = scaled_rows(links, links.getnnz(axis=1)), scaled_rows(links.T, target_degree)
        return [forth, back, scaled_rows(forth.T, np.power(target_degree, setting)).T]

    def fold_in(self, factors: Factors, setting: float) -> FoldIn:
        # The new source takes its share of the walks that leave each of its targets.
        degrees = np.bincount(sp.csr_matrix(factors[0]).indices, minlength=factors[0].shape[1])

        def row(links: sp.csr_matrix) -> sp.csr_matrix:
            shares = degrees[links.indices] / (1 + degrees[links.indices])
            return sp.csr_matrix((shares / max(links.nnz, 1), links.indices, links.indptr), links.shape)

        return row


class Ease(Method):
    """The linear auto-encoder of Steck (2019), solved exactly on the smaller end."""

    title, option = "a linear model (EASE)", "penalty"

    def choices(self, data: Dataset, relation: Relation) -> Sequence[float]:
        return 80.0, 5.0, 20.0, 320.0

    def is_compared(self, data: Dataset, relation: Relation) -> bool:
        return min(data.shape(relation)) <= MOST_EASE_NODES

    def factors(self, data: Dataset, relation: Relation, setting: float, weights: Floats) -> Factors:
        needed = 24 * min(data.shape(relation)) ** 2
        Memory.of(torch.device("cpu")).require(needed, f"EASE on '{relation}'", "Try --model als or --model rp3beta.")
        source, target = ease(interactions(data, relation), setting).factors
        return [source, target.T]

    def fold_in(self, factors: Factors, setting: float) -> FoldIn:
        links = next(factor for factor in factors if isinstance(factor, sp.spmatrix))
        model = LinearModel((factors[0], factors[1].T))
        return partial(ease_row, model, penalty=setting, degrees=links.getnnz(axis=0))


class Als(Method):
    """Matrix factorisation for implicit feedback (Hu, Koren and Volinsky, 2008), by the `implicit` library.

    It stores the targets' factors. To score a graph it starts from those, so that it sees that graph's links.
    """

    title, option, by_target = "matrix factorisation (ALS)", "confidence", True

    def choices(self, data: Dataset, relation: Relation) -> Sequence[float]:
        return (100.0, 10.0) if len(data.links[relation]) <= MOST_ALS_TUNING_LINKS else (100.0,)

    def is_compared(self, data: Dataset, relation: Relation) -> bool:
        return not Ease().is_compared(data, relation)

    def fit(self, task: Task, relation: Relation, setting: float) -> Floats:
        return self._solved(task.data, relation, setting, None).item_factors

    def factors(self, data: Dataset, relation: Relation, setting: float, weights: Floats) -> Factors:
        model = self._solved(data, relation, setting, weights)
        return [model.user_factors, model.item_factors.T]

    def fold_in(self, factors: Factors, setting: float) -> FoldIn:
        targets = np.asarray(factors[1]).T
        gram = targets.T @ targets + ALS_PENALTY * np.eye(ALS_FACTORS)

        def row(links: sp.csr_matrix) -> Floats:
            liked = targets[links.indices]
            return np.linalg.solve(gram + (setting - 1) * liked.T @ liked, setting * liked.sum(axis=0))[None]

        return row

    def _solved(self, data: Dataset, relation: Relation, confidence: float, start: Floats | None) -> Any:
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        iterations, threads = ALS_ITERATIONS if start is None else ALS_UPDATES, torch.get_num_threads()
        with threadpool_limits(1, "blas"):  # implicit runs its own threads
            model = AlternatingLeastSquares(
                ALS_FACTORS, ALS_PENALTY, alpha=confidence, iterations=iterations, random_state=0, num_threads=threads
            )
            if start is not None:
                model.item_factors = np.array(start)
                model.user_factors = np.zeros((data.shape(relation)[0], ALS_FACTORS), np.float32)
            model.fit(interactions(data, relation), show_progress=False)
        return model


class AttributeCosine(Method):
    """The cosine of both ends' attributes, or of one end's with the mean of the other's neighbours."""

    title = "similar attributes (cosine)"

    def choices(self, data: Dataset, relation: Relation) -> Sequence[str]:
        source, target = (data.features(node_type) for node_type in relation.ends())
        possible = {
            "both": source is not None and target is not None and source.shape[1] == target.shape[1],
            "target": target is not None,
            "source": source is not None and not relation.within_type,
        }
        return [name for name, holds in possible.items() if holds]

    def factors(self, data: Dataset, relation: Relation, setting: str, weights: Floats) -> Factors:
        source, target = (data.features(node_type) for node_type in relation.ends())
        if setting == "target":
            source = interactions(data, relation) @ unit_rows(target)
        elif setting == "source":
            target = interactions(data, relation).T @ unit_rows(source)
        return [unit_rows(source), unit_rows(target).T]


METHODS: dict[str, Method] = {
    "popularity": Popularity(),
    "degrees": LearnedDegrees(),
    "rp3beta": RP3Beta(),
    "ease": Ease(),
    "als": Als(),
    "cosine": AttributeCosine(),
}


def interactions(data: Dataset, relation: Relation) -> sp.csr_matrix:
    """The 0/1 matrix of the relation's links.

    Within one type it is symmetric and has loops, so that three steps along it also find common neighbours.
    """
    links = data.adjacency(relation)
    if relation.within_type:
        links = (links + links.T + sp.identity(links.shape[0], np.float32)).sign().tocsr()
    return links
