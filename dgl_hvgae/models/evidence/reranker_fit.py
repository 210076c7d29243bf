"""Training the retriever and the reranker of each target relation, or of each bundle of them."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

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
from dgl_hvgae.models.evidence.propagation.plan import reserved_folds
from dgl_hvgae.models.evidence.reranker import Reranker
from dgl_hvgae.models.evidence.retrieval import FIRST_DEPTH, pool_size
from dgl_hvgae.models.evidence.selection import select_blocks
from dgl_hvgae.storage.codec import encode_json
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.loop import Loop, Schedule, torch_seed

MOST_RELATIONS = 24  # of a bundle, in one fold
FEWEST_FOLDS = 3
KNOWLEDGE_LISTS = 3  # times as many lists, as they are shared by many relations and both ends
FEWEST_DATED_LISTS = 30  # if the periods of the past give fewer, links are also masked at random
BATCH_LISTS = 96
FEWEST_STEPS = 24  # in an epoch
PEAK_RATE = 0.022
DECAY = 0.5
VALIDATION_LISTS = 1500
RETRIEVER_LISTS = 800
LOCAL_LISTS, LOCAL_EPOCHS = 3, 2  # times as many, under local retrieval
LOCAL_STIFFNESS = 0.05
# Past the largest few, small relations get linear rerankers from folds that they share, so that cost follows links.
ALWAYS_DECODED, FEWEST_DECODED_LINKS = 8, 2000
SHARED_FOLDS, SHARED_FOLD_SHARE = 3, 0.2


def fit_rerankers(inputs: FitInputs, blocks: Mapping[str, Block], families: Sequence[list[Relation]]) -> list[Reranker]:
    """A reranker for each family of target relations, in their order."""
    task, seed, graph, propagated = inputs.task, inputs.config.seed, inputs.graph, set(inputs.propagated)
    sizes = np.array([sum(len(task.data.links[relation]) for relation in family) for family in families])
    small = [at for at in np.argsort(-sizes, kind="stable")[ALWAYS_DECODED:] if sizes[at] < FEWEST_DECODED_LINKS]
    small = [at for at in small if families[at][0] not in propagated]
    rerankers: dict[int, Reranker] = {}
    for is_dated in (False, True):
        chosen = [at for at in small if (families[at][0] in task.by_time) == is_dated]
        trainers = [RerankerTrainer(inputs, blocks, families[at], SHARED_FOLD_SHARE) for at in chosen]
        folds = masked_folds(task, SHARED_FOLD_SHARE, seed, "decoder", [families[at][0] for at in chosen])
        for fold in islice(folds, SHARED_FOLDS):
            masked = EvidenceGraph(fold.data, inputs.attributes)
            for trainer in trainers:
                trainer.add_lists(masked, fold.hidden)
        rerankers |= {at: each.fit_linear(graph) for at, each in zip(chosen, trainers, strict=True) if each.parts}
    return [
        rerankers.get(at) or RerankerTrainer(inputs, blocks, family, inputs.settings.masked_share).fit(graph)
        for at, family in enumerate(families)
    ]


class RerankerTrainer:
    """Gathers training lists from folds that each mask `share` of the links, and fits a reranker to them."""

    spec: FeatureSpec  # chosen on the first fold
    retriever: Floats

    def __init__(
        self, inputs: FitInputs, blocks: Mapping[str, Block], relations: Sequence[Relation], share: float
    ) -> None:
        self.inputs, self.blocks, self.relations, self.share = inputs, blocks, relations, share
        self.task, self.settings, self.config = inputs.task, inputs.settings, inputs.config
        self.rng = seeded(self.config.seed, "lists", relations[0])
        self.from_query, links = relations[0] in inputs.from_query, self.task.data.links
        self.largest = max(relations, key=lambda relation: (links[relation].directed, len(links[relation])))
        self.wanted = self.settings.lists * (KNOWLEDGE_LISTS if self.from_query else 1)
        source = self.task.data.links[self.largest].both_ways()[0]
        self.slots = link_slots(share * len(source) / max(int(np.count_nonzero(np.bincount(source))), 1))
        self.parts: list[ListwiseBatch] = []

    def fit(self, graph: EvidenceGraph) -> Reranker:
        """The whole of training. `graph` is the training graph with no link masked."""
        for fold in self._folds():
            self.add_lists(EvidenceGraph(fold.data, self.inputs.attributes), fold.hidden)
            if len(self.parts) == 1:
                self._fit_retriever(self.spec, self.retriever, self.parts[0])
            if self._link_lists() >= self.wanted:
                break
        training, self.parts = ListwiseBatch.joined(self.parts), []
        self._fit_retriever(self.spec, self.retriever, training)
        costs = {name: self.blocks[name].cost(graph, self.largest, spec) for name, spec in self.spec.specs.items()}
        costs = costs if self.settings.select_blocks else {}
        return select_blocks(self.spec, training, self._validation_lists(graph), costs, self._fit_reranker)

    def add_lists(self, graph: EvidenceGraph, hidden: Mapping[Relation, Links]) -> None:
        if not self.parts:
            self.spec = self._spec(graph, hidden[self.largest])
            self.retriever = self._first_retriever()
        most = min(self.wanted - self._link_lists(), -(-self.wanted // (1 if self.from_query else FEWEST_FOLDS)))
        blocks = {name: self.blocks[name].out_of_fold(len(self.parts)) for name in self.spec.masked}
        self.parts.append(self._lists(graph, hidden, blocks, self.retriever, max(most, 1)))

    def fit_linear(self, graph: EvidenceGraph) -> Reranker:
        """A reranker with the retriever in place of a decoder, from the lists so far."""
        training, reranker = ListwiseBatch.joined(self.parts), Reranker(self.relations, self.spec, None)
        reranker.intercept = torch.tensor(self._fit_retriever(self.spec, self.retriever, training, stands_alone=True))
        reranker.retriever = torch.from_numpy(self.retriever)
        _fit_blend(reranker, self._validation_lists(graph), training.base_rate())
        return reranker

    def _fit_reranker(self, spec: FeatureSpec, training: ListwiseBatch, validation: ListwiseBatch) -> Reranker:
        """For `self.spec` or a part of it, from lists with the columns of that part."""
        retriever = self.retriever[self.spec.positions(spec)[: spec.masked_width]]
        if spec.masked != self.spec.masked:
            self._fit_retriever(spec, retriever, training)
        with torch_seed(self.config.seed, "head", self.relations[0]):
            reranker = Reranker(self.relations, spec, self.settings, self.from_query)
        reranker.retriever = torch.from_numpy(retriever)
        self._fit_decoder(reranker, training, validation)
        _fit_blend(reranker, validation, training.base_rate())
        return reranker.requires_grad_(False)

    def _validation_lists(self, graph: EvidenceGraph) -> ListwiseBatch:
        held_out = warm_links(graph.data, {relation: self.task.validation[relation] for relation in self.relations})
        retriever = np.pad(self.retriever, (0, len(self.spec.columns) - self.spec.masked_width))
        return self._lists(graph, held_out, self.blocks, retriever, VALIDATION_LISTS)

    def _link_lists(self) -> int:
        return sum(part.link_lists() for part in self.parts)

    def _folds(self) -> Iterator[Fold]:
        if self.largest in self.inputs.propagated and self.settings.uses("propagation"):
            yield from reserved_folds(self.inputs, self.relations)
        else:
            yield from masked_folds(self.task, self.share, self.config.seed, "decoder", self.relations)
        if self.largest in self.task.by_time and self._link_lists() < FEWEST_DATED_LISTS:
            yield from random_folds(self.task, self.relations, self.share, self.config.seed, "decoder")

    def _fit_retriever(
        self, spec: FeatureSpec, retriever: Floats, lists: ListwiseBatch, stands_alone: bool = False
    ) -> float:
        """Fit the weights of `retriever` in place, starting from those that it has, and return the intercept.

        A local one is fitted only to fill the pool, unless it `stands_alone` and so must give the log-odds too.
        """
        is_local = spec.is_local and not stands_alone
        most = RETRIEVER_LISTS * (LOCAL_LISTS if is_local else 1)
        lists = lists.take(torch.from_numpy(self.rng.permutation(len(lists.sources))[:most]))
        if not lists.link_lists():
            return 0.0
        columns = np.flatnonzero(spec.retrieves[: len(retriever)])
        prior = torch.from_numpy(retriever[columns])
        if is_local:
            by_pair = [
                at
                for name in spec.masked
                if self.blocks[name].reaches
                for at in spec.retrieving(name, np.arange(len(spec.columns)))
            ]
            reached = lists._replace(weights=lists.weights * lists.features[..., by_pair].any(dim=-1))
            loss, stiffness = partial(reached.missed, pool=pool_size(FIRST_DEPTH) // 2), LOCAL_STIFFNESS
        else:
            loss, stiffness = partial(lists.loss, base_rate=lists.base_rate()), 1.0
        weights, intercept = _fit_linear(lists.features[..., columns], loss, prior, stiffness)
        retriever[columns] = weights.numpy()
        return intercept

    def _spec(self, graph: EvidenceGraph, hidden: Links) -> FeatureSpec:
        steps = steps_for(self.task.data, self.largest, self.inputs.attributes.words)
        inputs = SpecInputs(self.inputs, self.largest, steps, graph, hidden, self.rng)
        specs = {name: chosen for name, block in self.blocks.items() if (chosen := block.spec(inputs)) is not None}
        spec = FeatureSpec(self.blocks, json.loads(encode_json(specs)))  # as they will be after the run is opened
        if not spec.masked:
            raise InputError(f"No evidence is left for '{self.largest}'. Leave fewer blocks out.")
        return spec

    def _first_retriever(self) -> Floats:
        spec = self.spec
        weights = np.zeros(spec.masked_width, np.float32)
        for name in spec.masked:
            retrieves = spec.retrieves[spec.spans[name]]
            weights[spec.spans[name]] = retrieves * self.blocks[name].first_weight(int(retrieves.sum()))
        return weights

    def _lists(
        self,
        graph: EvidenceGraph,
        hidden: Mapping[Relation, Links],
        blocks: Mapping[str, Block],
        retriever: Floats,
        most: int,
    ) -> ListwiseBatch:
        parts = []
        for relation, count in self._quotas(hidden, most).items():
            evidence = PairEvidence(graph, relation, self.spec, blocks)
            matrix = hidden[relation].matrix(graph.data.shape(relation))
            for reverse in (False, True)[: 1 + (self.from_query and hidden[relation].directed)]:
                parts.append(draw_lists(evidence, matrix, retriever, self.slots, count, self.rng, reverse))
        return ListwiseBatch.joined(parts)

    def _quotas(self, hidden: Mapping[Relation, Links], most: int) -> dict[Relation, int]:
        """The most lists from one end of each relation. A knowledge graph's relations count by their links."""
        sizes = {relation: len(hidden[relation]) for relation in self.relations}
        if self.from_query and (total := sum(sizes.values())):
            return {relation: math.ceil(most * size / (2 * total)) for relation, size in sizes.items() if size}
        chosen = self._some_relations()
        return dict.fromkeys(chosen, -(-most // len(chosen)))

    def _some_relations(self) -> list[Relation]:
        if len(self.relations) <= MOST_RELATIONS:
            return list(self.relations)
        sizes = np.sqrt([len(self.task.data.links[relation]) + 1e-6 for relation in self.relations])
        return [self.relations[at] for at in self.rng.choice(len(sizes), MOST_RELATIONS, False, sizes / sizes.sum())]

    def _fit_decoder(self, reranker: Reranker, training: ListwiseBatch, validation: ListwiseBatch) -> None:
        decoder, base_rate, width = reranker.decoder, training.base_rate(), reranker.spec.masked_width
        assert decoder is not None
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
        epochs = self.config.epochs or self.settings.decoder_epochs * (LOCAL_EPOCHS if reranker.spec.is_local else 1)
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
        if reranker.spec.left_out:  # a trial of `select_blocks`
            stage = replace(stage, history=[])
        Loop(decoder, optimizer, stage, "decoder").run(
            train_epoch, lambda: -float(loss(validation)), Schedule(epochs, None)
        )


def _fit_blend(reranker: Reranker, validation: ListwiseBatch, base_rate: float) -> None:
    if reranker.spec.masked_width < len(reranker.spec.columns) and validation.link_lists():
        terms = torch.from_numpy(reranker.blend_terms(validation.features.flatten(0, 1).numpy()))
        terms = terms.unflatten(0, validation.weights.shape)
        reranker.blend = _fit_linear(terms, partial(validation.loss, base_rate=base_rate), reranker.blend, 5.0)[0]


def _fit_linear(
    features: torch.Tensor, loss_of: Callable[[torch.Tensor], torch.Tensor], prior: torch.Tensor, stiffness: float
) -> tuple[torch.Tensor, float]:
    """The weights and the intercept of a linear score, under a Gaussian prior that is worth `stiffness` lists."""
    from scipy.optimize import minimize

    centre = features.mean((0, 1))
    spread = features.std((0, 1), correction=0) + 0.05
    scaled = ((features - centre) / spread).contiguous()

    @torch.enable_grad()
    def objective(point: Floats) -> tuple[float, Floats]:
        values = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        penalty = stiffness * (values[1:] / spread - prior).square().sum() / (2 * len(features))
        loss = loss_of(scaled @ values[1:] + values[0]) + penalty
        return loss.item(), torch.autograd.grad(loss, values)[0].double().numpy()

    start = np.append(float(centre @ prior), prior * spread)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxfun": 25, "maxiter": 25}).x
    weights = torch.tensor(found[1:], dtype=torch.float32) / spread
    return weights, float(found[0] - centre @ weights)
