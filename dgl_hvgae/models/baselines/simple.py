"""Popularity, RP3β, EASE and ALS as models that can be trained, saved and asked, and the tuning that `eval` shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.config import NonNegative, Positive, Settings, TrainConfig, check_choice, with_options
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Index, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.packing import pack, unpack
from dgl_hvgae.graph.schema import Relation
from dgl_hvgae.graph.task import Task
from dgl_hvgae.graph.visitor import Visitor
from dgl_hvgae.models.base import Embedding, Model, index_key, indexed_relations
from dgl_hvgae.models.baselines.methods import METHODS, FoldIn, Method
from dgl_hvgae.scoring.metrics import MAIN_METRIC, ranking_figures, ranking_totals
from dgl_hvgae.scoring.product import Factors, ProductScorer
from dgl_hvgae.scoring.queries import largest_targets, validation_queries
from dgl_hvgae.scoring.ranks import rank_answers
from dgl_hvgae.scoring.scorer import Scorer, finite, without
from dgl_hvgae.storage.codec import State
from dgl_hvgae.training.session import Session

TUNING_SOURCES = 500
TIE_BREAK = 1e-12  # for each link of a target


@dataclass(frozen=True)
class SimpleSettings(Settings):
    """Each method takes the one that is its `option`. None is tuned on validation links."""

    beta: NonNegative | None = None
    penalty: Positive | None = None
    confidence: Positive | None = None


class FittedMethod(NamedTuple):
    setting: Any
    weights: Floats


def tune(method: Method, task: Task, relation: Relation, setting: Any = None) -> tuple[FittedMethod, Scorer | None]:
    """The choice with the best NDCG@20 on validation links, and its scorer on the training graph if one was made.

    A `setting` that is given stands. Past the largest targets, the usual one is taken.
    """
    choices = method.choices(task.data, relation) if setting is None else [setting]
    fitted = (FittedMethod(choice, method.fit(task, relation, choice)) for choice in choices)
    if (
        len(choices) == 1
        or not len(task.validation[relation])
        or relation not in largest_targets(task.data, task.targets)
    ):
        return next(fitted), None
    queries = validation_queries(task, relation, TUNING_SOURCES)

    def quality(candidate: tuple[FittedMethod, Scorer]) -> float:
        totals = ranking_totals(queries, rank_answers(candidate[1], queries), queries.in_headline)
        return ranking_figures(totals)[MAIN_METRIC]

    return max(((tuned, ProductScorer(method.factors(task.data, relation, *tuned))) for tuned in fitted), key=quality)


def fit(task: Task, config: TrainConfig, session: Session) -> "SimpleModel":
    method = METHODS[config.model]
    for name in config.options:
        check_choice("option", name, [method.option] if method.option else [])
    given = getattr(with_options(SimpleSettings(), config.options), method.option or "", None)
    relations = {relation: tune(method, task, relation, given)[0] for relation in task.targets}
    if method.option:
        session.facts[method.option] = relations[largest_targets(task.data, task.targets)[0]].setting
    return SimpleModel(config.model, relations)


@dataclass(frozen=True, eq=False)
class SimpleModel(Model):
    name: str  # a key of `METHODS`
    relations: Mapping[Relation, FittedMethod]

    @property
    def has_embeddings(self) -> bool:
        return False

    def scorer(self, data: Dataset) -> Scorer:
        return self.indexed_scorer(data, {})

    def indexed_scorer(self, data: Dataset, index: Index) -> Scorer:
        return SimpleScorer(self, data, index)

    def embed(self, data: Dataset) -> dict[str, Embedding]:
        raise InputError(f"The model {self.name} has no embeddings. Train the default model or h-gvae for those.")

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> Model:
        if not METHODS[self.name].by_target:
            return self
        relations = {
            relation: FittedMethod(setting, np.pad(weights, ((0, 1), (0, 0)))[trained_rows[relation.target_type]])
            for relation, (setting, weights) in self.relations.items()
        }
        return replace(self, relations=relations)

    def state(self) -> State:
        listed = [[relation, tuned.setting] for relation, tuned in self.relations.items()]
        arrays = {f"weights.{at}": tuned.weights for at, tuned in enumerate(self.relations.values())}
        return State({"method": self.name, "relations": listed}, arrays)

    @classmethod
    def from_state(cls, state: State) -> Model:
        relations = {
            Relation(*triple): FittedMethod(setting, finite(Relation(*triple), state.arrays[f"weights.{at}"]))
            for at, (triple, setting) in enumerate(state.settings["relations"])
        }
        return cls(state.settings["method"], relations)


class Products(NamedTuple):
    """What scores one relation."""

    method: ProductScorer
    popularity: ProductScorer
    fold_in: Callable[[], FoldIn | None]
    factors: Factors


@dataclass(frozen=True, eq=False)
class SimpleScorer(Scorer):
    """The method's scores, plus so little of popularity that it only orders ties, such as all of a new node's."""

    model: SimpleModel
    data: Dataset
    stored: Index
    _products: dict[Relation, Products] = field(default_factory=dict)

    def pairs(self, relation: Relation, source: Ints, target: Ints) -> Floats:
        method, popularity = (scorer.pairs(relation, source, target) for scorer in self._of(relation)[:2])
        return method + np.float32(TIE_BREAK) * popularity

    def rows(self, relation: Relation, nodes: Ints, exclude: sp.csr_matrix, reverse: bool = False) -> Floats:
        method, popularity = (scorer.rows(relation, nodes, exclude, reverse) for scorer in self._of(relation)[:2])
        popularity *= TIE_BREAK
        return without(np.add(method, popularity, out=method), exclude)

    def index(self) -> Index:
        relations = indexed_relations(self.data, self.model.relations)
        return {index_key("factors", relation): pack(self._of(relation).factors) for relation in relations}

    def for_visitor(self, visitor: Visitor) -> Scorer | None:
        relation = visitor.relation
        if relation.within_type or (fold_in := (products := self._of(relation)).fold_in()) is None:
            return None
        links = visitor.links(self.data.shape(relation)[1])
        method = products.method.with_sources(fold_in(links))
        popularity = products.popularity.with_sources(np.full((1, 1), 1 + links.nnz))
        return replace(self, _products={relation: products._replace(method=method, popularity=popularity)})

    def _of(self, relation: Relation) -> Products:
        """Only the latest relation's are kept, as each may hold a dense inverse."""
        products = self._products.get(relation)
        if products is None:
            tuned, ends = self.model.relations[relation], self.data.links[relation].degrees(self.data.shape(relation))
            method, stored = METHODS[self.model.name], self.stored.get(index_key("factors", relation))
            factors = unpack(stored) if stored else method.factors(self.data, relation, *tuned)
            popularity = ProductScorer([1 + ends[0][:, None], 1 + ends[1][None, :]])
            products = Products(
                ProductScorer(factors), popularity, cache(partial(method.fold_in, factors, tuned.setting)), factors
            )
            self._products.clear()
            self._products[relation] = products
        return products
