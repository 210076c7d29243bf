"""hvgae doctor"""

import platform
import sys
from importlib import metadata
from typing import Any

import click

from dgl_hvgae import __version__
from hvgae_cli import common

LIBRARIES = ("torch", "dgl", "numpy", "scipy", "numba", "pyarrow", "pandas", "scikit-learn")


@click.command("doctor", epilog=common.examples("hvgae doctor"))
@common.json_option
def command(as_json: bool) -> None:
    """Print the versions, threads and device in use, and why a GPU is not.

    Fails, with versions that work, if DGL does not load beside this torch.
    """
    facts: dict[str, Any] = {
        "hvgae": __version__,
        "python": f"{platform.python_version()} at {sys.executable}",
        "system": platform.platform(),
        **{name: _version(name) for name in LIBRARIES},
    }
    try:
        facts.update(_in_use())
    finally:
        if as_json:
            common.print_json(facts)
        else:
            click.echo("\n".join(f"{name:15}{value}" for name, value in facts.items()))


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "not installed"


def _in_use() -> dict[str, Any]:
    import dgl_hvgae.compat  # noqa: F401  (first, since its error names versions that work)

    # isort: split
    import psutil
    import torch

    from dgl_hvgae.kernels.backend import thread_count
    from dgl_hvgae.training.device import choose_device, cuda_obstacle

    memory = psutil.virtual_memory()
    return {
        "torch_threads": torch.get_num_threads(),
        "numba_threads": thread_count(),
        "memory": f"{memory.available / 1e9:.1f} of {memory.total / 1e9:.1f} GB free",
        "device": str(choose_device("auto")),
        "gpu": cuda_obstacle() or torch.cuda.get_device_name(),
    }
