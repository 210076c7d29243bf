"""node2vec (Grover and Leskovec, 2016) and DeepWalk: skip-gram on random walks, then logistic regression."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import scipy.sparse as sp

from dgl_hvgae.baselines.edge_operators import OPERATORS
from dgl_hvgae.baselines.table import TableModel
from dgl_hvgae.baselines.untyped import by_type, untyped_adjacency
from dgl_hvgae.config import TrainConfig, check_choice, with_options
from dgl_hvgae.errors import InputError
from dgl_hvgae.evaluation.metrics import auc_and_ap
from dgl_hvgae.graph.arrays import Floats, seeded
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.autoencoder.settings import FitSettings
from dgl_hvgae.training.objective import Objective
from dgl_hvgae.training.session import Session

MOST_REGRESSION_LINKS = 50_000
WALKS_AT_ONCE = 10_000


@dataclass(frozen=True)
class WalkSettings:
    p: float = 1.0
    q: float = 0.5
    walks: int = 10  # from each node
    length: int = 50
    window: int = 10
    dimensions: int = 128
    pairs: str = "typed"  # the regression's negatives: pairs of a relation's own types, or "any" two nodes

    def __post_init__(self) -> None:
        check_choice("pairs", self.pairs, ("typed", "any"))
        for name, value in asdict(self).items():
            if name != "pairs" and not 0 < value < math.inf:
                raise InputError(f"The option {name} must be above 0; got {value!r}.")


PRESETS = {"node2vec": WalkSettings(), "deepwalk": WalkSettings(q=1.0)}


def fit(task: Task, config: TrainConfig, session: Session) -> TableModel:
    from sklearn.linear_model import LogisticRegression

    settings = with_options(PRESETS[config.model], config.options)
    codes = _skip_gram(untyped_adjacency(task.data), settings, config)
    objective, rng = Objective(task, FitSettings(pairs=settings.pairs), config), seeded(config.seed, "regression")
    pairs = objective.pairs
    chosen = rng.permutation(len(pairs))[:MOST_REGRESSION_LINKS]
    source, target = np.hstack([(pairs.source[chosen], pairs.target[chosen]), pairs.negatives(chosen, rng)])
    is_link = np.arange(len(source)) < len(chosen)
    if is_link.all():
        raise InputError(f"{config.model} learns from pairs that are no link, and there are none. Use another model.")

    weights, figures = {}, {}
    for name, join in OPERATORS.items():
        regression = LogisticRegression(max_iter=1000, tol=1e-3).fit(join(codes[source], codes[target]), is_link)
        weights[name] = regression.coef_[0].astype(np.float32)
        scores = (join(codes[a], codes[b]) @ weights[name] for a, b in (objective.held_out, objective.unlinked))
        figures[name] = auc_and_ap(*scores)["auc"] or 0.0
    best = max(figures, key=figures.__getitem__)
    session.facts.update(operator=best, validation=figures[best])
    return TableModel(by_type(task.data, codes), best, weights[best])


@dataclass(frozen=True, eq=False)
class _Walks:
    """The corpus, drawn again for each pass so that it is never held whole. Only linked nodes start a walk."""

    adjacency: sp.csr_matrix
    settings: WalkSettings
    seed: int

    def __iter__(self) -> Iterator[list[int]]:
        import torch

        from dgl_hvgae.compat import dgl

        settings, rng = self.settings, seeded(self.seed, "walks")
        graph, linked = dgl.from_scipy(self.adjacency), np.flatnonzero(self.adjacency.getnnz(axis=1))
        for _ in range(settings.walks):
            for starts in np.array_split(rng.permutation(linked), 1 + len(linked) // WALKS_AT_ONCE):
                dgl.seed(int(rng.integers(2**31)))
                # Links go both ways, so no walk ends early and none is padded.
                yield from dgl.sampling.node2vec_random_walk(
                    graph, torch.from_numpy(starts), settings.p, settings.q, settings.length - 1
                ).tolist()


def _skip_gram(adjacency: sp.csr_matrix, settings: WalkSettings, config: TrainConfig) -> Floats:
    """A vector for each node; zeros for one with no link."""
    from gensim.models import Word2Vec

    # One worker: more would race on the weights, and a seed would no longer fix the result.
    model = Word2Vec(
        vector_size=settings.dimensions, window=settings.window, sg=1, min_count=0, workers=1, seed=config.seed
    )
    degrees = adjacency.getnnz(axis=1)
    linked = np.flatnonzero(degrees)
    # Walks visit a node in proportion to its degree, which saves a pass to count.
    steps = len(linked) * settings.walks * settings.length
    visits = np.ceil(steps * (degrees[linked] / degrees.sum())).astype(int)
    model.build_vocab_from_freq(dict(zip(linked.tolist(), visits.tolist(), strict=True)))
    model.train(_Walks(adjacency, settings, config.seed), total_words=steps, epochs=config.epochs or 1)
    codes = np.zeros((len(degrees), settings.dimensions), np.float32)
    codes[model.wv.index_to_key] = model.wv.vectors
    return codes
