"""Where the weights of single nodes lie, for a model whose graph has gained or lost nodes since training."""

from collections.abc import Mapping

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.storage.codec import State

TrainedRows = Mapping[str, Ints]  # by type, each node's row in training, or -1 if it is new
KEY = "trained_rows"


def chained(trained_rows: TrainedRows | None, earlier_rows: TrainedRows) -> TrainedRows:
    """The rows in training of nodes that had the `earlier_rows` in a graph with these `trained_rows`."""
    if trained_rows is None:
        return earlier_rows
    return {name: np.append(trained_rows[name], -1)[rows] for name, rows in earlier_rows.items()}


def with_trained_rows(state: State, trained_rows: TrainedRows | None) -> State:
    if trained_rows is None:
        return state
    arrays = {f"{KEY}.{at}": rows.astype(np.int32) for at, rows in enumerate(trained_rows.values())}
    return State({**state.settings, KEY: list(trained_rows)}, {**state.arrays, **arrays})


def split_trained_rows(state: State) -> tuple[State, TrainedRows | None]:
    """The two arguments of `with_trained_rows`."""
    if KEY not in state.settings:
        return state, None
    settings, arrays = dict(state.settings), dict(state.arrays)
    trained_rows = {name: arrays.pop(f"{KEY}.{at}").astype(np.int64) for at, name in enumerate(settings.pop(KEY))}
    return State(settings, arrays), trained_rows


def erased(vectors: Floats, trained_rows: Ints) -> Floats:
    """A table of id vectors, with zeros for the nodes that were removed."""
    is_used = np.zeros(len(vectors), bool)
    is_used[trained_rows[trained_rows >= 0]] = True
    return vectors if is_used.all() else np.where(is_used[:, None], vectors, np.float32(0))
