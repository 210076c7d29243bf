"""The choice of a device, and between whole-graph and mini-batch training, made before anything large is built."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Protocol

import torch

from dgl_hvgae.config import TrainConfig
from dgl_hvgae.errors import InputError, TrainingError
from dgl_hvgae.kernels.tensors import is_fused
from dgl_hvgae.training.device import choose_device, running_on
from dgl_hvgae.training.memory import GB, Memory
from dgl_hvgae.training.process_group import ProcessGroup, is_alone


class MemoryEstimate(Protocol):
    """A dataclass with the bytes that each way of training takes. Its field `fused` says which operators run."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    narrower: ClassVar[str]  # the options that make the network smaller

    @property
    def settings(self) -> Any: ...

    @property
    def whole_graph(self) -> float: ...

    @property
    def mini_batch(self) -> float: ...


class Plan(NamedTuple):
    batching: str
    needed: float  # bytes

    def facts(self, group: ProcessGroup) -> dict[str, float | str]:
        gigabytes = float(f"{self.needed / GB:.2g}")
        return {"batching": self.batching, "estimated_gb": gigabytes, "device": group.device.type}


def plan_device(footprint: MemoryEstimate, config: TrainConfig) -> torch.device:
    """`auto` passes over a GPU that has no room for the job, except under torchrun, where all must choose alike."""
    device = choose_device(config.device)
    if config.device == "auto" and device.type == "cuda" and is_alone():
        try:
            with running_on(device):
                plan_training(footprint, config, ProcessGroup(device))
        except TrainingError:
            return torch.device("cpu")
    return device


def plan_training(footprint: MemoryEstimate, config: TrainConfig, group: ProcessGroup) -> Plan:
    """Whole-graph training wherever it fits with room to spare, as it is far quicker. What cannot fit is refused."""
    footprint = replace(footprint, fused=group.device.type == "cpu" and is_fused(torch.empty(0)))
    settings = footprint.settings
    must_be_whole = settings.batching == "whole-graph" or config.loss == "all-pairs"
    must_be_batched = settings.batching == "mini-batch" or group.size > 1
    if must_be_whole and must_be_batched:
        raise InputError(
            "The all-pairs loss and batching=whole-graph need the whole graph in one process, so they go neither "
            "with batching=mini-batch nor with torchrun. Leave them out."
        )
    memory, whole, batched = Memory.of(group.device, settings.memory_gb), footprint.whole_graph, footprint.mini_batch
    elsewhere = "--device cpu, or " if group.device.type == "cuda" else ""
    if must_be_whole or (not must_be_batched and (whole <= batched or memory.is_ample_for(whole))):
        remedy = "--option batching=mini-batch with --loss sampled" if batched <= memory.free else footprint.narrower
        memory.require(whole, "Training on the whole graph", f"Try {elsewhere}{remedy}.")
        return Plan("whole-graph", whole)
    remedy = f"a smaller option batch_size or fanout, or {footprint.narrower}"
    memory.require(batched, "Mini-batch training", f"Try {elsewhere}{remedy}.")
    return Plan("mini-batch", batched)
