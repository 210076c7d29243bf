import copy
from functools import partial

import pytest
import torch
from torch.testing import assert_close

import dgl_hvgae as hv
from dgl_hvgae.config import DEFAULT_MODEL, TrainConfig
from dgl_hvgae.errors import TrainingError
from dgl_hvgae.graph.task import Task
from dgl_hvgae.registry import model_entry
from dgl_hvgae.training import loop
from dgl_hvgae.training.adam import Adam
from dgl_hvgae.training.session import Session
from tests.graphs import planted


class Interrupting:
    """Checkpoints in memory, and Ctrl-C just after the third."""

    def __init__(self):
        self.saved = []

    def load(self):
        return self.saved[-1] if self.saved else None

    def save(self, state):
        self.saved.append(copy.deepcopy(state))
        if len(self.saved) == 3:
            raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DEFAULT_MODEL, {}),
        ("gae", {}),
        ("hetsann", {}),
        ("hetsann-bam", {"dropout": 0.2, "prior": "mixture"}),
        ("gvae", {"layer": "hetsann-bam", "dropout": 0.2, "hidden_links": 0.2}),
        ("gvae", {"layer": "hetsann", "batching": "mini-batch", "fanout": 2, "epoch_batches": 2}),
        ("hetsann", {"batching": "mini-batch", "fanout": 2, "epoch_batches": 2}),
        ("han", {}),
    ],
)
def test_a_fit_stopped_after_epoch_3_of_6_resumes_to_the_same_weights(model, options, monkeypatch):
    monkeypatch.setattr(loop, "WORK_PER_SAVE", 0)
    task, checkpoints = Task.of(hv.split_dataset(planted(), targets=["likes"])), Interrupting()

    def fit(session):
        state = model_entry(model).load_fit()(task, TrainConfig(model, 0, 6, "auto", "cpu", options), session).state()
        return {name: values.tobytes() for name, values in state.arrays.items()}, session.history, session.facts

    with pytest.raises(KeyboardInterrupt):
        fit(Session(checkpoints=checkpoints))
    assert fit(Session(checkpoints=checkpoints)) == fit(Session())
    histories = [len(state.settings["history"]) for state in checkpoints.saved]
    assert histories == sorted(histories), "it started again"


def test_resuming_on_a_machine_that_plans_otherwise_says_so(monkeypatch):
    monkeypatch.setattr(loop, "WORK_PER_SAVE", 0)
    task, checkpoints = Task.of(hv.split_dataset(planted())), Interrupting()
    fit = partial(model_entry("gae").load_fit(), task)
    with pytest.raises(KeyboardInterrupt):
        fit(TrainConfig("gae", epochs=4), Session(checkpoints=checkpoints))
    with pytest.warns(hv.HvgaeWarning, match="batching went from whole-graph to mini-batch"):
        fit(TrainConfig("gae", epochs=4, options={"batching": "mini-batch"}), Session(checkpoints=checkpoints))


def run_scripted(figures, schedule, loss=0.0):
    """A network whose one weight is the number of its epoch."""
    network, session, remaining = torch.nn.Linear(1, 1, bias=False), Session(), iter(figures)

    def train_epoch(epoch):
        network.weight.data.fill_(epoch)
        return loss

    loop.Loop(network, Adam(network.parameters(), 1), session).run(train_epoch, lambda: next(remaining), schedule)
    return network.weight.item(), session.facts["epochs"]


def test_training_stops_early_and_keeps_the_best_weights():
    assert run_scripted([1, 3, 2, 3, 9], loop.Schedule.of(None, 100, patience=2)) == (2, 4)


def test_a_number_of_epochs_is_run_to_the_end():
    assert run_scripted([1, 3, 2, 2, 2, 2], loop.Schedule.of(6, 3, patience=2)) == (2, 6)


@pytest.mark.parametrize(("loss", "figure"), [(torch.nan, 1), (torch.inf, 1), (1, torch.nan)])
def test_a_figure_that_is_not_finite_stops_training(loss, figure):
    with pytest.raises(TrainingError, match="in epoch 1"):
        run_scripted([figure], loop.Schedule(5, None), loss)


@pytest.mark.parametrize("model", ["gvae", "hetsann-bam"])
def test_a_fit_that_diverges_names_the_remedy(model):
    with pytest.raises(TrainingError, match="learning_rate"):
        hv.fit(planted(), model, epochs=20, options={"learning_rate": 1e20})


def test_a_fit_leaves_the_callers_random_stream_alone():
    before = torch.get_rng_state()
    hv.fit(planted(), "hetsann-bam", epochs=2)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_adam_takes_torchs_steps(dtype):
    torch.manual_seed(0)
    ours = torch.randn(170, 100, dtype=dtype, requires_grad=True)
    theirs = ours.detach().clone().requires_grad_()
    optimizers = Adam([ours], 0.01, 0.1), torch.optim.Adam([theirs], 0.01, weight_decay=0.1)
    for _ in range(5):
        ours.grad = theirs.grad = torch.randn_like(ours)
        for optimizer in optimizers:
            optimizer.step()
    assert_close(ours, theirs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_decoupled_decay_takes_adamws_steps_on_the_named_parameters_only(dtype):
    torch.manual_seed(0)
    ours = [torch.randn(170, 100, dtype=dtype, requires_grad=True) for _ in range(2)]
    theirs = [parameter.detach().clone().requires_grad_() for parameter in ours]
    groups = [{"params": theirs[:1], "weight_decay": 0.5}, {"params": theirs[1:], "weight_decay": 0.0}]
    optimizers = Adam(ours, 0.01, decoupled_decay={ours[0]: 0.5}), torch.optim.AdamW(groups, 0.01)
    for _ in range(5):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for optimizer in optimizers:
            optimizer.step()
    assert_close(ours, theirs)


def test_the_moments_of_an_idle_parameter_never_turn_subnormal():
    parameter = torch.ones(3, requires_grad=True)
    optimizer = Adam([parameter], 0.01)
    parameter.sum().backward()
    for _ in range(1000):
        optimizer.step()
        mean = optimizer.moments[0][0, 0]
        assert mean == 0 or mean >= torch.finfo(torch.float32).tiny
    assert mean == 0
