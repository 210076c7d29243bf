"""node2vec (Grover and Leskovec, 2016) and DeepWalk: skip-gram on random walks, then logistic regression."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from tqdm import tqdm

from dgl_hvgae.compat import dgl
from dgl_hvgae.config import TrainConfig, check_choice, with_options
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.arrays import Floats, Ints, seeded
from dgl_hvgae.graph.task import Task
from dgl_hvgae.kernels.skip_gram import SkipGram
from dgl_hvgae.models.autoencoder.objective import Objective
from dgl_hvgae.models.autoencoder.settings import FitSettings
from dgl_hvgae.models.baselines.edge_operators import OPERATORS
from dgl_hvgae.models.baselines.table import TableModel
from dgl_hvgae.models.baselines.untyped import by_type, untyped_adjacency
from dgl_hvgae.scoring.metrics import auc_and_ap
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
    embeddings = _skip_gram(untyped_adjacency(task.data), settings, config, session.progress)
    objective, rng = Objective(task, FitSettings(pairs=settings.pairs), config), seeded(config.seed, "regression")
    pairs = objective.pairs
    chosen = rng.permutation(len(pairs))[:MOST_REGRESSION_LINKS]
    source, target = np.hstack([(pairs.source[chosen], pairs.target[chosen]), pairs.negatives(chosen, rng)])
    is_link = np.arange(len(source)) < len(chosen)
    if is_link.all():
        raise InputError(f"{config.model} learns from pairs that are no link, and there are none. Use another model.")

    weights, figures = {}, {}
    for name, join in OPERATORS.items():
        regression = LogisticRegression(max_iter=1000, tol=1e-3).fit(
            join(embeddings[source], embeddings[target]), is_link
        )
        weights[name] = regression.coef_[0].astype(np.float32)
        scores = (
            join(embeddings[a], embeddings[b]) @ weights[name] for a, b in (objective.held_out, objective.unlinked)
        )
        figures[name] = auc_and_ap(*scores)["auc"] or 0.0
    best = max(figures, key=figures.__getitem__)
    session.facts.update(operator=best, validation=figures[best])
    return TableModel(by_type(task.data, embeddings), best, weights[best])


def draw_walks(graph: Any, starts: Ints, settings: WalkSettings, seed: int) -> Ints:
    """Draw one walk from each start, as an array (starts, length).

    Links go both ways and every start has one, so no walk ends early and none is padded.
    """
    threads = dgl.utils.get_num_threads()
    # Each of DGL's threads has a random stream of its own, and the seed does not fix which.
    dgl.utils.set_num_threads(1)
    try:
        dgl.seed(seed)
        steps = settings.length - 1
        return dgl.sampling.node2vec_random_walk(graph, torch.from_numpy(starts), settings.p, settings.q, steps).numpy()
    finally:
        dgl.utils.set_num_threads(threads)


def _skip_gram(adjacency: sp.csr_matrix, settings: WalkSettings, config: TrainConfig, progress: bool) -> Floats:
    """Learn an embedding for each node from walks. A node with no link gets the mean embedding."""
    graph, rng, degrees = dgl.from_scipy(adjacency), seeded(config.seed, "walks"), adjacency.getnnz(axis=1)
    # Walks visit a node in proportion to its degree, which saves a pass to count.
    model = SkipGram(degrees, settings.dimensions, settings.window, rng)
    rounds = settings.walks * (config.epochs or 1)
    starts = np.concatenate([rng.permutation(np.flatnonzero(degrees)) for _ in range(rounds)])
    batches = np.array_split(starts, 1 + len(starts) // WALKS_AT_ONCE)
    for at, batch in enumerate(tqdm(batches, "walks", leave=False, disable=not progress)):
        walks = draw_walks(graph, batch, settings, int(rng.integers(2**31)))
        model.learn(walks, at / len(batches), (at + 1) / len(batches))
    # The vectors share a large offset, so zeros would look like the strangest node, not like an unknown one.
    model.vectors[degrees == 0] = model.vectors[degrees > 0].mean(axis=0)
    return model.vectors
