"""The choice of a device, on installs that are made up. The last test needs a real GPU."""

import pytest
import torch

import dgl_hvgae as hv
from dgl_hvgae.compat import dgl
from dgl_hvgae.config import DEFAULT_MODEL
from dgl_hvgae.errors import InstallError, TrainingError
from dgl_hvgae.models.autoencoder.settings import PRESETS
from dgl_hvgae.training.device import choose_device
from dgl_hvgae.training.process_group import joined_group
from tests.graphs import planted

HAS_GPU = choose_device("auto").type == "cuda"


@pytest.mark.parametrize("model", ["gae", DEFAULT_MODEL])
def test_cuda_without_a_gpu_says_what_to_install(hvgae, monkeypatch, model):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    message = hvgae(f"train example -o run --model {model} --device cuda", fails=True).stderr
    assert "Install a CUDA build of torch" in message and "--device cpu" in message


@pytest.fixture
def cuda_torch(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)


@pytest.mark.skipif(HAS_GPU, reason="needs a DGL that cannot use CUDA")
def test_a_cpu_only_dgl_beside_a_cuda_torch(cuda_torch):
    assert choose_device("auto") == choose_device("cpu") == torch.device("cpu")
    with pytest.raises(InstallError, match=r"DGL .* was built without CUDA\. Install"):
        choose_device("cuda")


def test_each_process_of_a_machine_takes_its_own_gpu(cuda_torch, monkeypatch):
    monkeypatch.setattr(dgl.DGLGraph, "to", lambda graph, _: graph)
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert choose_device("auto") == torch.device("cuda", 3)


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


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU that torch and DGL can use")
@pytest.mark.parametrize("model", PRESETS)
@pytest.mark.parametrize("batching", ["whole-graph", "mini-batch"])
def test_a_gpu_reaches_the_cpus_quality_and_its_run_opens_on_a_cpu(model, batching, tmp_path):
    cpu, gpu = (hv.fit(planted(), model, device=device, options={"batching": batching}) for device in ("cpu", "cuda"))
    gpu.save(tmp_path / "run")
    loaded = hv.load_model(tmp_path / "run")
    assert loaded.predict("likes")["score"].to_numpy() == pytest.approx(gpu.predict("likes")["score"], abs=1e-4)
    found, expected = (trained.evaluate(baselines=False, audit=False).overall["auc"] for trained in (loaded, cpu))
    assert found == pytest.approx(expected, abs=0.03)
