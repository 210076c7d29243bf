"""Many products of features and weights, written straight into the tables that the aggregation reads."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.autograd.function import once_differentiable

from dgl_hvgae.graph.arrays import Floats, Ints
from dgl_hvgae.kernels.backend import thread_count
from dgl_hvgae.kernels.sums import spread_rows, sum_rows
from dgl_hvgae.kernels.tensors import as_array, is_fused, unfilled
from dgl_hvgae.nn.features import NodeFeatures, SparseFeatures, first_rows


class Product(NamedTuple):
    """`features[:height] @ weight`, not yet computed."""

    features: NodeFeatures
    weight: torch.Tensor
    height: int


Part = Product | torch.Tensor


def stack_products(tables: list[list[Part]]) -> list[torch.Tensor]:
    """For each list, its parts one below another.

    Fused, this saves a copy of every table, and a buffer for each use of the same features in the backward pass.
    """
    parts = [part for table in tables for part in table]
    if not all(map(_can_fuse, parts)):
        return [torch.cat([_computed(part) for part in table]) for table in tables]
    tensors = {id(tensor): tensor for part in parts for tensor in _tensors(part)}
    return list(_Stack.apply(tables, *tensors.values()))


def _computed(part: Part) -> torch.Tensor:
    return first_rows(part.features, part.height) @ part.weight if isinstance(part, Product) else part


def _tensors(part: Part) -> list[torch.Tensor]:
    return [value for value in part if isinstance(value, torch.Tensor)] if isinstance(part, Product) else [part]


def _can_fuse(part: Part) -> bool:
    if isinstance(part, Product) and isinstance(part.features, SparseFeatures):
        return is_fused(part.weight) and is_fused(part.features.values) and not part.features.values.requires_grad
    return all(map(is_fused, _tensors(part)))


def _height(part: Part) -> int:
    return part.height if isinstance(part, Product) else len(part)


def _beside_rows(tables: list[list[Part]], stacked: Any) -> Iterator[tuple[Part, torch.Tensor]]:
    for parts, table in zip(tables, stacked, strict=True):
        if table is not None:
            yield from zip(parts, table.contiguous().split(list(map(_height, parts))), strict=True)


def _sparse_operands(features: SparseFeatures) -> tuple[Ints, Ints, Floats]:
    return features.csr.indptr, features.csr.columns, as_array(features.values)


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tables: list[list[Part]], *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        stacked = tuple(unfilled(sum(map(_height, parts)), _tensors(parts[0])[-1].shape[1]) for parts in tables)
        for part, rows in _beside_rows(tables, stacked):
            if not isinstance(part, Product):
                rows.copy_(part)
            elif isinstance(part.features, SparseFeatures):
                sum_rows(*_sparse_operands(part.features), as_array(part.weight), rows.numpy())
            else:
                rows.addmm_(part.features[: part.height], part.weight, beta=0)
        ctx.tables, ctx.inputs = tables, list(map(id, tensors))
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        return stacked

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grad_tables: torch.Tensor | None) -> Any:
        _ = ctx.saved_tensors  # raises if one was changed in place
        grads: dict[int, torch.Tensor] = {}

        def add(tensor: torch.Tensor, grad: torch.Tensor) -> None:
            grads[id(tensor)] = grads[id(tensor)] + grad if id(tensor) in grads else grad

        for part, rows in _beside_rows(ctx.tables, grad_tables):
            if not isinstance(part, Product):
                add(part, rows)
                continue
            features, weight, count = part
            if isinstance(features, SparseFeatures):
                grad = unfilled(*weight.shape)
                spread_rows(*_sparse_operands(features), as_array(rows), grad.numpy(), thread_count())
                add(weight, grad)
                continue
            add(weight, features[:count].T @ rows)
            if features.requires_grad:
                is_first = id(features) not in grads
                if is_first:
                    grads[id(features)] = unfilled(*features.shape)
                    grads[id(features)][count:] = 0
                grads[id(features)][:count].addmm_(rows, weight.T, beta=int(not is_first))
        return None, *map(grads.get, ctx.inputs)
