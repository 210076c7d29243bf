"""Where to train."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from dgl_hvgae.compat import dgl
from dgl_hvgae.errors import InstallError, TrainingError

SIGNS_OF_A_FULL_GPU = ("out of memory", "_STATUS_ALLOC_FAILED")


def choose_device(wanted: str) -> torch.device:
    """`auto` takes a GPU only if both torch and DGL can use it. Under torchrun each process takes its own."""
    if wanted == "cpu":
        return torch.device("cpu")
    obstacle = cuda_obstacle()
    if obstacle is None:
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK") or torch.cuda.current_device()))
    if wanted == "cuda":
        raise InstallError(f"{obstacle}, or train with --device cpu.")
    return torch.device("cpu")


@contextmanager
def running_on(device: torch.device) -> Iterator[None]:
    """Make `device` the current GPU, if it is one, and turn running out of its memory into a plain message."""
    try:
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            yield
    except (RuntimeError, dgl.DGLError) as error:
        # torch's allocator, the CUDA runtime, cuBLAS and DGL each raise an error of their own.
        if not any(sign in str(error) for sign in SIGNS_OF_A_FULL_GPU):
            raise
        raise TrainingError(
            "The GPU ran out of memory. Stop other programs that use it, train with --device cpu, "
            "or give the model smaller settings."
        ) from error


def cuda_obstacle() -> str | None:
    """Why no GPU can be used, and what would help. It is None if one can."""
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no CUDA device. Install a CUDA build of torch and an NVIDIA driver"
    if not dgl.ndarray.gpu().exist:  # unlike a copy to the GPU, this takes none of its memory
        return (
            f"DGL {dgl.__version__} was built without CUDA. Install a CUDA build, such as conda-forge's dgl=2.3=cuda*"
        )
    processes, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", "1")), torch.cuda.device_count()
    if processes > gpus:
        return f"Each of this machine's {processes} processes needs a GPU, and it has {gpus}. Lower --nproc-per-node"
    return None
