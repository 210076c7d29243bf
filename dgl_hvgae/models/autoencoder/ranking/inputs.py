"""Each node's input vector: a learned id embedding, plus a projection of its attributes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from dgl_hvgae.graph.arrays import Floats, Ints, Mask
from dgl_hvgae.graph.dataset import Dataset
from dgl_hvgae.models.autoencoder.inputs import ColumnScale
from dgl_hvgae.models.linear import leading_directions
from dgl_hvgae.nn.csr import CSRIndex
from dgl_hvgae.nn.features import FeatureDict, NodeFeatures, SparseFeatures, as_features, dropout

PROJECTION_GAIN = 8.0  # so that the first steps of training do not wash the principal directions out
START_STD = 0.03


class InputShape(NamedTuple):
    nodes: int  # in training
    attributes: int  # columns; 0 for none


def input_shapes(data: Dataset, use_attributes: bool) -> dict[str, InputShape]:
    """Features that are derived from links are left out: the layers compute such means from the visible links."""
    return {
        name: InputShape(len(nodes), nodes.features.shape[1] if use_attributes and nodes.features is not None else 0)
        for name, nodes in data.nodes.items()
    }


class NodeInputs(nn.Module):
    """h⁰_i = e_i + x_i P, with an id embedding e_i for each node and a projection P for each type with attributes."""

    def __init__(self, shapes: Mapping[str, InputShape], width: int, drop: float) -> None:
        super().__init__()
        self.shapes, self.drop = dict(shapes), drop
        self.described = [name for name, shape in shapes.items() if shape.attributes]
        self.embeddings = nn.ParameterList(START_STD * torch.randn(shape.nodes, width) for shape in shapes.values())
        self.scales = [ColumnScale(shapes[name].attributes, "balanced") for name in self.described]
        self.scaling = nn.ModuleList(self.scales)
        self.projections = nn.ParameterList(
            START_STD * torch.randn(shapes[name].attributes, width) for name in self.described
        )

    def fit(self, data: Dataset) -> None:
        """Fit the attributes' scales. A projection that has to drop dimensions starts at the principal directions."""
        for name, scale, projection in zip(self.described, self.scales, self.projections, strict=True):
            scale.fit(data.nodes[name].features)
            if len(projection) > projection.shape[1] and len(data.nodes[name]):
                scaled = scale.scaled(data.nodes[name].features, 1.0)
                directions = leading_directions(scaled, projection.shape[1], np.ravel(scaled.mean(axis=0)))
                projection.data.copy_(PROJECTION_GAIN * torch.from_numpy(directions))

    def adopt(self, tables: Sequence[Floats]) -> None:
        """Take each type's id embeddings (nodes, width) without copying them."""
        self.embeddings = nn.ParameterList(map(torch.from_numpy, tables))
        sized = zip(self.shapes.items(), tables, strict=True)
        self.shapes = {name: shape._replace(nodes=len(table)) for (name, shape), table in sized}

    def attributes(self, data: Dataset) -> dict[str, NodeFeatures]:
        """The scaled attributes of the types that have some."""
        scaled = zip(self.described, self.scales, strict=True)
        return {name: as_features(scale.scaled(data.nodes[name].features, 1.0)) for name, scale in scaled}

    def one_hot_ids(self, is_used: Mapping[str, Mask], trained_rows: Mapping[str, Ints] | None) -> FeatureDict:
        """Each node's row in training, or an empty row if it is new or its id is not to be used."""
        ids = {}
        for name, shape in self.shapes.items():
            rows = np.arange(shape.nodes) if trained_rows is None else trained_rows[name]
            has_id = is_used[name] & (rows >= 0)
            csr = CSRIndex(np.append(0, np.cumsum(has_id)), rows[has_id], shape.nodes)
            ids[name] = SparseFeatures(csr, torch.ones(len(csr.columns)))
        return ids

    def forward(self, ids: FeatureDict, attributes: FeatureDict) -> dict[str, torch.Tensor]:
        tables = zip(self.shapes, self.embeddings, strict=True)
        inputs = {name: dropout(ids[name], self.drop, self.training) @ table for name, table in tables}
        for name in self.described:
            inputs[name] = inputs[name] + self.project(name, attributes[name], self.drop)
        return inputs

    def project(self, node_type: str, attributes: NodeFeatures, drop: float) -> torch.Tensor:
        return dropout(attributes, drop, self.training) @ self.projections[self.described.index(node_type)]
