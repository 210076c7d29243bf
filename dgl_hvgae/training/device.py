"""Where to train."""

import os

import torch

from dgl_hvgae.compat import dgl
from dgl_hvgae.errors import InstallError


def choose_device(wanted: str) -> torch.device:
    """`auto` takes a GPU only if both torch and DGL can use it. Under torchrun each process takes its own."""
    if wanted == "cpu":
        return torch.device("cpu")
    obstacle = _cuda_obstacle()
    if obstacle is None:
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))
    if wanted == "cuda":
        raise InstallError(f"{obstacle}, or train with --device cpu.")
    return torch.device("cpu")


def _cuda_obstacle() -> str | None:
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no CUDA device. Install a CUDA build of torch and an NVIDIA driver"
    try:
        dgl.graph(([0], [0])).to("cuda")
    except dgl.DGLError:
        return f"DGL {dgl.__version__} was built without CUDA. Install a CUDA build, such as conda-forge's dgl 2.3"
    return None
