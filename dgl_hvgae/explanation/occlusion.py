"""What each kind of evidence adds to a score, measured by taking it away."""

import numpy as np
import torch

from dgl_hvgae.graph.arrays import Floats, Ints, Mask, key_pairs, pair_keys
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.base import Model
from dgl_hvgae.models.evidence import features
from dgl_hvgae.models.evidence.paths import Path, backwards
from dgl_hvgae.models.evidence.scorer import EvidenceScorer

TYPICAL_TARGETS = 15
MOST_LINK_GROUPS = 6  # each costs a pass of the encoder
LINEAR_MODELS, EMBEDDINGS = "linear models of the relation", "embeddings"
KIND_NAMES = {
    features.LINEAR: LINEAR_MODELS,
    features.ATTRIBUTES: "similar attributes",
    features.DEGREES: "numbers of links",
}

Effects = dict[Path | str, Floats]  # for each pair


def feature_effects(scorer: EvidenceScorer, relation: Relation, source: Ints, target: Ints) -> Effects:
    """For the default model. A pair with an end that has neither links nor attributes is scored by degree alone."""
    effects, data = _both_ways(scorer, relation, source, target), scorer.graph.data
    blank = np.flatnonzero(scorer.evidence(relation).has_blank_end(source, target))
    if len(blank):
        for values in effects.values():
            values[blank] = 0
        rivals = np.column_stack([target[blank], np.tile(_ordinary_targets(data, relation), (len(blank), 1))])
        scores = scorer.pairs(relation, source[blank].repeat(rivals.shape[1]), rivals.ravel()).reshape(rivals.shape)
        by_degree = effects.setdefault(KIND_NAMES[features.DEGREES], np.zeros(len(source), np.float32))
        by_degree[blank] = scores[:, 0] - np.median(scores[:, 1:], axis=1)
    return effects


def _both_ways(scorer: EvidenceScorer, relation: Relation, source: Ints, target: Ints) -> Effects:
    """An undirected pair's score is the mean of its two directions, and so are its effects."""
    effects = _one_way(scorer, relation, source, target)
    if scorer.graph.data.links[relation].directed:
        return effects
    for kind, values in _one_way(scorer, relation, target, source).items():
        turned = kind if isinstance(kind, str) else backwards(kind)
        effects[turned] = effects.get(turned, 0) + values
    return {kind: values / 2 for kind, values in effects.items()}


def _one_way(scorer: EvidenceScorer, relation: Relation, source: Ints, target: Ints) -> Effects:
    """Kinds overlap, so one's effect is the mean of what it adds to all the others and what it adds to none."""

    def decode(inputs: torch.Tensor) -> Floats:
        return scorer.decode(relation, inputs[:, :-1], inputs[:, -1].numpy())

    evidence = scorer.evidence(relation)
    actual, typical = _decoder_inputs(scorer, relation, source, target)
    full, empty, differs = decode(actual), decode(typical), (actual != typical).numpy()
    columns: dict[Path | str, list[int]] = {EMBEDDINGS: [-1]}
    for column, kind in enumerate(evidence.layout.kinds.tolist()):
        name = evidence.recipe.paths[kind] if kind >= 0 else KIND_NAMES.get(kind, "other evidence")
        columns.setdefault(name, []).append(column)
    effects: Effects = {}
    for name, own in columns.items():
        rows = np.flatnonzero(differs[:, own].any(axis=1))
        if len(rows):
            without, alone = actual[rows], typical[rows]
            without[:, own], alone[:, own] = alone[:, own], without[:, own]
            effects[name] = np.zeros(len(source), np.float32)
            effects[name][rows] = (full[rows] - decode(without) + decode(alone) - empty[rows]) / 2
    return effects


def _decoder_inputs(
    scorer: EvidenceScorer, relation: Relation, source: Ints, target: Ints
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each pair's features and latent score, and their medians over ordinary targets of the same source."""
    nodes, asker = np.unique(source, return_inverse=True)
    ordinary = pair_keys(nodes[:, None], _ordinary_targets(scorer.graph.data, relation))
    keys, positions = np.unique(np.append(pair_keys(source, target), ordinary), return_inverse=True)
    inputs = scorer.evidence(relation).features_and_latent(*key_pairs(keys), scorer.latent)
    medians = inputs[positions[len(source) :]].unflatten(0, ordinary.shape).median(dim=1).values
    return inputs[positions[: len(source)]], medians[asker]


def _ordinary_targets(data: Dataset, relation: Relation) -> Ints:
    """At even steps from the fewest links to the most."""
    order = np.argsort(data.degree(relation.target_type), kind="stable")
    return order[(2 * np.arange(TYPICAL_TARGETS) + 1) * len(order) // (2 * TYPICAL_TARGETS)]


def link_effects(model: Model, data: Dataset, relation: Relation, source: int, target: int) -> dict[str, float]:
    """For any model: each end's links by relation, and what the two nodes say with no links at all."""
    targets = np.append(target, _ordinary_targets(data, relation))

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
