import re
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

import dgl_hvgae as hv
from dgl_hvgae.config import DEFAULT_MODEL
from dgl_hvgae.errors import InputError, TrainingError
from dgl_hvgae.nn import dgl_operators
from perf.generate import power_law_graph
from perf.isolated import isolated
from tests.graphs import planted
from tests.tables import edge_rows, write_csv

SMALL_BATCHES = {"batch_size": 8, "fanout": 2, "epoch_batches": 1}


def test_the_estimate_decides_between_the_whole_graph_batches_and_a_refusal():
    data = hv.split_dataset(power_law_graph(5000, 50_000))

    def facts(**options):
        return hv.fit(data, "hetsann", epochs=1, preset="paper", options={**SMALL_BATCHES, **options}).facts

    roomy = facts()
    tight = facts(memory_gb=roomy["estimated_gb"])
    assert (roomy["batching"], tight["batching"]) == ("whole-graph", "mini-batch")
    assert tight["estimated_gb"] < roomy["estimated_gb"]
    with pytest.raises(TrainingError, match=r"needs about 0\.\d+ GB .* 0\.001 GB are free.*batch_size"):
        facts(memory_gb=0.001)
    with pytest.raises(TrainingError, match="batching=mini-batch"):
        facts(memory_gb=0.8 * roomy["estimated_gb"], batching="whole-graph")


@pytest.mark.parametrize("model", ["hetsann", DEFAULT_MODEL])
def test_a_job_that_cannot_fit_is_refused_and_leaves_nothing(hvgae, tmp_path, monkeypatch, model):
    write_csv(tmp_path / "edges.csv", edge_rows(planted()))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8e9, available=1e4))
    message = hvgae(f"train edges.csv -o run --model {model} --device cpu", fails=True).stderr
    assert "needs about" in message and "option" in message
    assert [file.name for file in tmp_path.iterdir()] == ["edges.csv"]


def test_the_estimate_is_higher_on_the_operators_that_a_gpu_uses():
    data = hv.split_dataset(power_law_graph(2000, 10_000))
    for preset in ("paper", None):
        fit = partial(hv.fit, data, "hetsann", epochs=1, preset=preset, options={"memory_gb": 1e-6})
        estimates = []
        for path in (nullcontext, dgl_operators):
            with path(), pytest.raises(TrainingError) as refusal:
                fit()
            estimates.append(float(re.search(r"about (\S+) GB", str(refusal.value))[1]))
        assert estimates[1] > 1.05 * estimates[0]


@pytest.mark.parametrize(
    ("options", "least_bytes"),
    [({}, 2 * 4 * 2000**2), ({"negatives": 100}, 3 * 4 * 16 * 100 * 8000)],
    ids=["a tile of scores and its softplus", "the negatives' ends and their products"],
)
def test_the_estimate_for_a_gpu_counts_the_loss(options, least_bytes):
    options = {**options, "batching": "whole-graph", "memory_gb": least_bytes / 1e9}
    with dgl_operators(), pytest.raises(TrainingError, match="needs about"):
        hv.fit(power_law_graph(2000, 10_000), "gae", epochs=1, options=options)


def test_the_all_pairs_loss_does_not_go_with_batches():
    with pytest.raises(InputError, match="need the whole graph"):
        hv.fit(planted(), "gae", loss="all-pairs", options={"batching": "mini-batch"})


@pytest.mark.parametrize(("nodes", "loss"), [(1000, "all-pairs"), (10_000, "sampled")])
def test_the_loss_is_chosen_from_the_graphs_size(nodes, loss):
    assert hv.fit(power_law_graph(nodes, 3 * nodes), "gae", epochs=1).facts["loss"] == loss


@pytest.mark.parametrize("model", [pytest.param("hetsann", marks=pytest.mark.slow), DEFAULT_MODEL])
def test_100_000_nodes_are_split_trained_and_evaluated_in_4_gb(model):
    auc, peak_mb = isolated(one_epoch, model)
    assert auc > 0.5 and peak_mb < 4000


def one_epoch(model):
    options = {"epoch_batches": 4} if model == "hetsann" else {}  # fewer steps, each of the full size
    trained = hv.fit(power_law_graph(100_000, 300_000), model, epochs=1, options=options)
    return trained.evaluate(baselines=False, audit=False).overall["auc"]
