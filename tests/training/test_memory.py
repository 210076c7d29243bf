from types import SimpleNamespace

import psutil
import pytest
import torch

from dgl_hvgae.training import memory

UNLIMITED_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("membership", "files", "total"),
    [
        ("0::/", {"memory.max": 3_000_000_000}, 3e9),
        ("0::/", {"memory.max": "max"}, 8e9),
        (
            "0::/slurm/job_7/step_0",
            {"slurm/job_7/memory.max": 4_000_000_000, "slurm/job_7/step_0/memory.max": "max"},
            4e9,
        ),
        ("0::/slurm/job_7", {"slurm/job_8/memory.max": 1}, 8e9),
        (
            "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/task_0\n0::/",
            {"memory/memory.limit_in_bytes": UNLIMITED_V1, "memory/slurm/job_7/memory.limit_in_bytes": 5_000_000_000},
            5e9,
        ),
        ("4:memory:/docker/4f2a", {"memory/memory.limit_in_bytes": 6_000_000_000}, 6e9),
        (None, {}, 8e9),
    ],
    ids=["container", "no limit", "Slurm", "another job", "Slurm on v1", "Docker on v1", "not Linux"],
)
def test_the_tightest_limit_of_the_enclosing_cgroups_counts(tmp_path, monkeypatch, membership, files, total):
    for name, content in {**files, **({"cgroup": membership} if membership else {})}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8e9, available=8e9))
    found = memory.Memory.of(torch.device("cpu"))
    assert found.free < found.total == total
