"""The choice of a device, on installs that are made up. tests/gpu has the tests that need a real GPU."""

from contextlib import nullcontext

import pytest
import torch

import dgl_hvgae as hv
from dgl_hvgae.compat import dgl
from dgl_hvgae.config import DEFAULT_MODEL
from dgl_hvgae.errors import HvgaeWarning, InstallError, TrainingError
from dgl_hvgae.training.device import choose_device
from dgl_hvgae.training.process_group import joined_group
from tests.graphs import planted


@pytest.mark.parametrize("model", ["gae", DEFAULT_MODEL])
def test_cuda_without_a_gpu_says_what_to_install(hvgae, monkeypatch, model):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    message = hvgae(f"train example -o run --model {model} --device cuda", fails=True).stderr
    assert "Install a CUDA build of torch" in message and "--device cpu" in message


@pytest.fixture
def cuda_torch(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)


@pytest.fixture
def four_gpus(cuda_torch, monkeypatch):
    monkeypatch.setattr(type(dgl.ndarray.gpu()), "exist", True)


@pytest.mark.skipif(dgl.ndarray.gpu().exist, reason="needs a DGL that cannot use CUDA")
def test_a_cpu_only_dgl_beside_a_cuda_torch(cuda_torch, hvgae):
    assert choose_device("auto") == choose_device("cpu") == torch.device("cpu")
    with pytest.raises(InstallError, match=r"DGL .* was built without CUDA\. Install"):
        choose_device("cuda")
    assert "was built without CUDA" in hvgae("doctor").stdout


def test_a_model_that_cannot_use_a_gpu_says_so():
    with pytest.warns(HvgaeWarning, match="popularity was trained on the CPU"):
        hv.fit(planted(), "popularity", device="cuda")


def test_each_process_of_a_machine_takes_its_own_gpu(four_gpus, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert choose_device("auto") == torch.device("cuda", 3)


def test_more_processes_than_gpus_train_on_the_cpu_or_are_refused(four_gpus, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "5")
    assert choose_device("auto") == torch.device("cpu")
    with pytest.raises(InstallError, match=r"5 processes needs a GPU, and it has 4\. Lower --nproc-per-node"):
        choose_device("cuda")


@pytest.mark.parametrize("model", ["gae", "hetsann", DEFAULT_MODEL])
def test_a_gpu_without_room_is_passed_over_unless_it_is_asked_for(four_gpus, monkeypatch, model):
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1e3, 8e9))
    assert hv.fit(planted(), model, targets="likes", epochs=1).facts["device"] == "cpu"
    with pytest.raises(TrainingError, match=r"needs about .* Try --device cpu, or "):
        hv.fit(planted(), model, targets="likes", device="cuda")


@pytest.mark.parametrize(
    "error",
    [
        torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        dgl.DGLError("Check failed: e == cudaSuccess: CUDA: out of memory"),
    ],
)
def test_a_full_gpu_gets_a_plain_message(error):
    with pytest.raises(TrainingError, match=r"GPU ran out of memory.*--device cpu"), joined_group(torch.device("cpu")):
        raise error


def test_other_errors_stay_as_they_are():
    with pytest.raises(RuntimeError, match="shapes"), joined_group(torch.device("cpu")):
        torch.ones(2, 3) @ torch.ones(2, 3)
