"""AUC and AP: how well scores tell test links from each kind of negative."""

import sys
from collections.abc import Sequence

import numpy as np

from dgl_hvgae.evaluation.negatives import Negatives
from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.links import Part
from dgl_hvgae.graph.negatives import Pairs
from dgl_hvgae.graph.schema import Relation, relation_labels
from dgl_hvgae.scoring.metrics import auc_and_ap
from dgl_hvgae.scoring.queries import HeldOut
from dgl_hvgae.scoring.scorer import Scorer, finite

PAIR_SOURCES_PER_RANKED = 2  # negatives bring sources of their values
BinaryMetrics = dict[str, dict[str, float | None]]  # `auc` and `ap` by kind of negative, or by relation


class PairTest:
    """One relation's test links and their negatives, cut down to a sample of sources where there are many."""

    def __init__(self, negatives: Negatives, relation: Relation, kinds: Sequence[str]) -> None:
        held, self.relation, self.kinds = negatives.held, relation, kinds
        links = held.links(relation)
        source, target = links.select(held.without_returns(relation, *links.ends())).ends()
        if not links.directed:  # stored with the lower row first, which no negative is
            turn = held.rng("ends", relation).random(len(source)) < 0.5
            source, target = np.where(turn, target, source), np.where(turn, source, target)
        typed = negatives.typed(relation)
        queries = np.unique(np.concatenate([source, typed[0], links.known_negatives().source]))
        queries = held.sample(relation, queries, PAIR_SOURCES_PER_RANKED * held.most_sources(relation))
        chosen, typed_chosen = np.isin(source, queries), np.isin(typed[0], queries)
        self.links = source[chosen], target[chosen]

        self._pairs: dict[str, Pairs] = {"typed": (typed[0][typed_chosen], typed[1][typed_chosen])}
        self._mistyped: dict[tuple[str, str], Pairs] = {}
        if "degree" in kinds:
            self._pairs["degree"] = negatives.degree(relation, *self.links)
        if "hard" in kinds:
            self._pairs["hard"] = negatives.hard(relation, *self.links)
        if "known" in kinds:
            negatives_source, negatives_target = links.known_negatives().ends()
            is_chosen = np.isin(negatives_source, queries)
            self._pairs["known"] = negatives_source[is_chosen], negatives_target[is_chosen]
        if "any" in kinds:
            self._mistyped = negatives.any(relation, int(chosen.sum()))
            none = (source[:0], target[:0])
            forward = self._mistyped.pop(relation.ends(), none)
            backward = self._mistyped.pop(relation.ends(reverse=True), none)
            self._pairs["any"] = np.append(forward[0], backward[1]), np.append(forward[1], backward[0])

    def measure(self, scorer: Scorer) -> BinaryMetrics:
        groups = [self.links, *(self._pairs[kind] for kind in self.kinds)]
        source, target = (np.concatenate(ends) for ends in zip(*groups, strict=True))
        scores = scorer.pairs(self.relation, source, target)  # one call: a model may pay for each distinct source
        positive, *negative = np.split(scores, np.cumsum([len(group[0]) for group in groups[:-1]]))
        by_kind: dict[str, Floats] = dict(zip(self.kinds, negative, strict=True))
        for (source_type, target_type), (source, target) in self._mistyped.items():
            by_kind["any"] = np.append(by_kind["any"], scorer.mistyped_pairs(source_type, source, target_type, target))
        finite(self.relation, positive)
        return {kind: auc_and_ap(positive, finite(self.relation, values)) for kind, values in by_kind.items()}


def binary_metrics(data: Dataset, scorer: Scorer, negatives: str = "typed", part: Part = Part.TEST) -> BinaryMetrics:
    """`auc` and `ap` alone, by relation label, on every link of one side of the split."""
    sampler = Negatives(HeldOut(data, part, most_sources=sys.maxsize))
    labels = relation_labels(data.links)
    return {
        labels[target]: PairTest(sampler, target, [negatives]).measure(scorer)[negatives]
        for target in sampler.held.relations()
    }
