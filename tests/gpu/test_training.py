"""Training on the GPU, beside the same job on the CPU."""

import pytest
import torch

import dgl_hvgae as hv
from dgl_hvgae.config import DEFAULT_MODEL, TrainConfig
from dgl_hvgae.errors import HvgaeWarning, TrainingError
from dgl_hvgae.graph.task import Task
from dgl_hvgae.registry import model_entry
from dgl_hvgae.training import loop
from dgl_hvgae.training.session import Session
from tests.graphs import family_triples, planted
from tests.training.test_loop import Interrupting

MODELS = [
    (DEFAULT_MODEL, None),
    ("gae", None),
    ("gvae", None),
    *((model, preset) for model in ("h-gvae", "hetsann", "hetsann-bam") for preset in (None, "paper")),
]


def figures(model):
    return model.evaluate(baselines=False, audit=False).overall


@pytest.mark.parametrize(("model", "preset"), MODELS)
@pytest.mark.parametrize("batching", ["whole-graph", "mini-batch"])
def test_a_gpu_reaches_the_cpus_quality_and_its_run_opens_on_a_cpu(model, preset, batching, tmp_path):
    job = {"targets": "likes", "preset": preset, "options": {"batching": batching}}
    cpu, gpu = (hv.fit(planted(480, 360), model, device=device, **job) for device in ("cpu", "cuda"))
    assert (cpu.facts["device"], gpu.facts["device"]) == ("cpu", "cuda")
    gpu.save(tmp_path / "run")
    loaded = hv.load_model(tmp_path / "run")
    assert loaded.predict("likes")["score"].to_numpy() == pytest.approx(gpu.predict("likes")["score"], abs=1e-4)
    assert figures(loaded)["auc"] == pytest.approx(figures(cpu)["auc"], abs=0.03)


@pytest.mark.parametrize(
    ("model", "options"),
    [(DEFAULT_MODEL, {"propagation": True, "queries": 2000, "select_blocks": False}), ("h-gvae", {}), ("hetsann", {})],
)
def test_a_knowledge_graph_is_learned_as_on_the_cpu(model, options):
    triples = family_triples(150)
    triples["relation"] += (triples.index % 3).astype(str)  # so many relations travel as one edge type
    cpu, gpu = (hv.fit(triples, model, device=device, options=options) for device in ("cpu", "cuda"))
    assert figures(gpu)["mrr"] == pytest.approx(figures(cpu)["mrr"], abs=0.05)


@pytest.mark.parametrize("model", [DEFAULT_MODEL, "gvae", "hetsann"])
@pytest.mark.parametrize(("before", "after"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
def test_a_fit_resumes_on_either_device(model, before, after, monkeypatch, recwarn):
    monkeypatch.setattr(loop, "WORK_PER_SAVE", 0)
    task, checkpoints = Task.of(hv.split_dataset(planted(), targets=["likes"])), Interrupting()

    def losses(device, session):
        model_entry(model).load_fit()(task, TrainConfig(model, 0, 6, "auto", device), session)
        return [row["loss"] for row in session.history[:6]]

    with pytest.raises(KeyboardInterrupt):
        losses(before, Session(checkpoints=checkpoints))
    resumed, unbroken = losses(after, Session(checkpoints=checkpoints)), losses(before, Session())
    assert resumed == pytest.approx(unbroken, rel=1e-3 if before == after else 0.1)
    warned = [each for each in recwarn if each.category is HvgaeWarning and "device went from" in str(each.message)]
    assert len(warned) == (before != after)


@pytest.fixture
def full_gpu(gpu):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("model", [DEFAULT_MODEL, "gae", "hetsann"])
def test_a_full_gpu_gets_a_plain_message(model, full_gpu):
    with pytest.raises(TrainingError, match=r"GPU ran out of memory.*--device cpu"):
        hv.fit(planted(6000, 6000), model, device="cuda", epochs=1)
