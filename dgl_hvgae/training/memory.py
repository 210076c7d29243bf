"""The memory that a job may use, and the refusal of one that needs more."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from dgl_hvgae.errors import TrainingError

GB = 1e9
CGROUP_MEMBERSHIP, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class Memory(NamedTuple):
    """A device's memory in bytes. `free` leaves out what this process holds already."""

    total: float
    free: float

    @classmethod
    def of(cls, device: torch.device, limit_gb: float = 0) -> "Memory":
        """Measure the device's memory. A container's or a batch job's limit, or `limit_gb`, may lower it."""
        if device.type == "cuda":
            free, total = torch.cuda.mem_get_info(device)
            free += torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)  # torch's cache
        else:
            machine = psutil.virtual_memory()
            total = min([machine.total, *cgroup_limits()])
            free = min(machine.available, total - psutil.Process().memory_info().rss)
        return cls(min(total, limit_gb * GB), min(free, limit_gb * GB)) if limit_gb else cls(total, free)

    def is_ample_for(self, needed: float) -> bool:
        """Whether `needed` fits with room to spare. It rests mostly on the total, so that runs decide alike."""
        return needed <= min(self.total / 2, self.free)

    def require(self, needed: float, job: str, remedy: str) -> None:
        if needed > self.free:
            raise TrainingError(
                f"{job} needs about {needed / GB:.3g} GB of memory, and {self.free / GB:.3g} GB are free. {remedy}"
            )


def cgroup_limits() -> list[int]:
    """The memory limits of this process's control group and of every group above it, under cgroup v1 and v2.

    Slurm and systemd set the limit on a group between the root and the process. A container sees its group as the root.
    """
    limits = []
    for line in CGROUP_MEMBERSHIP.read_text("utf-8", "replace").splitlines() if CGROUP_MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        group, file = Path(name.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit is a missing file, or the word "max"
                limits.append(int((CGROUP_ROOT / controllers / level / file).read_bytes()))
    return limits
