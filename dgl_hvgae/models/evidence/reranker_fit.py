"""Training the retriever and the reranker of each target relation, or of each bundle of them."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import torch

from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, seeded
from dgl_hvgae.graph.folds import Fold, masked_folds, random_folds, warm_links
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.paths import steps_for
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.models.evidence.blocks.base import Block, FitInputs, SpecInputs
from dgl_hvgae.models.evidence.features import FeatureSpec, PairEvidence
from dgl_hvgae.models.evidence.graph import EvidenceGraph
from dgl_hvgae.models.evidence.lists import ListwiseBatch, draw_lists, link_slots
from dgl_hvgae.models.evidence.reranker import Reranker
from dgl_hvgae.storage.codec import encode_json
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.loop import Loop, Schedule, torch_seed

MOST_RELATIONS = 24  # of a bundle, in one fold
FEWEST_FOLDS = 3
FEWEST_DATED_LISTS = 200  # if the periods of the past give fewer, links are also masked at random
BATCH_LISTS = 96
FEWEST_STEPS = 24  # in an epoch
PEAK_RATE = 0.022
DECAY = 0.5
VALIDATION_LISTS = 1500
RETRIEVER_LISTS = 800


def fit_rerankers(inputs: FitInputs, blocks: Mapping[str, Block], families: Sequence[list[Relation]]) -> list[Reranker]:
    graph = EvidenceGraph(inputs.task.data, inputs.attributes)
    return [RerankerTrainer(inputs, blocks, relations).fit(graph) for relations in families]


class RerankerTrainer:
    def __init__(self, inputs: FitInputs, blocks: Mapping[str, Block], relations: Sequence[Relation]) -> None:
        self.inputs, self.blocks, self.relations = inputs, blocks, relations
        self.task, self.settings, self.config = inputs.task, inputs.settings, inputs.config
        self.rng = seeded(self.config.seed, "lists", relations[0])
        self.largest = max(relations, key=lambda relation: len(self.task.data.links[relation]))
        source = self.task.data.links[self.largest].both_ways()[0]
        sources = int(np.count_nonzero(np.bincount(source)))
        self.slots = link_slots(self.settings.masked_share * len(source) / max(sources, 1))

    def fit(self, graph: EvidenceGraph) -> Reranker:
        """`graph` is the whole training graph."""
        spec, training, retriever = self._training_lists()
        held_out = warm_links(graph.data, {relation: self.task.validation[relation] for relation in self.relations})
        weights = np.pad(retriever, (0, len(spec.columns) - len(retriever)))
        validation = self._lists(graph, held_out, spec, self.blocks, weights, VALIDATION_LISTS)
        with torch_seed(self.config.seed, "head", self.relations[0]):
            reranker = Reranker(self.relations, spec, self.settings)
        reranker.retriever = torch.from_numpy(retriever)
        self._fit_decoder(reranker, training, validation)
        if spec.masked_width < len(spec.columns) and validation.link_lists():
            terms = reranker.blend_terms(validation.features.flatten(0, 1)).unflatten(0, validation.weights.shape)
            reranker.blend = _fit_linear(terms, validation, reranker.blend, 5.0, training.base_rate())
        return reranker.requires_grad_(False)

    def _training_lists(self) -> tuple[FeatureSpec, ListwiseBatch, Floats]:
        """What to measure, the lists of all folds, and the retriever's weights."""
        settings, parts = self.settings, list[ListwiseBatch]()
        folds = ((fold, EvidenceGraph(fold.data, self.inputs.attributes)) for fold in self._folds(parts))
        first = next(folds)
        spec = self._spec(first[1], first[0].hidden[self.largest])
        blocks, retriever = {name: self.blocks[name] for name in spec.masked}, self._first_retriever(spec)
        left, folds = settings.lists, chain([first], folds)  # type: ignore[assignment]
        del first
        for fold, graph in folds:
            most = min(left, -(-settings.lists // FEWEST_FOLDS))
            parts.append(self._lists(graph, fold.hidden, spec, blocks, retriever, most))
            if left == settings.lists:
                retriever = _fit_retriever(parts[-1], spec, retriever)
            left -= parts[-1].link_lists()
            if left <= 0:
                break
        lists = ListwiseBatch.joined(parts)
        shuffled = lists.take(torch.from_numpy(self.rng.permutation(len(lists.sources))[:RETRIEVER_LISTS]))
        return spec, lists, _fit_retriever(shuffled, spec, retriever)

    def _folds(self, so_far: list[ListwiseBatch]) -> Iterator[Fold]:
        """Folds that follow the split. `so_far` are the lists that the earlier folds gave."""
        share, seed = self.settings.masked_share, self.config.seed
        yield from masked_folds(self.task, share, seed, "decoder", self.relations)
        if self.largest in self.task.by_time and sum(part.link_lists() for part in so_far) < FEWEST_DATED_LISTS:
            yield from random_folds(self.task, self.relations, share, seed, "decoder")

    def _spec(self, graph: EvidenceGraph, hidden: Links) -> FeatureSpec:
        steps = steps_for(self.task.data, self.largest, self.inputs.attributes.words)
        inputs = SpecInputs(self.inputs, self.largest, steps, graph, hidden, self.rng)
        specs = {name: chosen for name, block in self.blocks.items() if (chosen := block.spec(inputs)) is not None}
        spec = FeatureSpec(self.blocks, json.loads(encode_json(specs)))  # as they will be after the run is opened
        if not spec.masked:
            raise InputError(f"No evidence is left for '{self.largest}'. Leave fewer blocks out.")
        return spec

    def _first_retriever(self, spec: FeatureSpec) -> Floats:
        weights = np.zeros(spec.masked_width, np.float32)
        for name in spec.masked:
            retrieves = spec.retrieves[spec.spans[name]]
            weights[spec.spans[name]] = retrieves * self.blocks[name].first_weight(int(retrieves.sum()))
        return weights

    def _lists(
        self,
        graph: EvidenceGraph,
        hidden: Mapping[Relation, Links],
        spec: FeatureSpec,
        blocks: Mapping[str, Block],
        retriever: Floats,
        most: int,
    ) -> ListwiseBatch:
        parts, chosen = [], self._some_relations()
        for relation in chosen:
            evidence, matrix = (
                PairEvidence(graph, relation, spec, blocks),
                hidden[relation].matrix(graph.data.shape(relation)),
            )
            parts.append(draw_lists(evidence, matrix, retriever, self.slots, -(-most // len(chosen)), self.rng))
        return ListwiseBatch.joined(parts)

    def _some_relations(self) -> list[Relation]:
        if len(self.relations) <= MOST_RELATIONS:
            return list(self.relations)
        sizes = np.sqrt([len(self.task.data.links[relation]) + 1e-6 for relation in self.relations])
        return [self.relations[at] for at in self.rng.choice(len(sizes), MOST_RELATIONS, False, sizes / sizes.sum())]

    def _fit_decoder(self, reranker: Reranker, training: ListwiseBatch, validation: ListwiseBatch) -> None:
        decoder, base_rate, width = reranker.decoder, training.base_rate(), reranker.spec.masked_width
        decoder.standardise(training.features[:: -(-len(training.sources) // 2000)].flatten(0, 1))
        training = training._replace(features=decoder.whitened(training.features))
        if validation.link_lists():
            validation = validation._replace(features=decoder.whitened(validation.features[..., :width]))
        else:
            validation = training.take(slice(VALIDATION_LISTS))
        optimizer = Adam(
            decoder.parameters(),
            PEAK_RATE,
            decoupled_decay=dict.fromkeys((decoder.first.weight, *decoder.weights), DECAY),
        )
        epochs = self.config.epochs or self.settings.decoder_epochs
        steps = max(FEWEST_STEPS, len(training.sources) // BATCH_LISTS)

        def loss(lists: ListwiseBatch) -> torch.Tensor:
            return lists.loss(decoder.from_whitened(lists.features).movedim(-1, 0), base_rate)

        def train_epoch(epoch: int) -> float:
            rng, total = seeded(self.config.seed, "decoder", epoch), 0.0
            order = np.resize(rng.permutation(len(training.sources)), (steps, min(BATCH_LISTS, len(training.sources))))
            for step, rows in enumerate(order):
                done = (epoch - 1 + (step + 0.5) / steps) / epochs
                optimizer.learning_rate = PEAK_RATE * min(10 * done, (1 + math.cos(math.pi * done)) / 2)
                value = loss(training.take(torch.from_numpy(rows)))
                value.backward()
                optimizer.step()
                total += value.item()
            return total / steps

        stage = replace(self.inputs.session, checkpoints=None, facts={})
        Loop(decoder, optimizer, stage, "decoder").run(
            train_epoch, lambda: -float(loss(validation)), Schedule(epochs, None)
        )


def _fit_retriever(lists: ListwiseBatch, spec: FeatureSpec, start: Floats) -> Floats:
    lists, columns, weights = (
        lists.take(slice(RETRIEVER_LISTS)),
        np.flatnonzero(spec.retrieves[: len(start)]),
        start.copy(),
    )
    if lists.link_lists():
        prior = torch.from_numpy(start[columns])
        weights[columns] = _fit_linear(lists.features[..., columns], lists, prior, 1.0, lists.base_rate()).numpy()
    return weights


def _fit_linear(
    features: torch.Tensor, lists: ListwiseBatch, prior: torch.Tensor, stiffness: float, base_rate: float
) -> torch.Tensor:
    """The weights of a linear score, under a Gaussian prior that is worth `stiffness` lists."""
    from scipy.optimize import minimize

    centre = features.mean((0, 1))
    spread = features.std((0, 1), correction=0) + 0.05
    scaled = ((features - centre) / spread).contiguous()

    @torch.enable_grad()
    def objective(point: Floats) -> tuple[float, Floats]:
        values = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        penalty = stiffness * (values[1:] / spread - prior).square().sum() / (2 * len(features))
        loss = lists.loss(scaled @ values[1:] + values[0], base_rate) + penalty
        return loss.item(), torch.autograd.grad(loss, values)[0].double().numpy()

    start = np.append(float(centre @ prior), prior * spread)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxfun": 25, "maxiter": 25}).x
    return torch.tensor(found[1:], dtype=torch.float32) / spread
