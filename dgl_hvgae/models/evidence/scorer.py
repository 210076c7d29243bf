"""Scores of the default model: a screen over all candidates, and the decoder on the best of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp
import torch

from dgl_hvgae.errors import TrainingError
from dgl_hvgae.graph.arrays import Floats, Ints, key_pairs, pair_keys
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.kernels.top_k import best_in_rows
from dgl_hvgae.models.evidence.features import PairEvidence, runs
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.head import Head
from dgl_hvgae.scoring.inner_product import InnerProductScorer
from dgl_hvgae.scoring.scorer import Scorer, blocks, without

SHORTLIST = 100
PAIRS_AT_ONCE = 1 << 16
RELATIONS_KEPT = 4  # each holds its linear models


@dataclass(frozen=True, eq=False)
class EvidenceScorer(Scorer):
    graph: EvidenceGraph
    heads: Mapping[Relation, Head]
    latent: InnerProductScorer | None
    member: int | None = None  # one of the decoder's members, in place of their mean
    _evidence: dict[Relation, PairEvidence] = field(default_factory=dict)

    def evidence(self, relation: Relation) -> PairEvidence:
        if relation not in self._evidence:
            if len(self._evidence) >= RELATIONS_KEPT:
                del self._evidence[next(iter(self._evidence))]
            self._evidence[relation] = PairEvidence(self.graph, relation, self.heads[relation].recipe)
        return self._evidence[relation]

    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        keys, is_directed = pair_keys(source, target), self.graph.data.links[relation].directed
        keys, inverse = np.unique(
            keys if is_directed else np.append(keys, pair_keys(target, source)), return_inverse=True
        )
        source, target = key_pairs(keys)
        scores = np.empty(len(keys), np.float32)
        for chunk in _chunks(source):
            features = self.evidence(relation).features(source[chunk], target[chunk])
            scores[chunk] = self.decode(relation, features, self.latent_pairs(relation, source[chunk], target[chunk]))
        self._score_blank_ends(relation, source, target, scores)
        if not np.isfinite(scores).all():
            raise TrainingError(f"The scores of '{relation}' are not finite. Train the model again.")
        return scores[inverse].reshape(1 if is_directed else 2, -1).mean(axis=0)

    def latent_pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        return self.latent.pairs(relation, source, target) if self.latent else np.zeros(len(source), np.float32)

    @torch.no_grad()
    def decode(self, relation: Relation, features: torch.Tensor, latent: Floats) -> Floats:
        head = self.heads[relation]
        logits = torch.cat([head.decoder(part) for part in features.split(4096)])  # stays in the processor's cache
        evidence = logits.mean(-1) if self.member is None else logits[:, self.member]
        return (head.blend_terms(evidence, torch.from_numpy(latent)) @ head.blend).numpy()

    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        rows = self._screen(relation, nodes, exclude, reverse)
        best, screened = best_in_rows(rows, SHORTLIST)
        scores, found = self._rescored(relation, nodes, best, reverse), best >= 0
        lowest, cut = (np.where(found, values, 1e9).min(axis=1, keepdims=True) for values in (scores, screened))
        rows += lowest - cut - 1e-3
        rows[np.nonzero(found)[0], best[found]] = scores[found]
        return rows

    def top_k(
        self, relation: Relation, nodes: Ints, k: int, exclude: sp.csr_matrix, reverse: bool = False
    ) -> tuple[Ints, Floats]:
        def shortlist(block: slice) -> Ints:
            return best_in_rows(self._screen(relation, nodes[block], exclude[block], reverse), max(k, SHORTLIST))[0]

        parts = list(blocks(len(nodes), exclude.shape[1]))
        if reverse or not self.graph.data.links[relation].directed:
            # Rescoring walks from the shortlisted nodes, which the blocks share.
            best = np.concatenate([shortlist(block) for block in parts])
            scores = self._rescored(relation, nodes, best, reverse)
        else:
            done = [(own := shortlist(block), self._rescored(relation, nodes[block], own, False)) for block in parts]
            best, scores = (np.concatenate(column) for column in zip(*done, strict=True))
        order = np.lexsort((best, -scores))[:, :k]
        return np.take_along_axis(best, order, 1), np.take_along_axis(scores, order, 1)

    def _score_blank_ends(self, relation: Relation, source: Ints, target: Ints, scores: Floats) -> None:
        head, evidence = self.heads[relation], self.evidence(relation)
        blank, (sources, targets) = evidence.has_blank_end(source, target), evidence.ends
        lifts = head.lifts.numpy()
        lift = torch.from_numpy(sources.lift(lifts[0], source[blank]) + targets.lift(lifts[1], target[blank])).float()
        scores[blank] = (head.blend_terms(lift, torch.zeros_like(lift)) @ head.blend).numpy()

    def _screen(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool) -> Floats:
        head = self.heads[relation]
        rows = self.evidence(relation).screen(nodes, head.screen.numpy(), reverse)
        if self.latent:
            asking, answering = (torch.from_numpy(self.latent.embeddings[end]) for end in relation.ends(reverse))
            weight = max(float(head.blend[1] + head.blend[2] / 2), 0)
            torch.from_numpy(rows).addmm_(asking[nodes.astype(np.int64)], answering.T, alpha=weight)
        return without(rows, exclude)

    def _rescored(self, relation: Relation, nodes: Ints, best: Ints, reverse: bool) -> Floats:
        found, scores = best >= 0, np.full(best.shape, -np.inf, np.float32)
        ends = nodes[np.nonzero(found)[0]], best[found]
        scores[found] = self.pairs(relation, ends[reverse], ends[not reverse])
        return scores


def _chunks(source: Ints) -> Iterator[slice]:
    """Of about `PAIRS_AT_ONCE` pairs, cut between sources where there is such a place nearby."""
    starts, first = runs(source)[1], 0
    while first < len(source):
        last = int(starts[np.searchsorted(starts[:-1], first + PAIRS_AT_ONCE)])
        last = min(last, first + 2 * PAIRS_AT_ONCE)
        yield slice(first, last)
        first = last
