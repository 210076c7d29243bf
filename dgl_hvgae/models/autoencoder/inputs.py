"""What the first layer sees: scaled features, or a learned vector for each node of a type that has none."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn

from dgl_hvgae.graph.arrays import Features, Floats, Ints
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.autoencoder.settings import AutoencoderSettings
from dgl_hvgae.nn.features import FeatureDict, NodeFeatures, as_features


class NodeInput(NamedTuple):
    node_type: str
    columns: int  # features, or the nodes seen in training
    has_features: bool


def node_inputs(data: Dataset, use_features: bool) -> list[NodeInput]:
    inputs = []
    for name, nodes in data.nodes.items():
        features = data.features(name) if use_features else None
        if features is not None and features.shape[1]:
            inputs.append(NodeInput(name, features.shape[1], True))
        else:
            inputs.append(NodeInput(name, max(len(nodes), 1), False))
    return inputs


class ColumnScale(nn.Module):
    """Fitted on the training graph and stored, so that a node's input never depends on which others are present."""

    offset: torch.Tensor
    factor: torch.Tensor

    def __init__(self, columns: int, scaling: str) -> None:
        super().__init__()
        self.scaling = scaling
        self.register_buffer("offset", torch.zeros(columns))
        self.register_buffer("factor", torch.ones(columns))

    def fit(self, features: Features) -> None:
        if not features.shape[0]:
            return
        if self.scaling == "shrink":
            largest = abs(features).max(axis=0)
            self.factor[:] = torch.from_numpy(1 / np.maximum(_flat(largest), 1))
        elif self.scaling in ("standard", "balanced"):
            exact = features.astype(np.float64)
            mean = _flat(exact.mean(axis=0))
            variance = _flat(exact.power(2).mean(axis=0)) - mean**2 if sp.issparse(exact) else exact.var(axis=0)
            self.factor[:] = torch.from_numpy(np.where(variance > 1e-12 * (1 + mean**2), variance, 1 + mean**2) ** -0.5)
            if not sp.issparse(features):  # centring would fill a sparse matrix
                self.offset[:] = torch.from_numpy(mean)
            if self.scaling == "balanced":
                self._balance(features)

    def _balance(self, features: Features) -> None:
        """Standardising gives a rare word a huge value. Weigh columns as TF-IDF does, and make rows about 1 long."""
        used = _flat((features != 0).sum(axis=0)) / features.shape[0]
        self.factor *= torch.from_numpy(np.sqrt(used) * np.log(1 + 1 / np.maximum(used, 1e-12)))
        scaled = self.scaled(features, 1.0)
        squares = np.square(scaled.data if sp.issparse(scaled) else scaled, dtype=np.float64).sum()
        self.factor /= np.sqrt(squares / features.shape[0]) or 1.0

    def scaled(self, features: Features, gain: float) -> Features:
        offset, factor = self.offset.cpu().numpy(), gain * self.factor.cpu().numpy()
        rows = np.ones(features.shape[0], np.float32)
        if self.scaling in ("l1", "l2"):
            order = int(self.scaling[1])
            exact = abs(features).astype(np.float64)
            lengths = _flat((exact.power(order) if sp.issparse(exact) else exact**order).sum(axis=1)) ** (1 / order)
            rows /= np.where(lengths > 0, lengths, 1)
        if not sp.issparse(features):
            return (features - offset) * factor * rows[:, None]
        matrix = sp.csr_matrix(features, copy=True)
        matrix.data *= factor[matrix.indices] * np.repeat(rows, np.diff(matrix.indptr))
        return matrix


def _flat(values: Features) -> Floats:
    return np.ravel(values.toarray() if sp.issparse(values) else values)  # type: ignore[union-attr]


class Inputs(nn.Module):
    def __init__(self, inputs: list[NodeInput], settings: AutoencoderSettings) -> None:
        super().__init__()
        self.gain = settings.feature_factor
        self.scales = {
            name: ColumnScale(columns, settings.scaling) for name, columns, has_features in inputs if has_features
        }
        self.widths = {name: columns for name, columns, _ in inputs}
        featureless = [name for name in self.widths if name not in self.scales]
        self.first_column = dict.fromkeys(featureless, 0)
        self.embedded = featureless if settings.id_width else []
        if settings.layer == "gcn" and not settings.id_width:  # one matrix serves all types: no column is shared
            used = max((self.widths[name] for name in self.scales), default=0)
            for name in featureless:
                self.first_column[name], used = used, used + self.widths[name]
                self.widths[name] = used
        self.columns = dict(self.widths)
        self.widths.update(dict.fromkeys(self.embedded, settings.id_width))
        self.scaling = nn.ModuleList(self.scales.values())
        self.embeddings = nn.ParameterList(
            0.1 * torch.randn(self.columns[name], settings.id_width) for name in self.embedded
        )

    def fit(self, data: Dataset) -> None:
        for name, scale in self.scales.items():
            scale.fit(data.features(name))

    def prepare(self, data: Dataset, trained_rows: Mapping[str, Ints] | None = None) -> FeatureDict:
        """The constant part: scaled features, and one-hot rows. A new node without features has an empty row."""
        prepared = {}
        for name, columns in self.columns.items():
            if name in self.scales:
                prepared[name] = self.scales[name].scaled(data.features(name), self.gain)
            else:
                rows = np.arange(len(data.nodes[name])) if trained_rows is None else trained_rows[name]
                known = np.flatnonzero(rows >= 0)
                entries = np.ones(len(known), np.float32), (known, rows[known] + self.first_column[name])
                prepared[name] = sp.csr_matrix(entries, shape=(len(rows), columns))
        return {name: as_features(values) for name, values in prepared.items()}

    def forward(self, prepared: FeatureDict) -> dict[str, NodeFeatures]:
        learned = {name: prepared[name] @ table for name, table in zip(self.embedded, self.embeddings, strict=True)}
        return {**prepared, **learned}
