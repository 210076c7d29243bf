"""Node classification by logistic regression on fixed vectors, in cross-validation."""

import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils.extmath import row_norms
from threadpoolctl import threadpool_limits

from dgl_hvgae.graph.arrays import Features, Ints, Mask

FOLDS = 5
INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)  # scikit-learn's C, for vectors of mean square length 1


def stratified_folds(classes: Ints, rng: np.random.Generator) -> Ints:
    """(N,) each node's fold. A class is dealt out evenly, however few members it has."""
    order = np.lexsort((rng.permutation(len(classes)), classes))
    return np.argsort(order) % FOLDS


def probe_predictions(vectors: Features, classes: Ints, folds: Ints) -> Ints:
    """(N,) each node's class, as predicted by a classifier that has not seen the labels of its fold."""
    predicted = np.empty_like(classes)
    for fold in range(FOLDS):
        predicted[folds == fold] = probe(vectors, classes, folds == fold, folds == (fold + 1) % FOLDS)
    return predicted


def probe(vectors: Features, classes: Ints, is_test: Mask, is_validation: Mask) -> Ints:
    """The predicted classes of the test rows of `vectors`, which is (N, D).

    The validation rows choose the penalty, and the classifier is then fitted on all but the test rows.
    """
    vectors = _scaled(vectors)

    def predict(penalty: float, is_training: Mask, is_asked: Mask) -> Ints:
        known = classes[is_training]
        if np.all(known == known[0]):
            return np.full(is_asked.sum(), known[0])
        return LogisticRegression(C=penalty).fit(vectors[is_training], known).predict(vectors[is_asked])

    with warnings.catch_warnings(), threadpool_limits(1):  # threads cost more than they save on such small products
        warnings.simplefilter("ignore", ConvergenceWarning)  # the weakest penalty need not converge to be judged
        right = [
            np.sum(predict(penalty, ~is_test & ~is_validation, is_validation) == classes[is_validation])
            for penalty in INVERSE_PENALTIES
        ]
        return predict(INVERSE_PENALTIES[np.argmax(right)], ~is_test, is_test)


def f1_scores(classes: Ints, predicted: Ints) -> dict[str, float]:
    """Macro-F1 is the mean of 2·TP / (2·TP + FP + FN) over the classes that occur, and micro-F1 is the accuracy."""
    sizes = np.bincount(np.concatenate([classes, predicted]))
    right = np.bincount(classes[classes == predicted], minlength=len(sizes))
    return {
        "macro_f1": float(np.mean(2 * right[sizes > 0] / sizes[sizes > 0])),
        "micro_f1": float(right.sum() / len(classes)),
    }


def _scaled(vectors: Features) -> Features:
    """Columns on one scale, and rows of mean square length 1, so that one list of penalties suits any input."""
    scaler = MaxAbsScaler() if sp.issparse(vectors) else StandardScaler()
    vectors = scaler.fit_transform(vectors)
    return vectors / (float(np.sqrt(row_norms(vectors, squared=True).mean())) or 1.0)
