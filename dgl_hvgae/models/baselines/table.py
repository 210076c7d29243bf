"""A model that is a table of vectors, one for each node."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.base import Embedding, Model
from dgl_hvgae.models.baselines.edge_operators import OperatorScorer
from dgl_hvgae.models.baselines.untyped import as_points
from dgl_hvgae.scoring.scorer import Scorer
from dgl_hvgae.storage.codec import State


@dataclass(frozen=True, eq=False)
class TableModel(Model):
    """Links that it was not trained on do not change it, and a new node gets its type's mean."""

    reads_links = False

    codes: dict[str, Floats]
    operator: str
    weights: Floats

    def scorer(self, data: Dataset) -> Scorer:
        return OperatorScorer(self.codes, self.operator, self.weights)

    def embed(self, data: Dataset) -> dict[str, Embedding]:
        return as_points(self.codes)

    def reindexed(self, trained_rows: Mapping[str, Ints]) -> Model:
        padded = {
            name: np.vstack([vectors, vectors.sum(axis=0) / max(len(vectors), 1)])
            for name, vectors in self.codes.items()
        }
        return replace(self, codes={name: vectors[trained_rows[name]] for name, vectors in padded.items()})

    def state(self) -> State:
        arrays = {f"codes.{position}": vectors for position, vectors in enumerate(self.codes.values())}
        return State({"node_types": list(self.codes), "operator": self.operator}, {**arrays, "weights": self.weights})

    @classmethod
    def from_state(cls, state: State) -> Model:
        codes = {name: state.arrays[f"codes.{position}"] for position, name in enumerate(state.settings["node_types"])}
        return cls(codes, state.settings["operator"], state.arrays["weights"])
