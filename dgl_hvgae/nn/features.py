"""Node features, dense or sparse, as the layers take them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch.utils.weak import WeakIdKeyDictionary

from dgl_hvgae.graph.arrays import Features, Ints
from dgl_hvgae.kernels.tensors import as_index
from dgl_hvgae.nn.csr import CSRIndex
from dgl_hvgae.nn.products import weighted_sum


@dataclass(frozen=True, eq=False)
class SparseFeatures:
    """A constant sparse matrix that keeps its transpose, which every backward pass needs."""

    csr: CSRIndex
    values: torch.Tensor  # (entries,)

    @property
    def shape(self) -> tuple[int, int]:
        return self.csr.num_rows, self.csr.num_columns

    def __len__(self) -> int:
        return self.csr.num_rows

    def __matmul__(self, weight: torch.Tensor) -> torch.Tensor:
        return weighted_sum(self.csr, self.values, weight)

    def to(self, device: torch.device) -> "SparseFeatures":
        return SparseFeatures(self.csr, self.values.to(device))


NodeFeatures = torch.Tensor | SparseFeatures
FeatureDict = Mapping[str, NodeFeatures]
Rows = TypeVar("Rows", bound=NodeFeatures)

_converted = WeakIdKeyDictionary()


def as_features(values: Features | NodeFeatures) -> NodeFeatures:
    """From a NumPy array, a SciPy matrix, or a torch tensor of any layout. What is sparse stays sparse."""
    if isinstance(values, SparseFeatures):
        return values
    if isinstance(values, torch.Tensor):
        return values if values.layout == torch.strided else _from_sparse_tensor(values)
    if not sp.issparse(values):
        return torch.from_numpy(np.require(values, np.float32, ["C", "W"]))
    matrix = sp.csr_matrix(values)
    return SparseFeatures(CSRIndex(matrix.indptr, matrix.indices, matrix.shape[1]), torch.tensor(matrix.data).float())


def _from_sparse_tensor(values: torch.Tensor) -> SparseFeatures:
    version, features = _converted.get(values, (None, None))
    if version != values._version:
        entries = values.to_sparse_coo().coalesce()
        rows, columns = entries.indices().cpu().numpy()
        csr, _ = CSRIndex.of_entries(rows, columns, (values.shape[0], values.shape[1]))
        features = SparseFeatures(csr, entries.values())
        if not values.requires_grad:
            _converted[values] = values._version, features
    return features


def take_rows(features: Rows, rows: Ints) -> Rows:
    if isinstance(features, torch.Tensor):
        return cast(Rows, features.index_select(0, as_index(rows, features)))
    csr, entries = features.csr.select(rows)
    return cast(Rows, SparseFeatures(csr, features.values[as_index(entries, features.values)]))


def first_rows(features: Rows, count: int) -> Rows:
    if count == len(features):
        return features
    return cast(Rows, features[:count]) if isinstance(features, torch.Tensor) else take_rows(features, np.arange(count))


def dropout(features: NodeFeatures, rate: float, training: bool = True) -> NodeFeatures:
    if not (training and rate):
        return features
    if isinstance(features, SparseFeatures):
        return SparseFeatures(features.csr, features.values * _kept(features.values, rate))
    return features * _kept(features, rate)


def _kept(like: torch.Tensor, rate: float) -> torch.Tensor:
    # Several times quicker on a CPU than the Bernoulli draw in torch's own dropout.
    return torch.rand_like(like).ge_(rate).div_(1 - rate)
