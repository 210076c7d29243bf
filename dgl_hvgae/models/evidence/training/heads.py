"""Training the head of one target relation, or of a bundle of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.graph.arrays import Floats, seeded
from dgl_hvgae.graph.links import Links
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.evidence.blank import LEVELS, lifts_by_level, masked_counts
from dgl_hvgae.models.evidence.features import PairEvidence, runs
from dgl_hvgae.models.evidence.graph import Attributes, EvidenceGraph
from dgl_hvgae.models.evidence.head import UNBLENDED, Head
from dgl_hvgae.models.evidence.recipe import Recipe
from dgl_hvgae.models.evidence.settings import EvidenceSettings
from dgl_hvgae.models.evidence.training.folds import Fold, described_links, masked_folds
from dgl_hvgae.models.evidence.training.lists import Lists, draw_lists, link_slots
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.loop import Loop, Schedule, torch_seed
from dgl_hvgae.training.session import Session

MOST_RELATIONS = 24  # of a bundle, in one fold
FEWEST_FOLDS = 3
BATCH_LISTS = 96
FEWEST_STEPS = 24  # in an epoch
PEAK_RATE = 0.022
DECAY = 0.5
VALIDATION_LISTS = 1500
SCREEN_LISTS = 800


class HeadTrainer:
    def __init__(
        self,
        task: Task,
        relations: Sequence[Relation],
        attributes: Attributes,
        settings: EvidenceSettings,
        config: TrainConfig,
    ) -> None:
        self.task, self.relations, self.attributes, self.settings, self.config = (
            task,
            relations,
            attributes,
            settings,
            config,
        )
        self.rng = seeded(config.seed, "lists", relations[0])
        largest = max(relations, key=lambda relation: len(task.data.links[relation]))
        self.recipe = Recipe.of(task.data, largest, attributes.words, settings)
        source = task.data.links[largest].both_ways()[0]
        self.slots = link_slots(settings.masked_share * len(source) / len(np.unique(source, return_counts=True)[0]))
        self.screen: Floats = np.empty(0, np.float32)  # its size is known once the paths are
        self.masked_counts = np.zeros((2, 2, LEVELS))

    def fit(self, latent: Scorer | None, session: Session) -> Head:
        training = self._training_lists()
        graph = EvidenceGraph(self.task.data, self.attributes)
        held_out = described_links(graph.data, {one: self.task.validation[one] for one in self.relations})
        validation = self._lists(graph, held_out, VALIDATION_LISTS, latent)
        with torch_seed(self.config.seed, "head", self.relations[0]):
            head = Head(self.relations, self.recipe, training.features.shape[-1] - 1, len(self.screen), self.settings)
        head.screen, head.lifts = torch.from_numpy(self.screen), torch.from_numpy(lifts_by_level(self.masked_counts))
        self._fit_decoder(head, training, validation, session)
        if latent:
            _fit_blend(head, validation, training.base_rate())
        return head.requires_grad_(False)

    def _training_lists(self) -> Lists:
        parts: list[Lists] = []
        left = self.settings.lists
        for fold in masked_folds(self.task, self.settings.masked_share, self.config.seed, "decoder"):
            graph = EvidenceGraph(fold.data, self.attributes)
            if not parts:
                self._prune_paths(graph, fold)
            parts.append(self._lists(graph, fold.hidden, min(left, -(-self.settings.lists // FEWEST_FOLDS)), None))
            for relation in self.relations[:MOST_RELATIONS]:
                self.masked_counts += masked_counts(self.task.data, fold.data, relation)
            if len(parts) == 1:
                self.screen = _fit_screen(parts[0], self.screen)
            left -= int((parts[-1].weights[:, 0] > 0).sum())
            if left <= 0:
                break
        lists = Lists.joined(parts)
        self.screen = _fit_screen(lists.take(torch.from_numpy(self.rng.permutation(len(lists.sources)))), self.screen)
        return lists

    def _chosen(self) -> list[Relation]:
        if len(self.relations) <= MOST_RELATIONS:
            return list(self.relations)
        sizes = np.sqrt([len(self.task.data.links[relation]) for relation in self.relations])
        return [self.relations[at] for at in self.rng.choice(len(sizes), MOST_RELATIONS, False, sizes / sizes.sum())]

    def _lists(self, graph: EvidenceGraph, hidden: Mapping[Relation, Links], most: int, latent: Scorer | None) -> Lists:
        """Their last feature is the latent score."""
        parts, chosen = [], self._chosen()
        for relation in chosen:
            evidence = PairEvidence(graph, relation, self.recipe)
            if not len(self.screen):
                self.screen = evidence.even_screen()
            matrix = hidden[relation].matrix(graph.data.shape(relation))
            parts.append(
                draw_lists(evidence, matrix, self.screen, self.slots, -(-most // len(chosen)), self.rng, latent)
            )
        return Lists.joined(parts)

    def _prune_paths(self, graph: EvidenceGraph, fold: Fold) -> None:
        """Keep the paths that best find the hidden links, taken one by one for what each adds to those before."""
        paths = self.recipe.paths
        if len(paths) <= self.settings.max_paths:
            return
        relation = max(self.relations, key=lambda relation: len(fold.hidden[relation]))
        evidence = PairEvidence(graph, relation, self.recipe)
        hidden = fold.hidden[relation].matrix(fold.data.shape(relation)).tocoo()
        chosen = np.sort(self.rng.permutation(hidden.nnz)[:400])
        nodes, asked_at = runs(hidden.row[chosen])
        walked = evidence.walked(nodes, asked_at, hidden.col[chosen])
        lifts = hidden.shape[1] * walked.values[:, :, 0] / np.repeat(walked.total + 1e-30, np.diff(asked_at), axis=0)
        kept: list[int] = []
        so_far = np.ones((len(lifts), 1))
        for _ in range(self.settings.max_paths):
            gains = np.log(so_far + lifts).sum(axis=0)
            gains[kept] = -np.inf
            kept.append(int(gains.argmax()))
            so_far += lifts[:, kept[-1:]]
        self.recipe = self.recipe._replace(paths=tuple(paths[at] for at in sorted(kept)))

    def _fit_decoder(self, head: Head, training: Lists, validation: Lists, session: Session) -> None:
        decoder, base_rate = head.decoder, training.base_rate()
        examples = training.features[:: -(-len(training.sources) // 2000), :, :-1]
        decoder.standardise(examples.flatten(0, 1))
        training, validation = (
            own._replace(features=decoder.whitened(own.features[..., :-1])) for own in (training, validation)
        )
        optimizer = Adam(decoder.parameters(), PEAK_RATE)
        epochs = self.config.epochs or self.settings.decoder_epochs
        steps = max(FEWEST_STEPS, len(training.sources) // BATCH_LISTS)

        def loss(lists: Lists) -> torch.Tensor:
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
                with torch.no_grad():
                    for weight in (decoder.first.weight, *decoder.weights):
                        weight *= 1 - DECAY * optimizer.learning_rate
                total += value.item()
            return total / steps

        stage = replace(session, checkpoints=None, facts={})
        Loop(decoder, optimizer, stage, "decoder").run(
            train_epoch, lambda: -float(loss(validation)), Schedule(epochs, None)
        )


def _fit_screen(lists: Lists, start: Floats) -> Floats:
    lists = lists.take(slice(SCREEN_LISTS))
    features = lists.features[..., : len(start)]
    return _fit_linear(features, lists, torch.from_numpy(start), 1.0, lists.base_rate()).numpy()


@torch.no_grad()
def _fit_blend(head: Head, validation: Lists, base_rate: float) -> None:
    evidence = head.decoder(validation.features[..., :-1]).mean(-1)
    terms = head.blend_terms(evidence, validation.features[..., -1])
    head.blend = _fit_linear(terms, validation, torch.tensor(UNBLENDED), 5.0, base_rate)


def _fit_linear(
    features: torch.Tensor, lists: Lists, prior: torch.Tensor, stiffness: float, base_rate: float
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
