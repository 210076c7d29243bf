"""The memory that a job may use, and the refusal of one that needs more."""

from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from dgl_hvgae.errors import TrainingError

GB = 1e9
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Memory(NamedTuple):
    """In bytes. `free` leaves out what this process holds already."""

    total: float
    free: float

    @classmethod
    def of(cls, device: torch.device, limit_gb: float = 0) -> "Memory":
        """The device's, or less under a container's limit or `limit_gb`."""
        if device.type == "cuda":
            free, total = torch.cuda.mem_get_info(device)
        else:
            machine = psutil.virtual_memory()
            total = min([machine.total, *_container_limits()])
            free = min(machine.available, total - psutil.Process().memory_info().rss)
        return cls(min(total, limit_gb * GB), min(free, limit_gb * GB)) if limit_gb else cls(total, free)

    def is_ample_for(self, needed: float) -> bool:
        """Mostly a matter of the total, so that a choice made from it is the same from one run to the next."""
        return needed <= min(self.total / 2, self.free)

    def require(self, needed: float, job: str, remedy: str) -> None:
        if needed > self.free:
            raise TrainingError(
                f"{job} needs about {needed / GB:.3g} GB of memory, and {self.free / GB:.3g} GB are free. {remedy}"
            )


def _container_limits() -> list[int]:
    texts = (path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists())
    return [int(text) for text in texts if text.isdigit()]
