"""What each reason of each block adds to a pair's score, measured by taking its columns away."""

from collections import defaultdict

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints, key_pairs, pair_keys
from dgl_hvgae.graph.paths import Path, backwards
from dgl_hvgae.models.evidence.blocks.base import Reason
from dgl_hvgae.models.evidence.blocks.degrees import NUMBERS_OF_LINKS
from dgl_hvgae.models.evidence.features import PairEvidence
from dgl_hvgae.models.evidence.reranker import Reranker
from dgl_hvgae.scoring.scorer import Attribution, typical_targets


def attribute(evidence: PairEvidence, reranker: Reranker, source: Ints, target: Ints) -> Attribution:
    """An undirected pair's score is the mean of its two directions, and so are its effects."""
    data, cold_start = evidence.graph.data, evidence.cold_start
    typical = typical_targets(data, evidence.relation)
    directions = (False, True) if evidence.is_two_way and not reranker.from_query else (False,)
    is_cold = cold_start.applies(source, target)
    effects: dict[str | Path, Floats] = defaultdict(lambda: np.zeros(len(source), np.float32))
    path_weights: dict[Path, Floats] = defaultdict(lambda: np.zeros(len(source), np.float32))
    for turned in directions:
        ends = (target, source) if turned else (source, target)
        for (title, paths), values in _effects(evidence, reranker, *ends, typical).items():
            values = values * ~is_cold / len(directions)
            effects[backwards(title) if turned and not isinstance(title, str) else title] += values
            for path in paths:
                path_weights[backwards(path) if turned else path] += values
    if is_cold.any():
        popularity = cold_start.log_popularity[1]
        effects[NUMBERS_OF_LINKS.title] += is_cold * (popularity[target] - np.median(popularity[typical]))
    return Attribution(dict(effects), dict(path_weights))


def _effects(
    evidence: PairEvidence, reranker: Reranker, source: Ints, target: Ints, typical: Ints
) -> dict[Reason, Floats]:
    """Reasons overlap, so one's effect is the mean of what it adds to all the others and what it adds to none."""
    actual, baseline = _features(evidence, source, target, typical)
    full, empty, differs = reranker(actual), reranker(baseline), (actual != baseline).numpy()
    by_reason = defaultdict(list)
    for position, column in enumerate(evidence.spec.columns):
        by_reason[column.reason].append(position)
    effects = {}
    for reason, columns in by_reason.items():
        rows = np.flatnonzero(differs[:, columns].any(axis=1))
        if len(rows):
            without, alone = actual[rows], baseline[rows]
            without[:, columns], alone[:, columns] = alone[:, columns], without[:, columns]
            effects[reason] = np.zeros(len(source), np.float32)
            effects[reason][rows] = ((full[rows] - reranker(without) + reranker(alone) - empty[rows]) / 2).numpy()
    return effects


def _features(evidence: PairEvidence, source: Ints, target: Ints, typical: Ints) -> tuple[torch.Tensor, torch.Tensor]:
    """Each pair's features, and their medians over the `typical` targets of the same source."""
    nodes, row = np.unique(source, return_inverse=True)
    references = pair_keys(nodes[:, None], typical)
    keys, positions = np.unique(np.append(pair_keys(source, target), references), return_inverse=True)
    features = evidence.features(evidence.pairs(*key_pairs(keys)))
    medians = features[positions[len(source) :]].unflatten(0, references.shape).median(dim=1).values
    return features[positions[: len(source)]], medians[row]
