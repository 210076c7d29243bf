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
from dgl_hvgae.scoring.ranks import finite
from dgl_hvgae.scoring.scorer import Scorer

PAIR_SOURCES_PER_RANKED = 2  # negatives bring sources of their own
Separation = dict[str, dict[str, float | None]]  # `auc` and `ap` by kind of negative, or by relation


class PairTest:
    """One relation's test links and their negatives, cut down to a sample of sources where there are many."""

    def __init__(self, negatives: Negatives, relation: Relation, kinds: Sequence[str]) -> None:
        held, self.relation, self.kinds = negatives.held, relation, kinds
        links = held.links(relation)
        source, target = links.source, links.target
        if not links.directed:  # stored with the lower row first, which no negative is
            turn = held.rng("ends", relation).random(len(links)) < 0.5
            source, target = np.where(turn, target, source), np.where(turn, source, target)
        typed = negatives.typed(relation)
        asking = np.union1d(source, typed[0])
        asking = held.sample(relation, asking, PAIR_SOURCES_PER_RANKED * held.most_sources)
        chosen, typed_chosen = np.isin(source, asking), np.isin(typed[0], asking)
        self.links = source[chosen], target[chosen]

        self._pairs: dict[str, Pairs] = {"typed": (typed[0][typed_chosen], typed[1][typed_chosen])}
        self._mistyped: dict[tuple[str, str], Pairs] = {}
        if "degree" in kinds:
            self._pairs["degree"] = negatives.degree(relation, *self.links)
        if "hard" in kinds:
            self._pairs["hard"] = negatives.hard(relation, *self.links)
        if "any" in kinds:
            self._mistyped = negatives.any(relation, int(chosen.sum()))
            none = (source[:0], target[:0])
            forward = self._mistyped.pop(relation.ends(), none)
            backward = self._mistyped.pop(relation.ends(reverse=True), none)
            self._pairs["any"] = np.append(forward[0], backward[1]), np.append(forward[1], backward[0])

    def measure(self, scorer: Scorer) -> Separation:
        groups = [self.links, *(self._pairs[kind] for kind in self.kinds)]
        source, target = (np.concatenate(ends) for ends in zip(*groups, strict=True))
        scores = scorer.pairs(self.relation, source, target)  # one call: a model may pay for each distinct source
        positive, *negative = np.split(scores, np.cumsum([len(group[0]) for group in groups[:-1]]))
        by_kind: dict[str, Floats] = dict(zip(self.kinds, negative, strict=True))
        for (source_type, target_type), (source, target) in self._mistyped.items():
            by_kind["any"] = np.append(by_kind["any"], scorer.mistyped_pairs(source_type, source, target_type, target))
        finite(self.relation, positive)
        return {kind: auc_and_ap(positive, finite(self.relation, own)) for kind, own in by_kind.items()}


def separation(data: Dataset, scorer: Scorer, negatives: str = "typed", part: Part = Part.TEST) -> Separation:
    """`auc` and `ap` alone, by relation label, on every link of one side of the split."""
    drawer = Negatives(HeldOut(data, part, most_sources=sys.maxsize))
    labels = relation_labels(data.links)
    return {labels[target]: PairTest(drawer, target, [negatives]).measure(scorer)[negatives] for target in data.targets}
