"""What can take part in a benchmark: a registered model with its settings, or a user's function."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.errors import InputError
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.graph.task import Task
from dgl_hvgae.models.base import Model
from dgl_hvgae.registry import model_entry
from dgl_hvgae.scoring.scorer import IMPOSSIBLE, Scorer
from dgl_hvgae.training.session import Session

# Given the task and a seed, it returns a scorer, or each node type's embeddings for an inner product.
UserModel = Callable[[Task, int], Scorer | Mapping[str, Any]]


def fit_model(task: Task, config: TrainConfig) -> Model:
    if config.horizon is not None:
        raise InputError("A forecast cannot be benchmarked or tuned here. Train it, and judge it by its backtest.")
    return model_entry(config.model).load_fit()(task, config, Session())


def user_scorer(name: str, fit: UserModel, task: Task, seed: int) -> Scorer:
    from dgl_hvgae.scoring.inner_product import InnerProductScorer

    result = fit(task, seed)
    if isinstance(result, Scorer):
        return result
    if not isinstance(result, Mapping):
        raise InputError(f"The model {name!r} must return a Scorer, or embeddings by node type; got {type(result)}.")
    embeddings = {
        key: np.asarray(rows.detach().cpu() if hasattr(rows, "detach") else rows) for key, rows in result.items()
    }
    shapes = {key: rows.shape for key, rows in embeddings.items()}
    width = next(iter(shapes.values()), ())[-1:]
    wanted = {key: (len(nodes), *width) for key, nodes in task.data.nodes.items()}
    if not width or shapes != wanted:
        raise InputError(f"The model {name!r} must return a row for every node, in the shapes {wanted}; got {shapes}.")
    return InnerProductScorer(embeddings)


def skips_mistyped_pairs(scorer: Scorer, data: Dataset) -> bool:
    """Whether the scorer rejects a pair of the wrong node types unseen, where other models have to score it."""
    names, first = [name for name, nodes in data.nodes.items() if len(nodes)], np.zeros(1, int)
    return len(names) > 1 and bool(scorer.mistyped_pairs(names[0], first, names[1], first)[0] <= IMPOSSIBLE)
