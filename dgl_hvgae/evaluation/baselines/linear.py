"""Linear recommenders: EASE where its dense solve is affordable, and ALS elsewhere."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.evaluation.baselines.product import Factors, interactions, scaled_rows
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.scoring.scorer import blocks

MOST_EASE_NODES = 4000  # on the smaller side; the solve is cubic in it
EASE_PENALTIES = (80.0, 5.0, 20.0, 320.0)
MOST_SINGLE_CONDITION = 1e5
ALS_CONFIDENCES = (100.0, 10.0)
MOST_ALS_TUNING_LINKS = 5_000_000
ALS_FACTORS, ALS_PENALTY, ALS_ITERATIONS = 64, 10.0, 8


def ease_settings(data: Dataset, relation: Relation) -> Sequence[float]:
    return EASE_PENALTIES if min(data.shape(relation)) <= MOST_EASE_NODES else ()


def als_settings(data: Dataset, relation: Relation) -> Sequence[float]:
    if ease_settings(data, relation):
        return ()
    return ALS_CONFIDENCES if len(data.links[relation]) <= MOST_ALS_TUNING_LINKS else ALS_CONFIDENCES[:1]


def ease(data: Dataset, relation: Relation, penalty: float) -> Factors:
    """EASE (Steck, 2019): -X P / diag(P) for every unlinked pair, with P = (XᵀX + λI)⁻¹.

    With fewer sources than targets, K = (XXᵀ + λI)⁻¹ gives the same scores from a smaller solve, since
    X P = K X and λP = I - XᵀK X.
    """
    links = interactions(data, relation)
    if links.shape[1] <= links.shape[0]:
        inverse = _ridge_inverse(links.T @ links, penalty)
        return [links, inverse / -np.diag(inverse)]
    inverse, by_target = _ridge_inverse(links @ links.T, penalty), links.T.tocsr()
    parts = (by_target[block] for block in blocks(*by_target.shape))
    explained = np.concatenate([np.ravel(part.multiply(part @ inverse).sum(axis=1)) for part in parts])
    return [-inverse, scaled_rows(by_target, (1 - explained) / penalty).T]


def als(data: Dataset, relation: Relation, confidence: float) -> Factors:
    """Implicit-feedback matrix factorisation (Hu, Koren and Volinsky, 2008)."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # implicit runs its own threads
        model = AlternatingLeastSquares(
            ALS_FACTORS, ALS_PENALTY, alpha=confidence, iterations=ALS_ITERATIONS, random_state=0
        )
        model.fit(interactions(data, relation), show_progress=False)
    return [model.user_factors, model.item_factors.T]


def _ridge_inverse(gram: sp.spmatrix, penalty: float) -> Floats:
    from scipy.linalg import get_lapack_funcs

    # The largest row sum over the penalty bounds the condition number. Past this one, single precision is too coarse.
    is_tame = gram.sum(axis=1).max() < MOST_SINGLE_CONDITION * penalty
    matrix = gram.astype(np.float32 if is_tame else np.float64).toarray(order="F")
    matrix[np.diag_indices_from(matrix)] += penalty
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    upper = invert(factorise(matrix, overwrite_a=True)[0], overwrite_c=True)[0].astype(np.float32, copy=False)
    inverse = np.add(upper, upper.T, order="C")
    np.fill_diagonal(inverse, upper.diagonal())
    return inverse
