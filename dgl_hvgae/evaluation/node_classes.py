"""How well embeddings tell the classes of nodes: by a linear probe and by clustering, beside simple baselines."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation.formatting import LABEL_BASELINES, LABEL_METRICS
from dgl_hvgae.evaluation.linear_probe import FOLDS, f1_scores, probe_predictions, stratified_folds
from dgl_hvgae.evaluation.ranking import RESAMPLES, interval
from dgl_hvgae.graph.arrays import Features, Floats, Ints, seeded
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.labels import Labels, NodeLabels
from dgl_hvgae.models.base import Model

FEWEST_NODES = 2 * FOLDS
MOST_NODES = 20_000  # of one type; more are sampled
MOST_CLASSES = 1_000
K_MEANS_STARTS = 4


def score_labels(model: Model, data: Dataset, labels: Labels, seed: int) -> dict[str, Any]:
    """The `labels` of an `Evaluation`: figures for each node type, and their mean weighted by the labelled nodes."""
    supervised = _supervised_rows(model)
    unseen = {name: found.select(~np.isin(found.rows, supervised.get(name, ()))) for name, found in labels.items()}
    problems = {name: _problem(name, found, len(labels[name]) - len(found)) for name, found in unseen.items()}
    if all(problems.values()):
        raise InputError(next(iter(problems.values())))
    embeddings = model.embed(data)
    types = {
        name: {
            **_score_type(embeddings[name].mean, data.features(name), found, seeded(seed, "labels", name)),
            "supervised": len(labels[name]) - len(found),
        }
        for name, found in unseen.items()
        if not problems[name]
    }
    weights = [found["labelled"] for found in types.values()]
    means = {key: float(np.average([found[key] for found in types.values()], weights=weights)) for key in LABEL_METRICS}
    verdict = [problem or _verdict(name, types[name]) for name, problem in problems.items()]
    return {**means, "folds": FOLDS, "types": types, "verdict": verdict}


def _supervised_rows(model: Model) -> Mapping[str, Ints]:
    trained_with = getattr(model, "labels", None) or {}
    return {name: found.rows for name, found in trained_with.items()}


def _problem(node_type: str, labels: NodeLabels, supervised: int) -> str | None:
    count, start = len(np.unique(labels.classes)), f"The labels of '{node_type}' cannot be scored"
    if len(labels) < FEWEST_NODES and supervised:
        return (
            f"{start}: {supervised:,} of them supervised this run, which leaves {len(labels)}. "
            f"Give at least {FEWEST_NODES} labelled nodes that training has not seen."
        )
    if len(labels) < FEWEST_NODES:
        return f"{start}: that takes at least {FEWEST_NODES} labelled nodes, and there are {len(labels)}."
    if count < 2:
        return f"{start}: all {len(labels):,} nodes are in one class. Give nodes of another class too."
    if count > min(MOST_CLASSES, len(labels) // 2):
        return (
            f"{start}: {len(labels):,} nodes have {count:,} different labels. Give at most {MOST_CLASSES:,} classes, "
            "with two or more nodes to a class on average."
        )
    return None


def _score_type(
    embeddings: Floats, attributes: Features | None, labels: NodeLabels, rng: np.random.Generator
) -> dict[str, Any]:
    scored = labels.select(rng.permutation(len(labels)) < MOST_NODES)
    classes, folds, cluster_seed = scored.classes, stratified_folds(scored.classes, rng), int(rng.integers(2**31))
    predicted = {"majority": np.full(len(classes), np.bincount(classes).argmax())}
    clusters = {"majority": {"nmi": 0.0, "ari": 0.0}}
    for name, vectors in (("attributes", attributes), ("embeddings", embeddings)):
        if vectors is not None and vectors.shape[1]:
            predicted[name] = probe_predictions(vectors[scored.rows], classes, folds)
            clusters[name] = _cluster_scores(vectors[scored.rows], classes, cluster_seed)
    figures = {name: {**f1_scores(classes, predicted[name]), **clusters[name]} for name in predicted}
    baselines = {name: figures[name] for name in LABEL_BASELINES if name in figures}
    # Guessing by the classes' shares has a higher macro-F1 than the majority, so beating that alone shows nothing.
    metric = "macro_f1" if "attributes" in baselines and _beats_majority(baselines) else "micro_f1"
    best = "attributes" if metric == "macro_f1" else "majority"
    return {
        **figures["embeddings"],
        "labelled": len(labels),
        "nodes": len(scored),
        "classes": len(np.unique(classes)),
        "baselines": baselines,
        "lead": {
            "over": best,
            "metric": metric,
            "interval": _paired_interval(metric, classes, predicted["embeddings"], predicted[best], rng),
        },
    }


def _beats_majority(baselines: Mapping[str, Mapping[str, float]]) -> bool:
    return baselines["attributes"]["micro_f1"] > baselines["majority"]["micro_f1"]


def _cluster_scores(vectors: Features, classes: Ints, seed: int) -> dict[str, float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct vectors than classes; NMI shows it
        clusters = KMeans(len(np.unique(classes)), n_init=K_MEANS_STARTS, random_state=seed).fit_predict(vectors)
    return {
        "nmi": float(normalized_mutual_info_score(classes, clusters)),
        "ari": float(adjusted_rand_score(classes, clusters)),
    }


def _paired_interval(metric: str, classes: Ints, ours: Ints, theirs: Ints, rng: np.random.Generator) -> list[float]:
    """The bootstrap interval of the difference between two predictions, which meet the same resampled nodes."""
    resamples = (rng.integers(len(classes), size=len(classes)) for _ in range(RESAMPLES))
    gaps = [f1_scores(classes[at], ours[at])[metric] - f1_scores(classes[at], theirs[at])[metric] for at in resamples]
    return interval(np.array(gaps)).tolist()


def _verdict(node_type: str, figures: Mapping[str, Any]) -> str:
    over, metric, (low, high) = (figures["lead"][key] for key in ("over", "metric", "interval"))
    title, ours, theirs = LABEL_BASELINES[over], figures[metric], figures["baselines"][over][metric]
    if low > 0 or high < 0:
        outcome = f"the embeddings do {'better' if low > 0 else 'worse'} than {title}"
    else:
        outcome = f"there is no clear difference between the embeddings and {title}"
    return f"On the classes of '{node_type}', {outcome}: {LABEL_METRICS[metric]} is {ours:.3f} against {theirs:.3f}."
