"""The processes of a `torchrun` job, joined through `torch.distributed`. Only tensors pass between them."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import safetensors.numpy
import torch
import torch.distributed as dist

from dgl_hvgae.errors import TrainingError
from dgl_hvgae.storage.codec import State
from dgl_hvgae.training.device import running_on
from dgl_hvgae.training.session import Checkpoints, Session

SIGNS_OF_A_LOST_PEER = ("gloo", "nccl", "connection")


@dataclass(frozen=True)
class ProcessGroup:
    """This process's number, and how many there are. With one process, nothing is sent."""

    device: torch.device
    rank: int = 0
    size: int = 1

    def mean(self, value: float) -> float:
        return self._sum(value) / self.size

    def average_gradients(self, parameters: Sequence[torch.Tensor]) -> None:
        """Give every parameter its mean gradient over the processes. One that has none counts as 0."""
        if self.size > 1:
            joined = torch.cat(
                [(torch.zeros_like(each) if each.grad is None else each.grad).ravel() for each in parameters]
            )
            dist.all_reduce(joined)
            for each, part in zip(
                parameters, joined.div_(self.size).split([each.numel() for each in parameters]), strict=True
            ):
                each.grad = part.view_as(each)

    def from_first(self, value: float) -> float:
        return self._sum(0.0 if self.rank else value)

    def bytes_from_first(self, data: bytes) -> bytes:
        length = int(self.from_first(len(data)))
        if self.size == 1 or not length:
            return data[:length]
        buffer = torch.frombuffer(bytearray(length if self.rank else data), dtype=torch.uint8).to(self.device)
        dist.broadcast(buffer, 0)
        return buffer.cpu().numpy().tobytes()

    def bytes_to_first(self, data: bytes) -> Iterator[bytes]:
        """Every process's bytes in their order, for the first process. The others get none."""
        if self.rank:
            dist.send(torch.tensor(len(data), device=self.device), 0)
            if data:
                dist.send(torch.frombuffer(bytearray(data), dtype=torch.uint8).to(self.device), 0)
            return
        yield data
        for sender in range(1, self.size):
            dist.recv(length := torch.tensor(0, device=self.device), sender)
            buffer = torch.empty(int(length), dtype=torch.uint8, device=self.device)
            if len(buffer):
                dist.recv(buffer, sender)
            yield buffer.cpu().numpy().tobytes()

    def check_same(self, job: str) -> None:
        """Every process refuses if any was given another job than the first."""
        if self._sum(self.bytes_from_first(job.encode()) != job.encode()):
            raise TrainingError(
                "The processes were given different data or settings. Run one command on every machine."
            )

    def shared_session(self, session: Session, *job: object) -> Session:
        """`session` for training together, with the first process's checkpoints. `job` must print the same in all."""
        if self.size == 1:
            return session
        self.check_same(repr(job))
        session.facts["processes"] = self.size
        return replace(session, checkpoints=SharedCheckpoints(session.checkpoints, self))

    def _sum(self, value: float) -> float:
        if self.size == 1:
            return value
        total = torch.tensor(float(value), dtype=torch.float64, device=self.device)
        dist.all_reduce(total)
        return total.item()


def is_alone() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) == 1


@contextmanager
def joined_group(device: torch.device, remedy: str = "Start the job again with --resume.") -> Iterator[ProcessGroup]:
    """Join the job that torchrun describes in the environment, if there is one. Inside, `device` is the current GPU."""
    with running_on(device):
        yield from _joined(device, remedy)


def _joined(device: torch.device, remedy: str) -> Iterator[ProcessGroup]:
    if is_alone():
        yield ProcessGroup(device)
        return
    is_ours = not dist.is_initialized()
    try:
        if is_ours:
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        yield ProcessGroup(device, dist.get_rank(), dist.get_world_size())
        # gloo's threads need the GIL to free their last tensor, and torch 2.3 holds it while it waits for them to end.
        dist.barrier()
    except RuntimeError as error:
        if isinstance(error, dist.DistError) or any(sign in str(error).lower() for sign in SIGNS_OF_A_LOST_PEER):
            raise TrainingError(
                f"Another process of this job stopped or cannot be reached ({str(error).splitlines()[0]}) {remedy}"
            ) from error
        raise
    finally:
        if is_ours and dist.is_initialized():
            dist.destroy_process_group()


@dataclass(frozen=True)
class SharedCheckpoints:
    """The first process's checkpoints, which it hands to the others: they need no common disk."""

    local: Checkpoints | None
    group: ProcessGroup

    def load(self) -> State | None:
        state = self.local.load() if self.local and not self.group.rank else None
        if self.group.size == 1:
            return state
        parts = (json.dumps(state.settings).encode(), safetensors.numpy.save(state.arrays)) if state else (b"", b"")
        settings, arrays = map(self.group.bytes_from_first, parts)
        return State(json.loads(settings), safetensors.numpy.load(arrays)) if settings else None

    def save(self, state: State) -> None:
        if self.local and not self.group.rank:
            self.local.save(state)
