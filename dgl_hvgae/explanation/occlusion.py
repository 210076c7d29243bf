"""For a model that reads no paths: what each end's links add to a score, measured by taking them away."""

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.base import Model
from dgl_hvgae.scoring.scorer import typical_targets

MOST_LINK_GROUPS = 6  # each costs a pass of the encoder


def link_effects(model: Model, data: Dataset, relation: Relation, source: int, target: int) -> dict[str, float]:
    """The effects of each end's links by relation, and what the two nodes say with no links at all."""
    targets = np.append(target, typical_targets(data, relation))

    def scores(removed: dict[Relation, Mask]) -> Floats:
        scorer = model.scorer(data.keeping({other: ~mask for other, mask in removed.items()}))
        return scorer.pairs(relation, np.full(len(targets), source), targets)

    groups: dict[tuple[str, Relation], Mask] = {}
    everything: dict[Relation, Mask] = {}
    for end, node_type, row in zip(("source", "target"), relation.ends(), (source, target), strict=True):
        for other, links in data.links.items():
            touches = (other.source_type == node_type) & (links.source == row)
            touches |= (other.target_type == node_type) & (links.target == row)
            if touches.any():
                groups[end, other] = touches
                everything[other] = everything.get(other, False) | touches
    full, bare = scores({})[0], scores(everything)
    effects = {"the two nodes' own attributes or vectors": float(bare[0] - np.median(bare[1:]))}
    for end, other in sorted(groups, key=lambda key: -groups[key].sum())[:MOST_LINK_GROUPS]:
        name = f"the {end}'s links in {other.name}"
        effects[name] = effects.get(name, 0) + float(full - scores({other: groups[end, other]})[0])
    return effects
